import math
from typing import Any, Self

import cv2
import numpy as np
from pydantic import PositiveFloat, model_validator

from segpipe import SegpipeError, Sites
from segpipe.arrays import Array, Floats, Ints
from segpipe.contracts.data_term import Model
from segpipe.contracts.tangent_term import TangentTerm
from segpipe.filters import blur, derivatives
from segpipe.jit import float32, kernel
from segpipe_plugins.data_terms.tangents.views import FIT_LIMITS, fit_planes, search_range, semi_global

K = dict(colour=0.1, cmax=20.0, gmax=3.0, vy=0.5, out=0.5, blur=0.0, small=6, large=90, hp=0.5)
IMPOSSIBLE = 50.0  # Bits for a disparity outside the range.
STEEPEST = 0.9  # At a slope of 1 along a row, the right view would see a surface edge on.


class Disparity(TangentTerm):
    """A pixel of the left view matches the right view's at its plane's disparity, further left.

    The cost is the difference in colour and in gradient, each truncated. A sample is (row, column),
    and a model is (down, across, constant): the disparity is down x row + across x column + constant.
    """

    name = "disparity"

    min_disparity: float | None = None
    """By default, 0 if the other end is given, or else estimated."""
    max_disparity: float | None = None
    """In pixels. By default it is estimated."""
    slanted: bool = True
    """If false, planes face the camera, at whole disparities."""
    weight: PositiveFloat = 1.0
    """Multiplies the cost."""

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        if self.max_disparity is not None and self.max_disparity <= (self.min_disparity or 0):
            raise ValueError("max_disparity must be above min_disparity, which is 0 by default")
        return self

    def samples(self, sites: Sites) -> Floats:
        return sites.positions

    def prepare(self, sites: Sites, rng: np.random.Generator) -> Self:
        if sites.image is None or sites.second is None:
            raise SegpipeError("data term 'disparity' needs two views; use it with `task: stereo`")
        left, right, width = sites.image, sites.second, sites.image.shape[1]
        low, high = search_range(left, right) if self.max_disparity is None else (0, self.max_disparity)
        low = low if self.min_disparity is None else self.min_disparity
        low, high = max(low, -width), min(max(high, low + 1), width)
        guesses = semi_global(left, right, math.floor(low), math.ceil(high))
        views = _features(left), _features(_exposed_like(right, left, guesses))
        return self.knowing(range=(float(low), float(high)), guesses=guesses, views=views)

    def fit(self, samples: Floats, weights: Floats) -> Model | None:
        """The plane through these pixels' semi-global matches."""
        rows, columns = samples.astype(np.intp).T
        values = self.state["guesses"][rows, columns]
        known = np.flatnonzero(np.isfinite(values) & (weights > 0))
        if not len(known):
            return None
        roots, middle = np.sqrt(weights[known]), np.average(samples[known], 0, weights[known])
        design = np.column_stack([(samples[known] - middle) * self.slanted, np.ones(len(known))])
        *slopes, value = np.linalg.lstsq(design * roots[:, None], values[known] * roots)[0]
        return np.array([*slopes, value - middle @ slopes])

    def costs(self, model: Model, samples: Floats) -> Floats:
        rows, columns = samples.astype(np.intp).T
        planes = np.tile(np.float32(model), (self.state["guesses"].size, 1))
        return np.asarray(self.own_costs(planes).reshape(self.state["guesses"].shape)[rows, columns])

    def own_costs(self, tangents: Floats) -> Floats:
        costs = np.empty(self.state["guesses"].shape, np.float32)
        _match(*self.state["views"], tangents, *self.state["range"], K["cmax"] * K["colour"], K["gmax"], K["out"], costs)
        return costs.ravel() * np.float32(self.weight)

    def first_tangents(self, rng: np.random.Generator) -> Floats:
        guesses = self.state["guesses"]
        usual = np.nanmedian(guesses) if np.isfinite(guesses).any() else self.state["range"][0]
        cells, centres = _cells(guesses.shape, 12, rng)
        planes = fit_planes(guesses, cells, np.tile([0, 0, usual], (len(centres), 1)), FIT_LIMITS)
        return self._allowed(planes, centres).take(cells.ravel(), axis=0)

    def suggest(self, tangents: Floats, progress: float, rng: np.random.Generator) -> Floats:
        """In each cell, a nearby pixel's plane: as it is, refitted, or shaken."""
        guesses, kind = self.state["guesses"], rng.random()
        size = K["small"] * (K["large"] / K["small"]) ** rng.random()
        cells, centres = _cells(guesses.shape, size, rng)
        reach = size * (1.0 if kind < 0.4 else 0.5)
        donors = (centres + rng.uniform(-reach, reach, centres.shape)).clip(0, np.subtract(guesses.shape, 1))
        rows, columns = donors.astype(np.intp).T
        planes = tangents[rows * guesses.shape[1] + columns]
        if 0.4 <= kind < 0.4 + 0.4 * (1 - progress) ** 2:
            seen = guesses[rows, columns]
            planes = np.where(np.isnan(seen)[:, None], planes, np.outer(seen, (0, 0, 1)))
            planes = fit_planes(guesses, cells, planes, (1 + size / 6, 1.5, 0.75) if self.slanted else ())
        elif kind > 0.85 and self.slanted:
            planes = fit_planes(heights(tangents, guesses.shape), cells, planes, (1.5, 0.75))
        elif kind >= 0.4:
            shake = (0.1 * 20 ** (rng.random() * (1 - progress / 2)) if self.slanted else 1.5) * rng.normal(size=planes.shape)
            shake[:, :2] *= 2 / size
            shake[:, 2] -= (shake[:, :2] * centres).sum(axis=1)
            planes = planes + shake
        return self._allowed(planes, centres).take(cells.ravel(), axis=0)

    def _allowed(self, planes: Floats, centres: Floats) -> Floats:
        values = (planes[:, :2] * centres).sum(axis=1) + planes[:, 2]
        if not self.slanted:
            return np.outer(np.rint(values), (0, 0, 1)).astype(np.float32)
        steep = planes[:, 1] > STEEPEST
        planes[steep] = np.outer(values[steep], (0, 0, 1))
        return planes.astype(np.float32)


def heights(planes: Floats, shape: tuple[int, ...]) -> Floats:
    """Each pixel's disparity under its own plane."""
    (down, across, constant), (rows, columns) = planes.T.reshape(3, *shape), np.indices(shape, np.float32, True)
    return np.asarray(down * rows + across * columns + constant)


def _cells(shape: tuple[int, ...], size: float, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Each pixel's square in a grid at a random offset, and their centres."""
    offsets = rng.uniform(0, size, 2)
    rows, columns = (((np.arange(n) + o) // size).astype(np.int32) for n, o in zip(shape, offsets, strict=True))
    places = np.indices((rows[-1] + 1, columns[-1] + 1)).reshape(2, -1).T
    return rows[:, None] * (columns[-1] + 1) + columns, (places + 0.5) * size - offsets


def _exposed_like(right: Floats, left: Floats, guesses: Floats) -> Floats:
    """With each channel's mean and spread over the matches made the left view's."""
    rows, columns = np.isfinite(guesses).nonzero()
    if len(rows) < 100:
        return right
    own, other = right[rows, np.rint(columns - guesses[rows, columns]).astype(int)], left[rows, columns]
    gain = (other.std(axis=0, dtype=float) + 1) / (own.std(axis=0, dtype=float) + 1)
    return np.asarray((right - own.mean(axis=0, dtype=float)) * gain + other.mean(axis=0, dtype=float), np.float32)


def _features(view: Floats) -> Array:
    """Three colours and two gradients, each in bits; the last column is there twice."""
    colours = np.broadcast_to(view, (*view.shape[:2], 3))
    grey = colours.mean(axis=2, keepdims=True)
    down, across = derivatives(blur(grey, K["blur"]) if K["blur"] else grey)
    colours = colours - K["hp"] * blur(np.ascontiguousarray(colours), 6)
    features = np.dstack([colours * K["colour"], across, down * K["vy"]]).astype(np.float32)
    return np.pad(features, [(0, 0), (0, 1), (0, 0)], "edge")


@kernel
def _match(
    left: Floats, right: Floats, planes: Floats, low: float, high: float, cmax: float, gmax: float, out: float, costs: Floats
) -> None:
    height, width = costs.shape
    for y in range(height):
        for x in range(width):
            plane = planes[y * width + x]
            disparity = plane[0] * y + plane[1] * x + plane[2]
            place = min(max(x - disparity, 0), width - 1)
            column = np.uint32(place)
            share = float32(place - column)
            own, a, b = left[y, x], right[y, column], right[y, column + 1]
            colour = gradient = float32(0)
            for channel in range(5):
                difference = abs(own[channel] - a[channel] - share * (b[channel] - a[channel]))
                colour += difference * (channel < 3)
                gradient += difference * (channel >= 3)
            cost = min(colour, cmax) + min(gradient, gmax)
            cost = cost if place == x - disparity else out * (cmax + gmax)
            costs[y, x] = cost + IMPOSSIBLE * (not low - 0.5 <= disparity <= high + 0.5)
