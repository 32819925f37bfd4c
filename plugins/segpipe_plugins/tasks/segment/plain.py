"""Plain structure: an image described by a few classes of colour, at full size.

Regions have histograms, so a region can hold both ink and paper, and smoothing that suits a
photograph prefers it to. Here each pixel is coded by its region alone, or by its region and its
class. If naming the classes makes that code shorter, the regions have missed something.
"""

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
from segpipe_plugins.tasks.segment.palette import Palette, Sample, best_palette, entropy
from segpipe_plugins.tasks.segment.survey import (
    Places,
    drawn,
    is_noise,
    light_terms,
    noise_variance,
    purities,
)

FULL_SIZE = 1 << 21  # A larger image is reduced to this many pixels, which bounds the memory.
SIGMAS = 0, 1, 2  # Classes that noise hides in single pixels may stand apart after smoothing.
FAINT = 0.02  # Differences within this share of the image's variance are not plain to see,
ROUNDING = 1.0  # nor are those within one level.
LEAST_SAVING = 0.07  # In bits a pixel. Even textures and photographs stay below it.
# A pixel counts half if its squared slope is this share of the image's variance; in labelling, plus
# so many times the variance of the noise, which makes slopes of its own.
BLEND, NOISE_SLOPES = 0.005, 3
EDGE_BITS = 1.2  # In a flat image. It removes specks of noise, and leaves lines one pixel wide.
LABEL_BITS = 0.005  # For each pixel. It removes a class that only smoothing had made.
ROUNDS = 2  # Of labelling and refitting.
NOISY = 0.1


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
    """An image's palette, and what it was fitted to."""

    sites: Sites
    places: Places
    sample: Sample  # The pixels at those places, smoothed.
    palette: Palette
    variance: float  # The smoothed image's, under even light.
    saving: float  # In bits a pixel, over one class.

    @classmethod
    def of(cls, scene: Scene, rng: np.random.Generator) -> Classes | None:
        """The classes at the smoothing where they save most; or None if they save little."""
        sites = Sites.of_image(scene.image, scene.mask, None, scene.spacing, FULL_SIZE)
        places, weights = drawn(sites, rng)
        basis = np.column_stack(light_terms(places, sites.layers.shape))
        best, most = None, LEAST_SAVING
        for sigma in SIGMAS:
            image = blur(sites.layers["image"], sigma) if sigma else sites.layers["image"]
            sample = Sample(image[places].astype(float), basis, weights, ROUNDING)
            variance = float(Palette.of(sample, np.zeros(len(weights), np.intp)).variances[0])
            sample = sample._replace(least_variance=FAINT * variance + ROUNDING)
            pure = weights * purities(image, places, BLEND * variance)
            palette, saving = best_palette(sample._replace(weights=pure / pure.sum()), len(sites))
            if saving > most:
                best, most = cls(sites, places, sample, palette, variance, saving), saving
            if noise_variance(image, places, weights) < NOISY * variance / (1+9*sigma):
                break
        return best

    def gain(self, regions):
        labels = enlarge(regions, self.sites.layers.shape)[self.places]
        by_region = Palette.of(self.sample, labels)
        by_class = Palette.of(self.sample, self.palette.labels)
        pairs = by_region.labels * len(by_class.means) + by_class.labels
        names = entropy(np.bincount(pairs, self.sample.weights)) - entropy(by_region.shares)
        saving = by_region.colour_bits() - by_class.colour_bits() - names
        if len(by_region.means) == 1:  # Blends need not count, as no boundary has a claim to them.
            saving = self.saving
        return saving

    def are_missed_by(self, regions: Ints) -> bool:
        """Whether they describe the image in fewer bits than these labels of its pixels do."""
        return self.gain(regions) > LEAST_SAVING and not is_noise(self.sites)

    def solved(self, detail: float) -> tuple[Energy, Solution]:
        """Each pixel's class, by expansion on the image as it is, without smoothing."""
        sites = self.sites
        unsmoothed = self.sample._replace(colours=sites.layers["image"][self.places].astype(float))
        spread = Palette.of(unsmoothed, self.palette.labels)
        image = self._samples(noise=spread.variances.min() - self.sample.least_variance)
        # With the mean variance added to each, a narrow class does not lose its rim to a wide one.
        term = Flat(least_variance=spread.shares @ spread.variances)
        potts = Potts(weight=EDGE_BITS * 2 / len(self.places))
        label_cost = LabelCost(cost=LABEL_BITS, for_sites=1)
        energy = Energy.of(replace(sites, samples=sites.pick(image)), term, [potts, label_cost])
        energy = energy.scaled(1 / detail)
        members = groups.by_label(self.palette.labels).toarray() * self.sample.weights
        models = [term.fit(image[self.places], weights) for weights in members]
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
        for term, colour in zip(light_terms(everywhere, shape), self.palette.light, strict=True):
            light += (term - term.mean())[..., None] * colour
        pure = purities(image, everywhere, BLEND * self.variance + NOISE_SLOPES * noise)
        return np.concatenate([image, light, pure[..., None]], axis=-1, dtype=np.float32)
