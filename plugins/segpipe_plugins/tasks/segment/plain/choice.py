"""Plain structure: the classes of colour that an image's regions have missed, if there are any.

A region has a histogram, so it can hold both ink and paper, and at a strength that suits a
photograph it does. Here a pixel is coded either by its region's mean colour, or by its class's,
which must then be named too. If the second code is the shorter, the regions have missed something.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from segpipe import Energy, Pipeline, Sites, Solution, groups
from segpipe.arrays import Floats, Ints
from segpipe.imaging import Scene, blur, enlarge, enlarge_smoothly, resize
from segpipe_plugins.data_terms.histogram import Histogram
from segpipe_plugins.regularizers.label_cost import LabelCost
from segpipe_plugins.regularizers.potts import Potts
from segpipe_plugins.tasks.segment.plain.flat import Flat
from segpipe_plugins.tasks.segment.plain.palette import (
    CLASS_BITS,
    Palette,
    Sample,
    best_palette,
    halves,
    squares,
)
from segpipe_plugins.tasks.segment.plain.survey import Survey, is_noise, light_terms, purities

FULL_SIZE = 1 << 21  # A larger image is reduced to this many pixels of up to three channels.
FAINT = 0.02  # Differences within this share of the image's variance are not plain to see,
ROUNDING = 1.0  # nor are those within one level.
BLEND = 0.05  # A pixel counts half if its squared slope is this share of the image's variance.
PASSES = 2  # Of finding the classes under a light, and then the light under those classes.
LEAST_SAVING = 0.07  # In bits a pixel. Nearly all photographs stay below it.

# Classes that noise hides in single pixels may stand apart after smoothing by these sigmas. They
# are tried if the noise is twice FAINT, until the classes save so many bits a pixel.
SIGMAS = 1, 2
CLEAR_SAVING = 0.5
# A glance is a blur by this share of the image's side. Halving a normal spread saves 0.73 bits a
# pixel if the glance keeps all of it, and under OUTLINE_BITS if it is a fine, even texture.
GLANCE = 0.02
OUTLINE_BITS = 0.4

# For labelling. Each class's variance is raised by so many times the classes' mean variance, so
# that a narrow class does not lose its rim to a wide one.
POOLING = 3
NOISE_SLOPES = 3  # Squared slopes of so many times the noise's variance make no blend.
EDGE_BITS = 0.6  # In a plane. It removes specks of noise, and leaves lines one pixel wide.
STRAY_SIGMAS = 5  # The weight rises until noise of this size makes no speck.
LABEL_BITS = 0.0025  # For each pixel. It removes a class that only smoothing had made.


def may_stand_in(pipeline: Pipeline, sites: Sites) -> bool:
    """Whether the energy is of the preset's kind. Classes know nothing of other terms or layers."""
    return (
        all(
            type(term) is Histogram and {"rgb", "lab", "texture"}.issuperset(term.features)
            for term in pipeline.data_terms
        )
        and {type(each) for each in pipeline.regularizers} == {Potts, LabelCost}
        and not sites.layers.in_use()
    )


def says_more(labels: Ints, known: Ints, scene: Scene, rng: np.random.Generator) -> bool:
    """Whether these labels, with their names, code the image in fewer bits than those known."""
    sites = _fine_sites(scene)
    places, weights, _ = Survey.of(sites, rng)
    sample = _with_floor(Sample(sites.layers["image"][places], weights, ROUNDING))[0]
    new, old = (enlarge(each, sites.layers.shape)[places] for each in (labels, known))
    return Palette.of(sample, new).saving_over(Palette.of(sample, old)) > LEAST_SAVING


class Classes(NamedTuple):
    """The classes of a survey's pixels, and what they save over the image's regions."""

    sites: Sites
    survey: Survey
    labels: Ints
    light: Floats
    variance: float  # The image's under even light, at the smoothing where they were found.
    saving: float  # In bits a pixel.

    @classmethod
    def missed_by(cls, regions: Ints, scene: Scene, rng: np.random.Generator) -> Classes | None:
        """The classes that describe the image in fewer bits than these labels do, if any."""
        sites = _fine_sites(scene)
        survey, image = Survey.of(sites, rng), sites.layers["image"]
        known = enlarge(regions, sites.layers.shape)[survey.places]
        best = sharp = cls._of(image, sites, survey, known)
        for sigma in SIGMAS if survey.noise_variance(image) > 2 * FAINT * sharp.variance else ():
            if best.saving < CLEAR_SAVING:
                smoothed = cls._of(blur(image, sigma), sites, survey, known)
                best = max(best, smoothed, key=lambda each: each.saving)
        # Each further region has earned its label cost, perhaps by a texture that classes lose.
        enough = LEAST_SAVING + CLASS_BITS * (int(regions.max()) - 1)
        if best.saving <= enough:
            best = sharp._at_a_glance(known)
        return best if best.saving > enough and not is_noise(sites) else None

    @classmethod
    def _of(cls, image: Floats, sites: Sites, survey: Survey, regions: Ints) -> Classes:
        """The first light is fitted within the regions, or it would take up the steps between."""
        colours = image[survey.places].astype(float)
        light = survey.light(colours, regions)
        even, variance = _with_floor(
            Sample(colours - survey.basis @ light, survey.weights, ROUNDING)
        )
        by_region = Palette.of(even, regions)
        pure = purities(image, survey.places, BLEND * variance)
        weights = survey.weights * pure / (survey.weights @ pure)
        for _ in range(PASSES):
            palette = best_palette(even._replace(weights=weights), len(sites))
            light = survey.light(colours, palette.labels, pure / palette.variances[palette.labels])
            even = even._replace(colours=colours - survey.basis @ light)
            if (saving := Palette.of(even, palette.labels).saving_over(by_region)) <= 0:
                break
        return cls(sites, survey, palette.labels, light, variance, saving)

    def _at_a_glance(self, regions: Ints) -> Classes:
        """Large soft things have no colours of their own, but their outlines cost little."""
        image, (places, weights, basis) = self.sites.layers["image"], self.survey
        shape = self.sites.layers.shape
        sigma = GLANCE * math.sqrt(math.prod(sorted(shape)[-2:]))
        small = resize(image, tuple(math.ceil(side / max(sigma, 1)) for side in shape))
        glance = enlarge_smoothly(blur(small, min(sigma, 1)), shape)
        fine, coarse = (
            Sample(each[places] - basis @ self.light, weights, ROUNDING) for each in (image, glance)
        )
        two = Palette.of(fine, halves(coarse))
        saving = Palette.of(fine, regions).colour_bits() - two.colour_bits() - OUTLINE_BITS
        return self._replace(labels=two.labels, saving=saving)

    def solved(self, detail: float) -> tuple[Energy, Solution]:
        """Each pixel's class, by expansion on the image as it is, without smoothing."""
        sites, (places, weights, basis) = self.sites, self.survey
        even = sites.layers["image"][places] - basis @ self.light
        spread = Palette.of(Sample(even, weights, 0), self.labels)
        pooled = spread.shares @ spread.variances + FAINT * self.variance + ROUNDING
        term = Flat(least_variance=POOLING * pooled)
        noise = float(spread.variances.min())
        samples = self._samples(noise)
        members = groups.by_label(spread.labels).toarray() * weights
        models = [term.fit(samples[places], each) for each in members]
        # What a pixel saves by leaving its class when noise has moved it towards another.
        gaps = np.sqrt(squares(spread.means[:, None] - spread.means))
        stray = STRAY_SIGMAS * np.sqrt(noise / even.shape[1])
        speck = (gaps * (2 * stray - gaps)).max() / ((POOLING + 1) * pooled * np.log(4))
        regularizers = (
            Potts(weight=max(4 * EDGE_BITS, speck) / (2 * len(places))),
            LabelCost(cost=LABEL_BITS, for_sites=1),
        )
        energy = Energy.of(replace(sites, samples=sites.pick(samples)), term, regularizers)
        energy = energy.scaled(1 / detail)
        labels = groups.compact(energy.expand(models))[1]
        refits = energy.fit(groups.by_label(labels))
        return energy, Solution(refits, labels, [energy.evaluate(refits, labels)])

    def _samples(self, noise: float) -> Floats:
        """An image of `Flat`'s samples."""
        image, shape = self.sites.layers["image"], self.sites.layers.shape
        everywhere = np.indices(shape, sparse=True)
        light = np.zeros_like(image)
        for term, colour in zip(light_terms(everywhere, shape), self.light, strict=True):
            light += term[..., None] * colour
        pure = purities(image, everywhere, BLEND * self.variance + NOISE_SLOPES * noise)
        return np.concatenate([image, light, pure[..., None]], axis=-1, dtype=np.float32)


def _fine_sites(scene: Scene) -> Sites:
    size = FULL_SIZE * min(1, 3 / scene.image.shape[-1])
    return Sites.of_image(scene.image, scene.mask, None, scene.spacing, size)


def _with_floor(sample: Sample) -> tuple[Sample, float]:
    """The sample with the least variance that suits it, and its own variance."""
    variance = float(Palette.of(sample).variances[0])
    return sample._replace(least_variance=FAINT * variance + ROUNDING), variance
