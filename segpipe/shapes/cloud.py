"""Points in units of their scene, which frees every term from the user's units and origin."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from segpipe.arrays import Floats
from segpipe.sites import Sites

STRAY = 0.01  # The share of the points, at each end of each axis, that may lie far off.
THINNEST = 0.1  # No side of the scene's box is less than this share of the longest.


class Box(NamedTuple):
    """The scene: the box that the points fill."""

    centre: Floats
    size: float  # The root mean square of its sides.
    bits: float  # log2 of its volume.

    @classmethod
    def of(cls, sites: Sites) -> Box:
        def measure() -> Box:
            ordered = np.sort(sites.samples.T.astype(float))
            stray = int(STRAY * len(sites))
            low, high = ordered[:, stray], ordered[:, -1 - stray]
            sides = (high - low) / (1 - 2 * stray / len(sites))
            sides = np.maximum(sides, THINNEST * sides.max() or 1)
            return cls((low + high) / 2, np.sqrt(np.mean(sides**2)), np.log2(sides).sum())

        return sites.remember("scene", measure)


class Spread(NamedTuple):
    """The total weight, the mean and the covariance of each group of points."""

    counts: Floats
    means: Floats
    covariances: Floats


@dataclass
class Cloud:
    """Points about the scene's centre, in units of its size, with what each fit needs of them."""

    points: Floats  # (coordinates, points)
    memo: dict[str, Floats] = field(default_factory=dict)

    def squared_offsets(self, flats: Floats) -> Floats:
        """(flats, points), for rows of a normal and a constant."""
        offsets = flats[:, :-1] @ self.points
        offsets += flats[:, -1:]
        return np.square(offsets, out=offsets)

    def measured(self, measure: Callable[[Floats, Floats, Floats], None], shapes: Floats) -> Floats:
        """(shapes, points), filled in by a kernel that takes the shapes, the points and it."""
        squares = np.empty((len(shapes), self.points.shape[1]))
        measure(np.ascontiguousarray(shapes), self.points, squares)
        return squares

    def spread(self, weights: Floats) -> Spread:
        """For (groups, points) weights."""
        size, points = len(self.points), self.points
        if "moments" not in self.memo:
            products = (points[:, None] * points).reshape(size**2, -1)
            self.memo["moments"] = np.vstack([np.ones(points.shape[1]), points, products]).T
        sums = weights @ self.memo["moments"]
        moments = sums[:, 1:] / np.maximum(sums[:, :1], 1e-300)
        means = moments[:, :size]
        squares = moments[:, size:].reshape(-1, size, size)
        return Spread(sums[:, 0], means, squares - means[:, :, None] * means[:, None])
