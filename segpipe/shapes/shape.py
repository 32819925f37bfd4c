"""A shape from an estimate and a distance, in the user's own units."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field, PositiveFloat

from segpipe.arrays import Floats
from segpipe.contracts.data_term import Model
from segpipe.errors import SegpipeError
from segpipe.shapes.batch import PLATEAU, BatchShape
from segpipe.shapes.cloud import Cloud, Spread

PROBES = 384  # A shape's length or area is measured by so many for each axis of its window.
BAND = 0.25  # Those count that are within about this share of the window's least deviation.


class Fitted(NamedTuple):
    row: Floats  # Its noise, rate and extent.
    shape: Any  # What `estimate` gave.


class Shape(BatchShape):
    """A curve or surface among points. Set `least_points`, and write `estimate` and `distances`.

    Each model then gets a noise level, a number of points and an extent of its own. A point's cost
    is -log2 of its density under those, which compares with an outlier's without any threshold.
    """

    fall = 1.0  # Gentle, so that a model of a short arc can grow along the whole shape.

    usual_noise: PositiveFloat = 0.005
    most_noise: PositiveFloat = 0.06
    extent: float = Field(1.0, ge=0, le=1)
    rate: float = Field(1.0, ge=0, le=1)

    @abstractmethod
    def estimate(self, points: Floats, weights: Floats) -> Any | None:
        """The shape that fits (points, coordinates) best, in any form; or None if there is none."""

    @abstractmethod
    def distances(self, shape: Any, points: Floats) -> Floats:
        """Each point's distance from the shape. It may have a sign, and be right only near it."""

    def draw(self, shape: Any) -> Floats:
        """The (x, y) corners of a line that shows the shape in pictures."""
        return np.empty((0, 2))

    def solve(self, cloud: Cloud, weights: Floats, spread: Spread) -> Floats:
        points, shapes = self._own_units(cloud.points.T), np.full(len(weights), None)
        for group, row in enumerate(weights):
            if len(members := row.nonzero()[0]) >= self.least_points:
                try:
                    shapes[group] = self.estimate(points[members], row[members])
                except np.linalg.LinAlgError:  # A degenerate sample is no error.
                    continue
        return shapes

    def squared_distances(self, shapes: Floats, cloud: Cloud) -> Floats:
        points = self._own_units(cloud.points.T)
        return self._measured(shapes, np.broadcast_to(points, (len(shapes), *points.shape)))

    def window_axes(self) -> int:
        return self.dimensions()

    def extents(self, shapes: Floats, spread: Spread, sigmas: Floats) -> tuple[Floats, Floats]:
        """The size of the shape within its window is the share of the probes near it, scaled."""
        volume_bits, rows = super().extents(shapes, spread, np.nan_to_num(sigmas, nan=1))
        axes = np.nan_to_num(rows).reshape(len(rows), self.dimensions(), -1)[..., :-1]
        variances = 1 / np.square(axes).sum(axis=2)
        probes = _probes(self.dimensions(), self.fall)
        points = spread.means[:, None] + probes @ (axes * variances[..., None])
        bands = np.maximum(sigmas**2, BAND**2 * variances.min(axis=1))
        near = np.exp(self._measured(shapes, self._own_units(points)) / (-2 * bands[:, None]))
        densities = near.mean(axis=1) / (2 * np.pi * bands) ** (self.codimension / 2)
        return volume_bits + np.log2(densities), rows

    def explain(self, model: Model) -> dict[str, Any]:
        return model.shape if isinstance(model.shape, dict) else {"shape": model.shape}

    def outline(self, model: Model) -> Floats:
        return np.asarray(self.draw(model.shape))

    def rows_of(self, models: Sequence[Model]) -> Floats:
        return np.array([model.row for model in models])

    def _squares(self, models: Sequence[Model], rows: Floats, cloud: Cloud) -> Floats:
        shapes = np.fromiter((model.shape for model in models), object, len(models))
        return self.squared_distances(shapes, cloud)

    def _models(self, columns: list[Floats], shapes: Floats) -> tuple[Sequence[Model], Floats]:
        rows = np.column_stack(columns)
        return list(map(Fitted, rows, shapes, strict=True)), rows

    def _own_units(self, points: Floats) -> Floats:
        return np.asarray(points * self.scene.size + self.scene.centre)

    def _measured(self, shapes: Floats, points: Floats) -> Floats:
        """Squared distances in the scene's units, from points for each shape. NaN is far away."""
        distances = np.full(points.shape[:2], np.inf)
        with np.errstate(all="ignore"):
            for row, shape, own in zip(distances, shapes, points, strict=True):
                if shape is not None:
                    if np.shape(found := self.distances(shape, own)) != row.shape:
                        raise SegpipeError(
                            f"data term '{self.name}': distances() must return one number for "
                            f"each of the {len(row)} points, but gave shape {np.shape(found)}"
                        )
                    row[:] = found
            return np.asarray(np.fmin(np.square(distances / self.scene.size), 1e12))


@cache
def _probes(dimensions: int, fall: float) -> Floats:
    """Places in a window, in deviations, that are spread as evenly as its density allows."""
    steps = np.sqrt([2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37][:dimensions])  # Kronecker's set.
    tail = 1 / (fall * np.log(2))
    even = (np.outer(np.arange(PROBES * dimensions) + 0.5, steps) % 1 * 2 - 1) * (PLATEAU + tail)
    beyond = (abs(even) - PLATEAU).clip(0)
    return np.asarray(even - np.sign(even) * (beyond + tail * np.log1p(-beyond / tail)))
