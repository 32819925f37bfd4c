"""The labelling problems that `minimize.py` times, built from scikit-image's pictures.

Costs are integers, the type that bkgco recommends and is fastest on, and each site's least cost is
zero, so that no constant hides a difference between two energies.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage, spatial
from skimage import data

UNITS_PER_BIT = 100


class Problem(NamedTuple):
    """The arguments of `segpipe.minimize`."""

    costs: np.ndarray
    potts: int | np.ndarray
    edges: np.ndarray | None = None
    label_cost: int = 0
    metric: np.ndarray | None = None


def _integers(bits):
    bits = bits - bits.min(axis=-1, keepdims=True)
    return np.ascontiguousarray(np.rint(np.minimum(bits, 1000) * UNITS_PER_BIT), dtype=np.int32)


def _resized(image, scale):
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def grid_edges(shape):
    """Each pair of neighbours along an axis of a grid, once."""
    index = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
    pairs = [(np.delete(index, -1, axis), np.delete(index, 0, axis)) for axis in range(len(shape))]
    return np.concatenate([np.stack([a.ravel(), b.ravel()], axis=1) for a, b in pairs])


def colour(picture, scale, weight, label_cost, seed=0):
    """Gaussian colour models, fitted to 32 random patches."""
    rng = np.random.default_rng(seed)
    image = _resized(picture(), scale).astype(float)
    side = min(image.shape[:2]) // 12
    bits = np.empty((*image.shape[:2], 32), np.float32)
    for label in range(32):
        y, x = rng.integers(np.array(image.shape[:2]) - side)
        patch = image[y : y + side, x : x + side].reshape(-1, 3)
        covariance = np.cov(patch.T) + 4 * np.eye(3)
        white = (image - patch.mean(axis=0)) @ np.linalg.cholesky(np.linalg.inv(covariance))
        nats = ((white**2).sum(axis=-1) + np.linalg.slogdet(covariance)[1]) / 2
        bits[..., label] = nats / np.log(2)
    return Problem(_integers(bits), weight * UNITS_PER_BIT, label_cost=label_cost * UNITS_PER_BIT)


def restoration(picture, scale, truncation=None, seed=0):
    """A grey picture with noise of 20 levels, restored to 24 grey levels."""
    image = _resized(picture(), scale)
    noisy = image + np.random.default_rng(seed).normal(0, 20, image.shape)
    bits = ((noisy[..., None] - np.linspace(0, 255, 24)) / 20) ** 2 / (2 * np.log(2))
    if truncation is None:
        return Problem(_integers(bits), 2 * UNITS_PER_BIT)
    steps = np.minimum(abs(np.subtract.outer(range(24), range(24))), truncation)
    return Problem(_integers(bits), UNITS_PER_BIT * 3 // 4, metric=steps.astype(np.int32))


def stereo(window, views=data.stereo_motorcycle):
    """60 disparities priced by truncated colour difference, with contrast weights."""
    left, right = (view.astype(np.float32) for view in views()[:2])
    bits = np.stack([abs(left - np.roll(right, d, 1)).mean(axis=-1) for d in range(60)], axis=-1)
    bits, colours = np.minimum(bits[window], 20) / 4, left[window].reshape(-1, 3)
    edges = grid_edges(bits.shape[:2])
    smooth = abs(colours[edges[:, 0]] - colours[edges[:, 1]]).max(axis=1) < 8
    weights = np.where(smooth, 5, 2).astype(np.int32) * UNITS_PER_BIT
    return Problem(_integers(bits.reshape(-1, 60)), weights, edges)


def lines(count, seed=0):
    """Points on 12 lines among 30% outliers; 500 line proposals and an outlier label."""
    rng = np.random.default_rng(seed)
    ends = rng.random((12, 2, 2))[rng.integers(12, size=count)]
    points = ends[:, 0] + rng.random((count, 1)) * (ends[:, 1] - ends[:, 0])
    points += rng.normal(0, 0.005, points.shape)
    stray = rng.random(count) < 0.3
    points[stray] = rng.random((stray.sum(), 2))
    tree = spatial.KDTree(points)
    first = rng.integers(count, size=500)
    second = tree.query(points[first], count // 20)[1][:, -1]
    normals = (points[first] - points[second])[:, ::-1] * [1, -1]
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    residuals = points @ normals.T - (points[first] * normals).sum(axis=1)
    bits = np.column_stack([np.full(count, 5.0), (residuals / 0.005) ** 2 / (2 * np.log(2))])
    nearest = tree.query(points, 7)[1][:, 1:]
    pairs = np.column_stack([np.arange(count).repeat(6), nearest.ravel()])
    edges = np.unique(np.sort(pairs, axis=1), axis=0).astype(np.int32)
    return Problem(_integers(bits), UNITS_PER_BIT // 2, edges, count // 100 * UNITS_PER_BIT)


def volume(side, seed=0):
    """Blobs of 8 intensities in a cube, under noise as large as the step between two of them."""
    rng = np.random.default_rng(seed)
    fields = ndimage.gaussian_filter(rng.normal(size=(side, side, side, 8)), (5, 5, 5, 0))
    noisy = fields.argmax(axis=-1) + rng.normal(size=(side,) * 3)
    return Problem(_integers((noisy[..., None] - np.arange(8)) ** 2 / (2 * np.log(2))), 80)


PROBLEMS: dict[str, Callable[[], Problem]] = {
    "colour, weak, small": partial(colour, data.chelsea, 0.7, 2, 200),
    "colour, weak, large": partial(colour, data.coffee, 1, 2, 500),
    "colour, strong, small": partial(colour, data.astronaut, 0.5, 16, 1500),
    "colour, strong, large": partial(colour, data.rocket, 1, 16, 5000),
    "restoration, small": partial(restoration, data.coins, 0.75),
    "restoration, large": partial(restoration, data.camera, 1),
    "stereo, small": partial(stereo, np.s_[100:350, 200:500]),
    "stereo, large": partial(stereo, np.s_[:, :]),
    "lines, small": partial(lines, 5_000),
    "lines, large": partial(lines, 20_000),
    "volume, small": partial(volume, 40),
    "volume, large": partial(volume, 80),
}

# A second set, on other pictures, seeds and weights.
OTHERS: dict[str, Callable[[], Problem]] = {
    "colour, weak": partial(colour, data.immunohistochemistry, 0.8, 1, 100, seed=1),
    "colour, medium": partial(colour, data.astronaut, 1, 6, 1000, seed=2),
    "colour, strong": partial(colour, data.chelsea, 1, 30, 3000, seed=3),
    "restoration": partial(restoration, data.brick, 0.8, seed=4),
    "restoration, truncated linear": partial(restoration, data.camera, 0.75, 4, seed=5),
    "stereo": partial(stereo, np.s_[200:, 60:460]),
    "lines": partial(lines, 10_000, seed=6),
    "volume": partial(volume, 56, seed=7),
}
