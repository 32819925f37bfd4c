"""Boundary cues: for each edge, evidence that a boundary runs across it."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeFloat

from segpipe import FeatureName, Options, Sites
from segpipe.arrays import Floats, Ints
from segpipe.imaging import blur, enlarge_smoothly, highest, nearest_centre, steepness

# Added to a cue's typical size, so that rounding in a flat image is not blown up into boundaries.
FAINT = 0.1
USUAL_HELLINGER = 0.25  # How much a photograph's local histogram changes over one sigma.
SURROUND_SIGMA = 5.0
SURROUND_FLOOR = 0.3  # The share of the image's typical gradient that any surround counts as.
# A snapped cue counts in full where the colour gradient is this share of the highest within reach.
SNAP_SHARE = 0.2
SNAP_REACH = 5
SNAP_SIGMA = 0.7


class Cue(Options):
    """A gradient is in units of its typical size in this image, so exposure drops out."""

    kind: Literal["gradient", "step", "histogram"] = "gradient"
    """The feature's gradient; its step across the edge, against the gradients around it, which
    discounts texture; or how fast the local histogram of its clusters changes."""
    of: FeatureName = "lab"
    """The feature or layer that it looks at."""
    sigma: NonNegativeFloat = 1.0
    """The width of the smoothing or of the histogram's window, in pixels. Larger ignores
    texture."""
    clusters: int = Field(32, ge=1, le=64)
    """The number of a histogram's bins. More tell closer values apart."""
    snap: bool = False
    """With `snap`, a cue with a large sigma counts only where the colour gradient peaks. Otherwise
    it would mark a band on both sides of an edge."""
    weight: NonNegativeFloat = 1.0
    """A factor on its evidence. More makes its boundaries cheaper to cut."""

    def evidence(self, sites: Sites, edges: Ints) -> Floats:
        tails, heads = edges.T
        if self.kind == "histogram":
            slope = _histogram_slope(sites, self.of, self.clusters, self.sigma)
            typical = USUAL_HELLINGER
        else:
            image, slope = _smoothed(sites, self.of, self.sigma)
            # A mean of roots follows the ground between the boundaries, however many those are.
            typical = 2 * np.sqrt(sites.pick(slope)).mean() ** 2 + FAINT
        if self.kind != "step":
            halves = sites.pick(slope)[:, 0] * (self.weight / 2 / typical)
            return np.asarray(halves.take(tails) + halves.take(heads))
        surround = sites.pick(blur(slope, SURROUND_SIGMA))[:, 0] + SURROUND_FLOOR * typical
        channels = sites.pick(image).T.copy()
        steps = np.sqrt(sum((each.take(tails) - each.take(heads)) ** 2 for each in channels))
        return np.asarray(steps * (2 * self.weight) / (surround.take(tails) + surround.take(heads)))


def total_evidence(cues: Sequence[Cue], sites: Sites, edges: Ints) -> Floats:
    totals = np.zeros((2, len(edges)), np.float32)
    for cue in cues:
        totals[int(cue.snap)] += cue.evidence(sites, edges)
    if any(cue.snap for cue in cues):
        slope = _smoothed(sites, "lab", 0)[1]
        tails, heads = edges.T
        here = sites.pick(blur(slope, SNAP_SIGMA))[:, 0] + FAINT
        nearby = sites.pick(highest(slope, SNAP_REACH))[:, 0] * SNAP_SHARE + FAINT
        share = np.minimum(here[tails], here[heads]) / np.maximum(nearby[tails], nearby[heads])
        totals[1] *= np.minimum(share, 1)
    return np.asarray(totals.sum(axis=0))


def _smoothed(sites: Sites, feature: str, sigma: float) -> tuple[Floats, Floats]:
    """A feature's image, blurred, and the length of its gradient."""

    def compute() -> tuple[Floats, Floats]:
        image = sites.layers.scaled(feature)
        image = blur(image, sigma) if sigma else image
        return image, steepness(image)

    return sites.remember(("smoothed", feature, sigma), compute)


def _histogram_slope(sites: Sites, feature: str, clusters: int, sigma: float) -> Floats:
    """The gradient of the square root of the local histogram, which measures Hellinger distance.

    Counting by blocks about `sigma` wide makes it that many times cheaper along each axis.
    """
    image = sites.layers.scaled(feature)
    shape, block = image.shape[:-1], max(1, round(sigma))
    centres = sites.centres((feature,), clusters)
    pixels = image.reshape(-1, image.shape[-1])
    bins = sites.remember(("bins", feature, clusters), lambda: nearest_centre(pixels, centres))
    small = tuple(-(-length // block) for length in shape)
    blocks: Ints = np.zeros((), np.intp)
    for length, count in zip(shape, small, strict=True):
        blocks = blocks[..., None] * count + np.arange(length) * count // length
    blocks = blocks.ravel()
    counts = np.bincount(blocks * clusters + bins, minlength=np.prod(small) * clusters)
    areas = np.bincount(blocks).astype(np.float32)
    shares = counts.astype(np.float32).reshape(-1, clusters) / areas[:, None]
    # A block is itself a window, which supplies part of the smoothing.
    rest = np.sqrt(max((sigma / block) ** 2 - 1 / 4, 0.1))
    roots = np.sqrt(blur(shares.reshape(*small, clusters), rest))
    return enlarge_smoothly(steepness(roots), shape)
