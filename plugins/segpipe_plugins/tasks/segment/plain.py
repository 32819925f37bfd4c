"""Plain structure: an image that a few colours describe in fewer bits than its regions do.

The regularizers that suit a photograph take many small things for one texture, and its working size
blurs them. So the image gets a second description, as classes of colour at full size. Both code a
pixel's distance from a mean. The regions are given for free, and the classes pay to be named where
the regions do not tell them, so they win only if the regions have missed something.
"""

from typing import NamedTuple

import numpy as np

from segpipe import Energy, Sites, Solution, groups
from segpipe.arrays import Floats, Ints
from segpipe.graphcut.multilevel import solve
from segpipe.imaging.filters import blur
from segpipe.imaging.resampling import enlarge, working_sites
from segpipe.imaging.scene import Scene
from segpipe_plugins.regularizers.label_cost import LabelCost
from segpipe_plugins.regularizers.potts import Potts
from segpipe_plugins.tasks.segment.flat import Flat
from segpipe_plugins.tasks.segment.palette import Palette, Sample, best_palette, entropy
from segpipe_plugins.tasks.segment.survey import Places, drawn, is_noise, light_terms, purities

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


class Classes(NamedTuple):
    """An image's palette, and what it was fitted to."""

    sites: Sites
    places: Places
    sample: Sample  # The pixels at those places, smoothed.
    palette: Palette
    variance: float  # The smoothed image's, under even light.
    saving: float  # In bits a pixel, over one class.

    @classmethod
    def of(cls, scene: Scene, working_size: int, rng: np.random.Generator) -> "Classes | None":
        """The classes at the smoothing where they save most; or None if they save little."""
        sites = working_sites(scene.image, scene.mask, max(FULL_SIZE, working_size), sharpen=False)
        assert sites.image is not None
        places, weights = drawn(sites, rng)
        basis = np.column_stack(light_terms(places, sites.image.shape[:-1]))
        best, most = None, LEAST_SAVING
        for sigma in SIGMAS:
            image = blur(sites.image, sigma) if sigma else sites.image
            sample = Sample(image[places].astype(float), basis, weights, ROUNDING)
            variance = float(Palette.of(sample, np.zeros(len(weights), np.intp)).variances[0])
            sample = sample._replace(least_variance=FAINT * variance + ROUNDING)
            pure = weights * purities(image, places, BLEND * variance)
            palette, saving = best_palette(sample._replace(weights=pure / pure.sum()), len(sites))
            if saving > most:
                best, most = cls(sites, places, sample, palette, variance, saving), saving
        return best

    def are_missed_by(self, regions: Ints) -> bool:
        """Whether they describe the image in fewer bits than these labels of its pixels do."""
        assert self.sites.image is not None
        labels = enlarge(regions, self.sites.image.shape[:-1])[self.places]
        by_region = Palette.of(self.sample, labels)
        by_class = Palette.of(self.sample, self.palette.labels)
        pairs = by_region.labels * len(by_class.means) + by_class.labels
        names = entropy(np.bincount(pairs, self.sample.weights)) - entropy(by_region.shares)
        saving = by_region.colour_bits() - by_class.colour_bits() - names
        if len(by_region.means) == 1:  # Blends need not count, as no boundary has a claim to them.
            saving = self.saving
        return saving > LEAST_SAVING and not is_noise(self.sites)

    def solved(self, detail: float) -> tuple[Energy, Solution]:
        """Each pixel's class, by expansion on the image as it is, without smoothing."""
        assert self.sites.image is not None
        unsmoothed = self.sample._replace(colours=self.sites.image[self.places].astype(float))
        spread = Palette.of(unsmoothed, self.palette.labels)
        image = self._evened(noise=spread.variances.min() - self.sample.least_variance)
        # With the mean variance added to each, a narrow class does not lose its rim to a wide one.
        term = Flat(least_variance=spread.shares @ spread.variances)
        potts = Potts(weight=EDGE_BITS * 2 / len(self.places))
        label_cost = LabelCost(cost=LABEL_BITS, for_sites=1)
        energy = Energy.of(Sites.of_image(image, self.sites.mask), term, [potts, label_cost])
        energy = energy.scaled(1 / detail)
        statistics = term.statistics(image[self.places]) * self.sample.weights[:, None]
        models = term.estimate(groups.by_label(self.palette.labels) @ statistics)
        history = []
        for _ in range(ROUNDS):
            labels = groups.compact(solve(energy.problem(models))[0])[1]
            models = energy.fit(groups.by_label(labels))
            history.append(energy.evaluate(models, labels))
        return energy, Solution(models, labels, history)

    def _evened(self, noise: float) -> Floats:
        """The image under even light, with each pixel's purity as one more channel."""
        image = self.sites.image
        assert image is not None
        everywhere = np.indices(image.shape[:-1], sparse=True)
        terms = light_terms(everywhere, image.shape[:-1])
        even = image.copy()
        for term, light in zip(terms, self.palette.light, strict=True):
            even -= (term - term.mean())[..., None] * light
        pure = purities(image, everywhere, BLEND * self.variance + NOISE_SLOPES * noise)
        return np.concatenate([even, pure[..., None]], axis=-1, dtype=np.float32)
