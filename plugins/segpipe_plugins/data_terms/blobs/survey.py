"""A first look at an image of objects: are they bright or dark, how large, and are there any?

Each step compares values only with other values of the image, so gain and offset play no part.
"""

import math
from typing import Literal, NamedTuple

import numpy as np

from segpipe.arrays import Bools, Floats
from segpipe_plugins.data_terms.blobs.grid import Grid, enlarged, otsu, thinned
from segpipe_plugins.data_terms.blobs.polarity import polarity_of

Polarity = Literal["auto", "bright", "dark"]

SMOOTHINGS = 1, 2, 4, 8  # The sigmas that are tried in turn, until objects show above the noise.
MOST_SMOOTHING = 1 / 16  # Of the image's side. More would bend the lighting at its borders.
NOISE_PEAKS = 5.5  # In deviations of the noise: the least threshold above the background,
CLEAR = 8  # and the least contrast of the objects.
# Otsu's two classes explain 0.64 of the variance of normal noise, and more of that of objects.
TWO_CLASSES = 0.69
DISTINCT = 0.8  # Two classes that explain so much are distinct levels.
MIDDLE_SHARE = 0.25  # A middle level holds at least this share of the pixels on each side of it.
OUTNUMBERING = 8  # Dimmer objects set the threshold if they cover so many times as much.
COLOURED = 1.5  # Noise is correlated if smoothing leaves so many times more than of white noise.
ONE_SIGMA = 0.68  # The share of normal noise that is within one deviation.
GENTLE = 0.25  # A background's steepest slope is at most this share of a typical edge's,
NEAR_LEAST = 1.5  # or at most so many times the least that any erosion leaves.
EDGELESS = 0.6  # If all erosions leave this share of the steepest slope, that is no object's edge.
OPENING = 3  # The reach of the opening, in cells a quarter as wide as the erosion that sufficed.
LEAST_RADIUS = 2.0
RADIUS_QUANTILE = 0.6  # Above the median, as fragments and cut objects are smaller than whole ones.


class Survey(NamedTuple):
    grey: Floats  # The image, in which the objects are now bright.
    smooth: Floats  # The same, with as little smoothing as the noise allows.
    excess: Floats  # That, above a rough background that has the mean 0.
    threshold: float  # The excess of the pixels that are surely in objects.
    noise: float  # The deviation of one pixel.
    radius: float  # Of the largest ball within a typical object.


def survey(grid: Grid, grey: Floats, mask: Bools, polarity: Polarity) -> Survey | None:
    """None if the image shows no objects. Only the pixels of `mask` count."""
    if min(grey.shape[-2:]) == 1:  # A line of pixels shows neither shapes nor its noise.
        return None
    verdict = polarity_of(grid, grey, mask)
    is_bright = verdict.is_bright if polarity == "auto" else polarity == "bright"
    grey = grey if is_bright else -grey
    most_noise, noise = _noise(grey, mask)
    if not verdict.is_packed:
        grey = _without_darker_things(grid, grey, mask)
    is_coloured = False
    widest = max(1, MOST_SMOOTHING * max(np.multiply(grey.shape, grid.spacing)))
    for sigma in (each for each in SMOOTHINGS if each <= widest):
        smooth = grid.blur(grey, sigma)
        spread = most_noise * grid.noise_left(sigma)
        if (floor := _floor(grid, smooth, noise * grid.noise_left(sigma) / sigma)) is None:
            continue
        excess = smooth - floor
        # At the image's sides, smoothing leaves more noise.
        margins = [min(2 * sigma, (length - 1) // 2) for length in grey.shape]
        inner = tuple(slice(margin, -margin or None) for margin in margins)
        values = excess[inner][mask[inner]]
        if not values.size or not np.ptp(values):
            continue
        threshold = _threshold(values)
        lower = values <= threshold
        level = float(values[lower].mean())
        # Noise that is not white lasts through the smoothing, but has no shapes and no two levels.
        if not verdict.is_shaped and values.std() > COLOURED * spread:
            is_coloured = is_coloured or _explained(values, lower) < TWO_CLASSES
        if is_coloured:
            spread = max(spread, float(values.std()))
        threshold = max(threshold, level + NOISE_PEAKS * spread)
        upper = values[values > threshold]
        if upper.size and upper.mean() - level > CLEAR * spread:
            inside = excess > threshold
            radius = typical_radius(grid, grid.depth(inside), inside & mask)
            return Survey(grey, smooth, excess - level, threshold - level, noise, radius)
    return None


def _without_darker_things(grid: Grid, grey: Floats, mask: Bools) -> Floats:
    """If the median is the middle one of three levels, all below is raised to that.

    The lowest level is then a black border, or objects of the other polarity.
    """
    values = thinned(grid.blur(grey, 1)[mask])
    middle = np.median(values)
    sides = values[values >= middle], -values[values <= middle]
    for side in sides:
        near = side <= otsu(side)
        if not MIDDLE_SHARE < near.mean() < 1 or _explained(side, near) < DISTINCT:
            return grey
    return np.maximum(grey, middle)


def _threshold(values: Floats) -> float:
    """Otsu's, but for a few objects that so outshine the rest that it would part only them."""
    threshold = otsu(values)
    share = float((values > threshold).mean())
    rest = thinned(values[values <= threshold])
    rest = np.minimum(rest, np.quantile(rest, 1 - share))  # The bright ones' blurred rims.
    lower = rest <= (second := otsu(rest))
    if 1 - lower.mean() > OUTNUMBERING * share:
        return second if _explained(rest, lower) > DISTINCT else threshold
    return threshold


def _explained(values: Floats, lower: Bools) -> float:
    """The share of the variance that lies between the two classes."""
    share = lower.mean()
    return float((values[lower].mean() - values.mean()) ** 2 * share / (1 - share) / values.var())


def _noise(grey: Floats, mask: Bools) -> tuple[float, float]:
    """Its deviation by the root mean square, which edges raise, and by a quantile, which is robust.

    Both are of the mixed second difference in the plane, to which slopes add nothing.
    """
    mixed = np.diff(np.diff(grey, axis=-1), axis=-2)[mask[..., 1:, 1:]]
    if not mixed.size:
        return 0.0, 0.0
    robust = float(np.quantile(abs(thinned(mixed)), ONE_SIGMA))
    return math.sqrt(np.square(mixed).mean()) / 2, robust / 2


def _floor(grid: Grid, smooth: Floats, noise_slope: float) -> Floats | None:
    """The opening by the smallest box that no object holds, or None if there are no edges.

    Erosion moves an object's edges inwards but keeps their slope, until the object is gone. So the
    box doubles until only the gentle slopes of the lighting are left.
    """
    eroded = cells = _least_of_pairs(smooth, grid, 2)
    steps = np.concatenate([abs(np.diff(cells, axis=axis)).ravel() for axis in range(cells.ndim)])
    if not steps.any():
        return None
    edge = float(np.dot(steps * steps, steps) / np.dot(steps, steps))
    sides, steepest = [1] * cells.ndim, list[float]()
    while True:
        for axis, spacing in enumerate(grid.spacing):
            rows, side = eroded.swapaxes(0, axis), sides[axis]
            # The box keeps about square, so a coarse axis waits for the others.
            if len(rows) > side + 1 and side * spacing <= 1.5 * 2 ** len(steepest):
                eroded = np.minimum(rows[side:], rows[:-side]).swapaxes(0, axis)
                sides[axis] *= 2
        slopes = (abs(np.diff(eroded, axis=axis)).max(initial=0) for axis in range(cells.ndim))
        steepest.append(float(max(slopes)))
        if 2 ** len(steepest) >= max(np.multiply(cells.shape, grid.spacing)):
            break
    if min(steepest) > EDGELESS * (steps.max() - NOISE_PEAKS * noise_slope):
        return None
    enough = max(GENTLE * edge, NEAR_LEAST * min(steepest))
    doublings = 1 + int(np.argmax(np.array(steepest) <= enough))
    for doubling in range(2, doublings):
        cells = _least_of_pairs(cells, grid, 2**doubling)
    square = Grid((1,) * cells.ndim)
    opened = square.highest(-square.highest(-cells, OPENING), OPENING)
    return enlarged(square.blur(opened, 1), smooth.shape)


def _least_of_pairs(image: Floats, grid: Grid, size: int) -> Floats:
    """Halved along each axis whose spacing is well below `size`."""
    for axis in np.flatnonzero(np.multiply(grid.spacing, 1.5) <= size).tolist():
        rows = image.swapaxes(0, axis)
        least, seconds = rows[::2].copy(order="K"), rows[1::2]
        np.minimum(least[: len(seconds)], seconds, out=least[: len(seconds)])
        image = least.swapaxes(0, axis)
    return image


def typical_radius(grid: Grid, depth: Floats, inside: Bools) -> float:
    """A quantile of the summits of the distance transform, in which each counts by its length."""
    hills, radii = grid.balls(depth, inside)
    lengths = np.bincount(hills[inside] - 1) / radii ** (inside.ndim - 1)
    radius = np.quantile(radii, RADIUS_QUANTILE, weights=lengths, method="inverted_cdf")
    return max(LEAST_RADIUS, float(radius))
