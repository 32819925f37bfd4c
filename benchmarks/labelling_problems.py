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
FORBIDDEN = 1_000_000  # bkgco takes no infinite cost.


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


def _blobs(rng, shape, count, size):
    fields = ndimage.gaussian_filter(rng.normal(size=(*shape, count)), (*[size] * len(shape), 0))
    return fields.argmax(axis=-1)


def _noisy_levels(rng, truth, count, sigma=1):
    noisy = truth + rng.normal(0, sigma, truth.shape)
    return _integers(((noisy[..., None] - np.arange(count)) / sigma) ** 2 / (2 * np.log(2)))


def volume(side, seed=0):
    """Blobs of 8 intensities in a cube, under noise as large as the step between two of them."""
    rng = np.random.default_rng(seed)
    return Problem(_noisy_levels(rng, _blobs(rng, (side,) * 3, 8, 5), 8), 80)


def _on_grid(costs, weights, **terms):
    """A problem with a weight for each edge of the grid."""
    weights = np.rint(weights).astype(np.int32)
    return Problem(
        costs.reshape(-1, costs.shape[-1]), weights, grid_edges(costs.shape[:-1]), **terms
    )


def _contrast(image, shape):
    """Boykov and Jolly's weights, from 0 to 1."""
    colours, edges = image.reshape(np.prod(shape), -1).astype(float), grid_edges(shape)
    steps = np.square(colours[edges[:, 0]] - colours[edges[:, 1]]).sum(axis=1)
    return np.exp(-steps / (2 * steps.mean()))


def _seed_costs(rng, shape, count, side):
    """Nothing, but for a square or cube of sites that must take each label."""
    costs = np.zeros((*shape, count), np.int32)
    for label in range(count):
        corner = rng.integers(np.subtract(shape, side))
        costs[tuple(map(slice, corner, corner + side, strict=False))] = FORBIDDEN * (
            np.arange(count) != label
        )
    return costs


def seeded(picture, scale, count, seed=0):
    """Seeds and contrast weights: the edges alone say where the boundaries are."""
    image = _resized(picture(), scale)
    shape = image.shape[:2]
    costs = _seed_costs(np.random.default_rng(seed), shape, count, min(shape) // 12)
    return _on_grid(costs, 10_000 * _contrast(image, shape))


def seeded_volume(side, count, seed=0):
    """The same in a cube of noisy blobs."""
    rng, shape = np.random.default_rng(seed), (side,) * 3
    image = _blobs(rng, shape, 4, side / 8) + rng.normal(0, 0.15, shape)
    return _on_grid(_seed_costs(rng, shape, count, side // 8), 10_000 * _contrast(image, shape))


def probabilities(picture, scale, count, weight, seed=0):
    """A network's blurred and unsure class probabilities, with contrast weights."""
    rng, image = np.random.default_rng(seed), _resized(picture(), scale).astype(float)
    shape = image.shape[:2]
    colours = ndimage.gaussian_filter(image.reshape(*shape, -1), (6, 6, 0))
    centres = colours[tuple(rng.integers(shape, size=(count, 2)).T)]
    logits = -np.linalg.norm(colours[..., None, :] - centres, axis=-1) / 40
    logits += 15 * ndimage.gaussian_filter(rng.normal(size=logits.shape), (8, 8, 0))
    return _on_grid(_integers(-logits), weight * UNITS_PER_BIT * _contrast(image, shape))


def lognormal(side, count, sigma, seed=0):
    """Noisy blobs, under weights that spread over orders of magnitude for no reason."""
    rng = np.random.default_rng(seed)
    costs = _noisy_levels(rng, _blobs(rng, (side, side), count, 12), count, 3)
    weights = UNITS_PER_BIT * rng.lognormal(0, sigma, 2 * side * (side - 1))
    return _on_grid(costs, np.minimum(weights, FORBIDDEN))


def forbidden(side, count, seed=0):
    """Each label is allowed in blobs that cover half of the grid, and says little there."""
    rng = np.random.default_rng(seed)
    fields = ndimage.gaussian_filter(rng.normal(size=(side, side, count)), (8, 8, 0))
    allowed = fields >= np.minimum(fields.max(axis=-1, keepdims=True), 0)
    bits = np.where(allowed, rng.random(fields.shape) / 10, np.inf)
    return Problem(np.where(allowed, _integers(bits), FORBIDDEN).astype(np.int32), UNITS_PER_BIT)


def inpainting(picture, scale, seed=0):
    """16 grey levels from a twentieth of the pixels, under a truncated linear cost."""
    image = _resized(picture(), scale)
    known = np.random.default_rng(seed).random(image.shape) < 0.05
    bits = abs(image[..., None] - np.linspace(0, 255, 16)) / 2 * known[..., None]
    steps = np.minimum(abs(np.subtract.outer(range(16), range(16))), 5)
    return Problem(_integers(bits), UNITS_PER_BIT // 2, metric=steps.astype(np.int32))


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

# Problems in which something other than each site's own costs carries the answer.
FAMILIES: dict[str, Callable[[], Problem]] = {
    "seeds, 2 labels": partial(seeded, data.camera, 0.75, 2),
    "seeds, 4 labels": partial(seeded, data.coffee, 0.6, 4),
    "seeds, 10 labels": partial(seeded, data.astronaut, 0.6, 10),
    "seeds, volume": partial(seeded_volume, 48, 4),
    "probabilities, 5 labels": partial(probabilities, data.chelsea, 1, 5, 10),
    "probabilities, 21 labels": partial(probabilities, data.rocket, 0.7, 21, 50),
    "lognormal weights, narrow": partial(lognormal, 300, 8, 1),
    "lognormal weights, wide": partial(lognormal, 300, 12, 2.5),
    "forbidden labels": partial(forbidden, 300, 10),
    "inpainting, truncated linear": partial(inpainting, data.camera, 0.5),
    "heavy label costs": partial(colour, data.coffee, 0.5, 1, 20_000),
}

# The same families on other pictures, seeds and weights.
OTHER_FAMILIES: dict[str, Callable[[], Problem]] = {
    "seeds, 2 labels": partial(seeded, data.chelsea, 1, 2, seed=1),
    "seeds, 3 labels": partial(seeded, data.coins, 1, 3, seed=2),
    "seeds, 8 labels": partial(seeded, data.rocket, 0.6, 8, seed=3),
    "seeds, volume": partial(seeded_volume, 44, 6, seed=4),
    "probabilities, 4 labels": partial(probabilities, data.astronaut, 0.7, 4, 100, seed=5),
    "probabilities, 16 labels": partial(probabilities, data.coffee, 0.6, 16, 20, seed=6),
    "lognormal weights, narrow": partial(lognormal, 280, 16, 1.5, seed=7),
    "lognormal weights, wide": partial(lognormal, 340, 6, 3, seed=8),
    "forbidden labels": partial(forbidden, 260, 16, seed=9),
    "inpainting, truncated linear": partial(inpainting, data.coins, 0.8, seed=10),
    "heavy label costs": partial(colour, data.astronaut, 0.55, 3, 50_000, seed=11),
}
