"""A first look at a rectified pair: semi-global matching, for its range and for first planes."""

import cv2
import numpy as np

from segpipe import SegpipeError
from segpipe.arrays import Array, Floats
from segpipe.imaging import thumbnail
from segpipe.jit import kernel
from segpipe_plugins.data_terms.shapes.slopes import plane_through

BLOCK = 3
RANGE_SIDE = 500  # The range is judged on views this small,
WIDEST = -0.125, 0.4  # between these shares of their width,
STRAY = 0.002  # and without this share of the matches at each end.
LEVEL = 0.05  # For each pixel: a ridge on the slopes, which settles those of a thin cell.
FIT_LIMITS = 1e9, 3.0, 1.5, 0.75, 0.75  # A plane is refitted to the matches within these in turn.


def semi_global(left: Array, right: Array, low: int, high: int, patch: int = 50) -> Floats:
    """The disparities that pass a check from both sides, in patches of some size; or else NaN."""
    count, size = -(-(high - low + 1) // 16) * 16, left.shape[2] * BLOCK**2
    margins = (0, 0), (max(low + count, 0) + BLOCK, max(-low, 0) + BLOCK), (0, 0)
    matcher = cv2.StereoSGBM.create(
        low, count, BLOCK, 8 * size, 32 * size, 1, 0, 8, patch, 1, cv2.STEREO_SGBM_MODE_SGBM
    )
    padded = (np.pad(np.rint(view).astype(np.uint8), margins, "edge") for view in (left, right))
    found: Floats = matcher.compute(*padded)[:, margins[1][0] : -margins[1][1]] / np.float32(16)
    outside = np.arange(left.shape[1]) - found
    found[(found < low) | (found > high) | (outside < 0) | (outside > left.shape[1] - 1)] = np.nan
    return found


def search_range(left: Array, right: Array) -> tuple[float, float]:
    small = [np.atleast_3d(thumbnail(view, RANGE_SIDE)) for view in (left, right)]
    first, last = (round(share * small[0].shape[1]) for share in WIDEST)
    found = semi_global(small[0], small[1], first, last, small[0][..., 0].size // 400)
    if np.isnan(found).all() or not np.ptp(small[0], axis=1).any():
        raise SegpipeError(
            "nothing in the two views matches; if they are rectified, give max_disparity"
        )
    least, most = np.nanquantile(found, [STRAY, 1 - STRAY])
    margin, scale = 2 + (most - least) / 5, left.shape[1] / small[0].shape[1]
    if np.nanmedian(found) < -1:
        raise SegpipeError("the disparities are negative; give the left view first, or the range")
    low = least - margin if least < 0 else max(least - margin, 0)
    return low * scale, (most + margin) * scale


def fit_planes(values: Floats, cells: Array, planes: Floats, limits: tuple[float, ...]) -> Floats:
    """Each cell's plane, refitted to the values that are within each limit of it in turn.

    A cell with too few of them keeps its plane.
    """
    planes = planes.astype(float)
    for limit in limits:
        sums = np.zeros((len(planes), 9))
        _moments(values, cells, planes, limit, sums)
        enough = sums[:, 0] >= 5
        places, products = np.split(sums[enough].T, [6])
        planes[enough] = np.column_stack(plane_through(places, products, LEVEL * places[0]))
    return planes.astype(np.float32)


@kernel
def _moments(values: Floats, cells: Array, planes: Floats, limit: float, sums: Floats) -> None:
    for y in range(values.shape[0]):
        for x in range(values.shape[1]):
            value, cell = values[y, x], cells[y, x]
            if abs(value - planes[cell, 0] * y - planes[cell, 1] * x - planes[cell, 2]) < limit:
                r, c, v = np.float64(y), np.float64(x), np.float64(value)
                terms = 1.0, r, c, r * r, r * c, c * c, v, v * r, v * c
                for index in range(9):
                    sums[cell, index] += terms[index]
