"""Which pixels of an image stand out from its background, and how they are shaped.

Lengths are in units of the typical object's radius, and brightness in units of its contrast. The
constants were fitted to half of the nuclei in `benchmarks/objects.py`, and to synthetic scenes.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage

from segpipe import Sites
from segpipe.arrays import Bools, Floats
from segpipe_plugins.data_terms.blobs.background import Levelled, levelled
from segpipe_plugins.data_terms.blobs.grid import Grid, thinned
from segpipe_plugins.data_terms.blobs.survey import Polarity, survey, typical_radius

SMOOTHING = 0.06  # The sigma that hides the objects' texture,
PIXEL_SMOOTHING = 0.55  # and that for the pixels' own, in pixels.
SIGNAL_TO_NOISE = 12.0  # Smoothing goes on until the contrast is so many times the noise,
MOST_SMOOTHING = 0.4  # but no further than this, which would erase the objects.
PEAK_REACH = 0.55  # A pixel is compared with the brightest within this distance.
OUTLINE_LEVEL = 0.37  # The threshold beside a peak of typical contrast.
PEAK_POWER = 0.72  # It grows more slowly than the peak, which may be a bright spot in an object.
CROWDING = 0.14  # It rises by this share of the surroundings' brightness, as halos add up,
SURROUNDINGS = 0.65  # which is averaged with this sigma.
FAINTEST = 0.23  # Nothing is an object that is less than this above the background's unevenness,
NOISE_FLOOR = 3.0  # or less than so many deviations of the noise.
LARGEST_HOLE = 0.7  # A hole is filled if it has less than this share of the typical area,
HOLE_LEVEL = 0.45  # and is brighter than this share of the threshold. Gaps between grains are not.
UNSEEN = 0.55  # A pixel at the image's side also stands for so long a row of pixels beyond it.
BRIGHTNESS_RELIEF = 1.2  # The relief is the depth, plus so many times the share of the peak,
RELIEF_SMOOTHING = 0.075  # smoothed with this sigma.
TINY = 1e-3  # The least evidence and the least relief of a pixel that is inside.


class Foreground(NamedTuple):
    """Each image has a value for each pixel."""

    grid: Grid
    radius: float  # Of the largest ball within a typical object.
    brightness: Floats  # Smoothed, and above the background.
    peaks: Floats  # The highest brightness nearby.
    evidence: Floats  # Up to 1 within objects, and negative elsewhere.
    depth: Floats  # The distance from the background.
    relief: Floats  # A hill for each object or part of one, and 0 elsewhere.

    @classmethod
    def of(cls, sites: Sites, features: tuple[str, ...], polarity: Polarity) -> Foreground:
        key = "foreground", features, polarity
        found = sites.remember(key, lambda: _foreground(sites, features, polarity))
        sites.remember("foreground", lambda: found)
        return found

    @classmethod
    def in_use(cls, sites: Sites) -> Foreground:
        """The one that the data term has found, or else that of the image's own channels."""
        return sites.remember("foreground", lambda: _foreground(sites, ("rgb",), "auto"))

    @property
    def area(self) -> float:
        """The number of pixels in a typical object, if it is round."""
        return self.grid.ball(self.radius)


def _foreground(sites: Sites, features: tuple[str, ...], polarity: Polarity) -> Foreground:
    grid, grey = Grid.of(sites), _standardized(_principal_component(sites, features))
    mask = np.ones(grey.shape, bool) if sites.mask is None else sites.mask
    first = survey(grid, grey, mask, polarity)
    level = None if first is None else levelled(grid, first, mask)
    if level is None or _noise_floor(grid, level, MOST_SMOOTHING * level.radius) > 1:
        zeros = np.zeros_like(grey)
        return Foreground(grid, 1, zeros, zeros + 1, zeros - 1, zeros, zeros)
    radius, least_sigma = level.radius, _least_sigma(grid, level)
    sigma = max(math.hypot(SMOOTHING * radius, PIXEL_SMOOTHING), least_sigma)
    brightness = grid.blur(level.image, sigma)
    floor = max(FAINTEST + level.unevenness, _noise_floor(grid, level, sigma))
    peaks = np.maximum(grid.highest(brightness, PEAK_REACH * radius), floor)
    crowding = grid.blur(brightness, SURROUNDINGS * radius) - peaks / 2
    threshold = np.maximum(OUTLINE_LEVEL * peaks**PEAK_POWER + CROWDING * crowding, floor)

    largest_hole = LARGEST_HOLE * grid.ball(radius)
    inside = _filled(brightness > threshold, level.image / threshold, largest_hole)
    depth = grid.depth(inside)
    # Smoothing has widened the objects, so their outermost pixels are judged with less of it.
    inside &= mask & ((depth > sigma + 0.5) | (grid.blur(level.image, least_sigma) > threshold))
    if inside.any():
        radius = typical_radius(grid, depth, inside)

    relief = 1 + depth / radius + BRIGHTNESS_RELIEF * brightness / peaks
    relief = grid.blur(relief, max(0.5, RELIEF_SMOOTHING * radius)).clip(TINY) * inside
    evidence = np.where(
        inside, (brightness - floor).clip(TINY, 1), (brightness - threshold).clip(-1, -TINY)
    )
    for axis, spacing in enumerate(grid.spacing):
        if grey.shape[axis] > 2 * radius / spacing:  # In a thinner stack, every object is cut.
            evidence.swapaxes(0, axis)[[0, -1]] *= 1 + UNSEEN * radius / spacing
    return Foreground(grid, radius, brightness, peaks, evidence, depth * inside, relief)


def _principal_component(sites: Sites, features: tuple[str, ...]) -> Floats:
    """The mix of the channels that varies most, signed so that it grows with their sum."""
    image = np.concatenate([sites.layers[name] for name in features], axis=-1)
    if image.shape[-1] == 1:
        return image[..., 0]
    axis = np.linalg.eigh(np.cov(thinned(sites.pick(image)).T, bias=True))[1][:, -1]
    return np.asarray(image @ (axis if axis.sum() > 0 else -axis).astype(np.float32))


def _standardized(grey: Floats) -> Floats:
    """From 0 to 1 as far as a median filter goes, and with hot and dead pixels not far beyond."""
    medians = cv2.medianBlur(grey.reshape(-1, grey.shape[-1]), 3)
    low, high = float(medians.min()), float(medians.max())
    if low == high:
        return np.zeros_like(grey)
    return np.clip((grey - low) / (high - low), -1, 2)


def _noise_floor(grid: Grid, level: Levelled, sigma: float) -> float:
    return NOISE_FLOOR * level.noise * grid.noise_left(sigma)


def _least_sigma(grid: Grid, level: Levelled) -> float:
    """About the least smoothing that leaves little noise."""
    sigma, most = 0.3, MOST_SMOOTHING * level.radius  # The first changes next to nothing.
    while sigma < most and level.noise * grid.noise_left(sigma) * SIGNAL_TO_NOISE > 1:
        sigma *= 1.1
    return sigma


def _filled(inside: Bools, levels: Floats, largest: float) -> Bools:
    """With the holes that are small, and whose mean level is well above the background's."""
    gaps, count = ndimage.label(~inside, output=np.intp)
    areas = np.bincount(gaps.ravel(), minlength=count + 1)
    small = (areas < largest)[gaps]
    filled = np.bincount(gaps[small], levels[small], count + 1) > HOLE_LEVEL * areas
    small[small] = filled[gaps[small]]
    return np.asarray(inside | small)
