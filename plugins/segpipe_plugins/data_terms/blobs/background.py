"""The smooth background behind an image's objects. Lengths are in typical radii."""

from typing import NamedTuple

import numpy as np

from segpipe.arrays import Bools, Floats
from segpipe_plugins.data_terms.blobs.grid import Grid, enlarged, reduced, thinned
from segpipe_plugins.data_terms.blobs.survey import Survey

FIRST_BACKGROUND = 0.8  # The share of the survey's threshold below which a pixel is background,
SURE_BACKGROUND = 0.4  # and the same in later rounds, above the background of the round before.
BACKGROUND_ROUNDS = 3
BACKGROUND_STEP = 0.4  # The distance between the pixels that the background is fitted to.
BACKGROUND_CELL = 2.3  # The side of the cells in which those are averaged,
CELL_SMOOTHING = 0.8  # and the sigma between cells, in cells.
SPARSE = 0.02  # A cell with this share of background trusts it as much as the coarser estimate.


class Levelled(NamedTuple):
    """An image in which the background is 0, and a typical object is 1."""

    image: Floats
    noise: float  # The deviation of one pixel.
    unevenness: float  # The mean deviation of the smoothed background.
    radius: float  # As the survey has it.


def levelled(grid: Grid, first: Survey, mask: Bools) -> Levelled | None:
    """None if what the survey took for objects turns out to be the lighting."""
    spacing = np.array(grid.spacing)
    steps = np.maximum(BACKGROUND_STEP * first.radius // spacing, 1).astype(int)
    known = (first.excess < FIRST_BACKGROUND * first.threshold) & mask
    if not known[tuple(slice(step // 2, None, step) for step in steps)].any():
        steps[:] = 1
    some = tuple(slice(step // 2, None, step) for step in steps)
    smooth, known = first.smooth[some], known[some]
    side = np.maximum(BACKGROUND_CELL * first.radius / (spacing * steps), 1)
    for _ in range(BACKGROUND_ROUNDS):
        weights = known.astype(np.float32)
        cells = _interpolated(reduced(smooth * weights, side), reduced(weights, side))
        rises = smooth - enlarged(cells, known.shape)
        known = (rises < SURE_BACKGROUND * first.threshold) & mask[some]
    background = enlarged(cells, mask.shape)
    objects = (first.excess > first.threshold) & mask
    contrast = float(np.median(thinned((first.smooth - background)[objects])))
    if contrast < first.threshold / 2:
        return None
    image, unevenness = (first.grey - background) / contrast, float(abs(rises[known]).mean())
    return Levelled(image, first.noise / contrast, unevenness / contrast, first.radius)


def _interpolated(sums: Floats, weights: Floats) -> Floats:
    """Local means, which a pyramid carries into the cells that have no weight (pull-push)."""
    if sums.size == 1:
        return sums / weights
    coarse = enlarged(_interpolated(reduced(sums, 2), reduced(weights, 2)), sums.shape)
    cells = Grid((1,) * sums.ndim)
    sums, weights = cells.blur(sums, CELL_SMOOTHING), cells.blur(weights, CELL_SMOOTHING)
    return np.asarray((sums + SPARSE * coarse) / (weights + SPARSE))
