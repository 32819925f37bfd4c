"""Sites: the things that get a label, such as pixels, voxels and points."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from segpipe import parallel
from segpipe.arrays import Array, Bools, Floats, Ints
from segpipe.contracts.feature import Feature
from segpipe.errors import SegpipeError
from segpipe.grids import grid_edges
from segpipe.imaging.kmeans import kmeans_centres
from segpipe.imaging.resampling import shrunk
from segpipe.layers import Layers

NEAREST_POINTS = 8
MANY_POINTS = 20_000  # From here on, threads pay for a search of their neighbours.


@dataclass(frozen=True, eq=False)
class Sites:
    """The pixels of an image at the working size, or points. Use `of_image` or `of_points`."""

    samples: Floats  # (sites, channels). An image's are on a 0 to 255 scale, in C order.
    image: Floats | None = None  # (..., channels), with nearby values where there is no site.
    mask: Bools | None = None  # Which of the image's pixels are sites, unless all are.
    spacing: tuple[float, ...] | None = None  # Between the image's pixels along each axis.
    _layers: Layers | None = None
    _places: Floats | None = None  # The points' positions, unless their samples are.
    _memo: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def of_image(
        cls,
        image: Array,
        mask: Bools | None = None,
        layers: Mapping[str, Array] | None = None,
        spacing: Sequence[float] | None = None,
        working_size: float = math.inf,
        sharpen: bool = False,
    ) -> Sites:
        """A (..., channels) image, reduced together with all else to `working_size` pixels."""
        shape = shrunk(image.shape[:-1], working_size, spacing)
        stack = Layers(image, mask, layers or {}, shape, sharpen)
        small = stack["image"]
        samples = small.reshape(-1, small.shape[-1]) if stack.mask is None else small[stack.mask]
        if spacing is not None:
            spacing = tuple((np.divide(image.shape[:-1], stack.shape) * spacing).tolist())
        return cls(samples, small, stack.mask, spacing, stack)

    @classmethod
    def of_points(cls, points: Floats, places: Floats | None = None) -> Sites:
        """(points, coordinates) samples, whose neighbours are found by their `places` if given."""
        return cls(points, _places=places)

    def __len__(self) -> int:
        return len(self.samples)

    @property
    def layers(self) -> Layers:
        """Each layer and feature by its name, as an image of the working size."""
        if self._layers is None:
            raise SegpipeError("features, layers and pictures need an image, and these are points")
        return self._layers

    def offer(self, features: Sequence[Feature]) -> None:
        """Make a config's own features known, beside the installed ones."""
        if self._layers is not None:
            self._layers.features.update({feature.name: feature for feature in features})

    @cached_property
    def positions(self) -> Floats:
        """(sites, dimensions): a pixel's row and column, or a point's own coordinates."""
        if self.image is None:
            return self.samples if self._places is None else self._places
        return self.pick(np.moveaxis(np.indices(self.layers.shape, np.float32), 0, -1))

    def pick(self, values: Array) -> Array:
        """The sites' values, from an array that has one for each pixel at the working size."""
        shape = self.layers.shape
        if values.shape[: len(shape)] != shape:
            raise SegpipeError(
                f"values of shape {values.shape} do not line up with the sites' {shape}; "
                "give them as one of the task's `layers`, which are reduced with the image"
            )
        return (
            values.reshape(-1, *values.shape[len(shape) :])
            if self.mask is None
            else values[self.mask]
        )

    def spread(self, values: Array) -> Array:
        """An array with a value for each pixel: its site's, or zero."""
        shape = (*self.layers.shape, *values.shape[1:])
        if self.mask is None:
            return values.reshape(shape)
        spread = np.zeros(shape, values.dtype)
        spread[self.mask] = values
        return spread

    def remember[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute something about these sites once, for all the plugins that ask."""
        if key not in self._memo:
            self._memo[key] = compute()
        value: T = self._memo[key]
        return value

    def features(self, names: Sequence[str]) -> Floats:
        """(sites, channels) samples made of these features or layers, side by side."""
        if tuple(names) == ("rgb",):
            return self.samples
        parts = [self.pick(self.layers[name]) for name in names]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def units(self, names: Sequence[str]) -> Floats:
        """For each channel of those samples, the step that is comparable to one level of L*."""
        if tuple(names) == ("rgb",):
            return np.ones(self.samples.shape[1], np.float32)
        widths = [self.layers[name].shape[-1] for name in names]
        return np.array([self.layers.unit(name) for name in names], np.float32).repeat(widths)

    def centres(self, names: Sequence[str], count: int) -> Floats:
        """Up to `count` k-means centres of those samples, divided by their `units`."""
        key = "centres", tuple(names), count
        return self.remember(
            key, lambda: kmeans_centres(self.features(names), count, self.units(names))
        )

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
        edges = grid_edges(self.layers.shape, diagonals)
        if self.mask is None:
            return edges
        numbers = self.spread(np.arange(1, len(self) + 1, dtype=edges.dtype)).ravel()[edges]
        return numbers[(numbers[:, 0] > 0) & (numbers[:, 1] > 0)] - edges.dtype.type(1)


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
