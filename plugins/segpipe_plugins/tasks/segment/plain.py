"""Plain structure: an image described by a few classes of colour, at full size.

Regions have histograms, so a region can hold both ink and paper, and smoothing that suits a
photograph prefers it to. Here each pixel is coded by its region alone, or by its region and its
class. If naming the classes makes that code shorter, the regions have missed something.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from segpipe import Energy, Pipeline, Sites, Solution, groups
from segpipe.arrays import Floats, Ints
from segpipe.imaging import Scene, blur, enlarge
from segpipe_plugins.data_terms.histogram import Histogram
from segpipe_plugins.regularizers.label_cost import LabelCost
from segpipe_plugins.regularizers.potts import Potts
from segpipe_plugins.tasks.segment.flat import Flat
from segpipe_plugins.tasks.segment.palette import Palette, Sample, best_palette, halves
from segpipe_plugins.tasks.segment.survey import (
    Survey,
    is_noise,
    light_terms,
    purities,
)

FULL_SIZE = 1 << 21  # A larger image is reduced to this many pixels, which bounds the memory.
SIGMAS = 1, 2  # Classes that noise hides in single pixels may stand apart after smoothing.
FAINT = 0.02  # Differences within this share of the image's variance are not plain to see,
ROUNDING = 1.0  # nor are those within one level.
LEAST_SAVING = 0.07  # In bits a pixel. Even textures and photographs stay below it.
# A pixel counts half if its squared slope is this share of the image's variance; in labelling, plus
# so many times the variance of the noise, which makes slopes of its own.
BLEND, NOISE_SLOPES = 0.005, 3
EDGE_BITS = 1.2  # In a flat image. It removes specks of noise, and leaves lines one pixel wide.
LABEL_BITS = 0.005  # For each pixel. It removes a class that only smoothing had made.
ROUNDS = 2  # Of labelling and refitting.
NOISY = 0.04
GLANCE = 0.02
PASSES = 2
FLOORS = 1.5
OUTLINE_BITS = 0.4
LOG = []


def may_stand_in(pipeline: Pipeline, sites: Sites) -> bool:
    """Whether the energy is of the preset's kind. Classes know nothing of other terms or layers."""
    return (
        all(
            type(term) is Histogram and {"rgb", "lab", "texture"}.issuperset(term.features)
            for term in pipeline.data_terms
        )
        and all(type(each) in (Potts, LabelCost) for each in pipeline.regularizers)
        and not sites.layers.in_use()
    )


class Classes(NamedTuple):
    """An image's palette at one smoothing, and what it saves over the image's regions."""

    sites: Sites
    survey: Survey
    labels: Ints  # Of the survey's pixels.
    light: Floats
    variance: float  # The smoothed image's, under even light.
    saving: float  # In bits a pixel.

    @classmethod
    def missed_by(cls, regions: Ints, scene: Scene, rng: np.random.Generator) -> Classes | None:
        """The classes that describe the image in fewer bits than these labels do, if any."""
        sites = Sites.of_image(scene.image, scene.mask, None, scene.spacing, FULL_SIZE)
        survey = Survey.of(sites, rng)
        regions = enlarge(regions, sites.layers.shape)[survey.places]
        image = sites.layers["image"]
        best = sharp = cls._of(sites, survey, image, regions)
        noisy = survey.noise_variance(image) > NOISY * sharp.variance
        if noisy:
            smoothed = [cls._of(sites, survey, blur(image, sigma), regions) for sigma in SIGMAS]
            best = max(sharp, *smoothed, key=lambda each: each.saving)
        LOG[:] = best.saving, noisy, best.labels.max() + 1, regions.max(), 0
        if best.saving <= LEAST_SAVING and not np.ptp(regions):
            best = sharp._at_a_glance()
        return best if best.saving > LEAST_SAVING and not is_noise(sites) else None

    def _at_a_glance(self) -> Classes:
        image, (places, weights, basis) = self.sites.layers["image"], self.survey
        glance = blur(image, GLANCE * math.sqrt(math.prod(sorted(image.shape[:-1])[-2:])))
        fine, coarse = (
            Sample(each[places] - basis @ self.light, weights, ROUNDING) for each in (image, glance)
        )
        two = Palette.of(fine, halves(coarse))
        saving = Palette.of(fine).colour_bits() - two.colour_bits()
        LOG[-1] = saving * 100
        return self._replace(labels=two.labels, saving=saving - OUTLINE_BITS)

    @classmethod
    def _of(cls, sites: Sites, survey: Survey, image: Floats, regions: Ints) -> Classes:
        colours = image[survey.places].astype(float)
        light = survey.light(colours, regions)
        even = Sample(colours - survey.basis @ light, survey.weights, ROUNDING)
        variance = float(Palette.of(even).variances[0])
        even = even._replace(least_variance=FAINT * variance + ROUNDING)
        pure = purities(image, survey.places, BLEND * variance)
        weights = survey.weights * pure / (survey.weights @ pure)
        by_region = Palette.of(even, regions)
        for _ in range(PASSES):
            palette = best_palette(even._replace(weights=weights), len(sites))
            light = survey.light(colours, palette.labels, pure / palette.variances[palette.labels])
            even = even._replace(colours=colours - survey.basis @ light)
            if (saving := Palette.of(even, palette.labels).saving_over(by_region)) <= 0:
                break
        return cls(sites, survey, palette.labels, light, variance, saving)

    def solved(self, detail: float) -> tuple[Energy, Solution]:
        """Each pixel's class, by expansion on the image as it is, without smoothing."""
        sites, (places, weights, basis) = self.sites, self.survey
        even = sites.layers["image"][places] - basis @ self.light
        spread = Palette.of(Sample(even, weights, 0), self.labels)
        image = self._samples(noise=spread.variances.min())
        # With the mean variance added to each, a narrow class does not lose its rim to a wide one.
        term = Flat(least_variance=spread.shares @ spread.variances + FLOORS * (FAINT * self.variance + ROUNDING))
        potts = Potts(weight=EDGE_BITS * 2 / len(places))
        label_cost = LabelCost(cost=LABEL_BITS, for_sites=1)
        energy = Energy.of(replace(sites, samples=sites.pick(image)), term, [potts, label_cost])
        energy = energy.scaled(1 / detail)
        members = groups.by_label(self.labels).toarray() * weights
        models = [term.fit(image[places], each) for each in members]
        history = []
        for _ in range(ROUNDS):
            labels = groups.compact(energy.expand(models))[1]
            models = energy.fit(groups.by_label(labels))
            history.append(energy.evaluate(models, labels))
        return energy, Solution(models, labels, history)

    def _samples(self, noise: float) -> Floats:
        """An image of `Flat`'s samples."""
        image, shape = self.sites.layers["image"], self.sites.layers.shape
        everywhere = np.indices(shape, sparse=True)
        light = np.zeros_like(image)
        for term, colour in zip(light_terms(everywhere, shape), self.light, strict=True):
            light += term[..., None] * colour
        pure = purities(image, everywhere, BLEND * self.variance + NOISE_SLOPES * noise)
        return np.concatenate([image, light, pure[..., None]], axis=-1, dtype=np.float32)
