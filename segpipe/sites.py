"""Sites: the things that get a label, such as pixels, voxels and points."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from segpipe import parallel
from segpipe.arrays import Array, Bools, Floats, Ints
from segpipe.codebook import typical
from segpipe.errors import SegpipeError
from segpipe.grids import grid_edges
from segpipe.imaging.features import Feature, Features, feature_image

T = TypeVar("T")

NEAREST_POINTS = 8
MANY_POINTS = 20_000  # From here on, threads pay for a search of their neighbours.


@dataclass(frozen=True, eq=False)
class Sites:
    """Make them with `of_image` or `of_points`."""

    samples: Floats  # (sites, channels). An image's are on a 0 to 255 scale, in C order.
    image: Floats | None = None  # (..., channels), with nearby values where there is no site.
    mask: Bools | None = None  # Which of the image's pixels are sites, unless all are.
    second: Floats | None = None  # The other view of a pair, in the image's form.
    places: Floats | None = None  # The points' positions, unless their samples are.
    _memo: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def of_image(
        cls, image: Floats, mask: Bools | None = None, second: Floats | None = None
    ) -> "Sites":
        flat = image.reshape(-1, image.shape[-1])
        return cls(flat if mask is None else image[mask], image, mask, second)

    @classmethod
    def of_points(cls, points: Floats, places: Floats | None = None) -> "Sites":
        return cls(points, places=places)

    def __len__(self) -> int:
        return len(self.samples)

    @cached_property
    def positions(self) -> Floats:
        """(sites, dimensions): a pixel's row and column, or a point's own coordinates."""
        if self.image is None:
            return self.samples if self.places is None else self.places
        return self.pick(np.moveaxis(np.indices(self.image.shape[:-1], np.float32), 0, -1))

    def pick(self, values: Array) -> Array:
        """The sites' values, from an array that has one for each pixel."""
        shape = self._image("a value for each pixel").shape[:-1]
        if self.mask is None:
            return values.reshape(-1, *values.shape[len(shape) :])
        return values[self.mask]

    def spread(self, values: Array) -> Array:
        """An array with a value for each pixel: its site's, or zero."""
        shape = (*self._image("a picture").shape[:-1], *values.shape[1:])
        if self.mask is None:
            return values.reshape(shape)
        spread = np.zeros(shape, values.dtype)
        spread[self.mask] = values
        return spread

    def remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute something about these sites once, for all the plugins that ask."""
        if key not in self._memo:
            self._memo[key] = compute()
        value: T = self._memo[key]
        return value

    def feature_image(self, feature: Feature) -> Floats:
        image = self._image(f"the feature '{feature}'")
        return self.remember(feature, lambda: feature_image(feature, image, self.feature_image))

    def features(self, features: Sequence[str]) -> Floats:
        """(sites, channels) samples made of these features, side by side."""
        named = tuple(map(Feature, features))
        if named == (Feature.RGB,):
            return self.samples
        parts = [self.pick(self.feature_image(feature)) for feature in named]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def typical(self, features: Features, count: int) -> Floats:
        """Up to `count` cluster centres of these features."""
        return self.remember((features, count), lambda: typical(self.features(features), count))

    def nearest(self, count: int) -> tuple[Floats, Ints]:
        """(sites, up to count + 1): the distances to the nearest sites, itself first; and those."""
        from scipy.spatial import KDTree

        count = min(count + 1, len(self))
        if self._memo.get("nearest", np.empty((1, 0, 0)))[0].shape[1] < count:
            tree = KDTree(self.positions, balanced_tree=False)
            workers = parallel.threads() if len(self) > MANY_POINTS else 1
            self._memo["nearest"] = tree.query(self.positions, range(1, count + 1), workers=workers)
        distances, nearest = self._memo["nearest"]
        return distances[:, :count], nearest[:, :count]

    def near_pairs(self, count: int, mutual: bool) -> Ints:
        """(edges, 2): each site with its nearest; or with those only that count it among theirs."""
        others = self.nearest(count)[1]
        own = np.arange(len(self))[:, None]
        keys = np.sort((np.minimum(own, others) << 32 | np.maximum(own, others))[own != others])
        repeats = np.diff(keys, prepend=-1) == 0
        keys = keys[repeats if mutual else ~repeats]
        return np.column_stack([keys >> 32, keys & (1 << 32) - 1])

    def neighbours(self, diagonals: bool = False) -> Ints:
        """(edges, 2): each pair of adjacent pixels once, or each point and those nearest to it."""
        return self.remember(("neighbours", diagonals), lambda: self._neighbours(diagonals))

    def _neighbours(self, diagonals: bool) -> Ints:
        if self.image is None:
            return self.near_pairs(NEAREST_POINTS, mutual=False)
        edges = grid_edges(self.image.shape[:-1], diagonals)
        if self.mask is None:
            return edges
        numbers = self.spread(np.arange(1, len(self) + 1, dtype=edges.dtype)).ravel()[edges]
        return numbers[(numbers[:, 0] > 0) & (numbers[:, 1] > 0)] - edges.dtype.type(1)

    def _image(self, wanted: str) -> Floats:
        if self.image is None:
            raise SegpipeError(f"{wanted} needs an image, and these sites are points")
        return self.image


def in_order(values: Floats, distinct: bool) -> tuple[Floats, Ints]:
    """Points sorted, so that their order plays no part; and where each went."""
    order = values[:, 0].argsort()
    if (np.diff(values[order, 0]) == 0).any():
        order = np.lexsort(values.T[::-1])
    ordered = values.take(order, axis=0)
    new = np.ones(len(values), bool)
    rows = np.empty_like(order)
    if distinct:
        new[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    rows[order] = new.cumsum() - 1
    return ordered[new], rows
