"""Points from images: matches between two views, or the edges of one. Both are in full-size pixels.

The centre of the top left pixel is (0, 0), and y runs down.
"""

import math

import cv2
import numpy as np

from segpipe import Picture, SegpipeError
from segpipe.arrays import Array, Floats
from segpipe.imaging import Scene, highest, resize, thumbnail

MATCHING_SIDE = 2000
MOST_FEATURES = 10_000
RATIO = 0.8  # Lowe's test: the best match is this much nearer than the next.
EDGE_SIDE = 1000
EDGE_SIGMA = 1.4
MOST_EDGE_SHARE = 0.06  # Of the pixels, that may be steep enough to start an edge.


def as_grey(picture: Picture) -> Array:
    image = Scene.of(picture).image
    if image.ndim != 3:
        raise SegpipeError("points are found in flat images, and this is a volume")
    return np.asarray(np.rint(image.mean(axis=2, dtype=np.float32)), np.uint8)


def matches(first: Picture, second: Picture) -> Floats:
    """(x1, y1, x2, y2) by SIFT."""
    places, descriptors = [], []
    for grey in map(as_grey, (first, second)):
        small = thumbnail(grey, MATCHING_SIDE)
        sift = cv2.SIFT.create(MOST_FEATURES, enable_precise_upscale=True)
        keypoints, described = sift.detectAndCompute(small, None)
        if len(keypoints) < 2:
            raise SegpipeError("a view has no detail to match")
        places.append(_full_size(np.array([each.pt for each in keypoints]), small, grey))
        descriptors.append(described)
    nearest = cv2.BFMatcher().knnMatch(descriptors[0], descriptors[1], k=2)
    pairs = [(a.queryIdx, a.trainIdx) for a, b in nearest if a.distance < RATIO * b.distance]
    if not pairs:
        raise SegpipeError("nothing in the two views matches")
    firsts, seconds = np.transpose(pairs)
    return np.unique(np.hstack([places[0][firsts], places[1][seconds]]), axis=0)


def edge_points(picture: Picture) -> tuple[Floats, Floats]:
    """(x, y) by Canny, each moved to where the gradient peaks between pixels; and its normal."""
    from scipy.ndimage import map_coordinates

    grey = as_grey(picture)
    small = thumbnail(grey, EDGE_SIDE)
    smooth = cv2.GaussianBlur(small.astype(np.float32), (0, 0), EDGE_SIGMA)
    slopes = np.array([cv2.Sobel(smooth, -1, *order) for order in ((1, 0), (0, 1))])
    steepness = np.hypot(*slopes)
    strong = _strong(steepness)
    across, down = slopes.astype(np.int16)
    edges = cv2.Canny(across, down, strong / 2, strong, L2gradient=True)
    rows, columns = (edges * ~_near_no_data(picture, small.shape)).nonzero()
    if not len(rows):
        raise SegpipeError("the image has no edges")
    places = np.array([columns, rows])
    normals = (slopes / (steepness + 1e-9))[:, rows, columns]
    before, at, after = (
        map_coordinates(steepness, (places + step * normals)[::-1], order=1, mode="nearest")
        for step in (-1, 0, 1)
    )
    shifts = ((after - before) / (2 * np.maximum(2 * at - before - after, 1e-6))).clip(-0.7, 0.7)
    return _full_size((places + shifts * normals).T, small, grey), normals.T


def _strong(steepness: Floats) -> float:
    """How steep a pixel must be to start an edge."""
    steepest = float(steepness.max())
    strong = max(float(np.quantile(steepness, 1 - MOST_EDGE_SHARE)), steepest / 6)
    # More than that share may tie for steepest: on a chessboard's edges, or all over a ramp.
    ridges = cv2.morphologyEx(steepness, cv2.MORPH_TOPHAT, np.ones((7, 7), np.uint8))
    if ridges.max() > steepest / 2:
        strong = min(strong, 0.8 * steepest)
    return max(strong, 4.0)


def _near_no_data(picture: Picture, shape: tuple[int, ...]) -> Array:
    """The rim of a hole in the data is no edge."""
    unknown = ~np.isfinite(picture.pixels) if picture.missing is None else picture.missing
    if not unknown.any():
        return np.zeros(shape, bool)
    holes = resize(np.atleast_3d(unknown).max(axis=2, keepdims=True), shape)
    return highest(holes, math.ceil(3 * EDGE_SIGMA))[..., 0] > 0


def _full_size(places: Floats, small: Array, full: Array) -> Floats:
    return np.asarray((places + 0.5) * np.divide(full.shape, small.shape)[::-1] - 0.5)
