import math
from typing import Self

import numpy as np
from pydantic import PositiveFloat, model_validator

from segpipe import Model, SegpipeError, Sites, TangentTerm
from segpipe.arrays import Floats, Ints
from segpipe.imaging import blur, enlarge
from segpipe_plugins.data_terms.tangents.matching import Matching, check_room
from segpipe_plugins.data_terms.tangents.views import (
    FIT_LIMITS,
    fit_planes,
    search_range,
    semi_global,
)

CELLS = 6, 130  # The least and the most side of a move's cells.
COPIED, FROM_GUESSES, REFITTED = 0.4, 0.3, 0.25  # Shares of the moves; see `suggest`.
CLOSE_LIMITS = 1.5, 0.75  # A plane is refitted to the disparities within these in turn.
TRIES = 16
EXPOSURE_SIGMA = 8.0
STEEPEST = 0.9  # At a slope of 1 along a row, the right view would see a surface edge on.


class Disparity(TangentTerm):
    """A pixel of the left view matches the right view's at its plane's disparity, further left.

    The cost is the mismatch in colour and gradient, over a window on the plane. A sample is (row,
    column), and a model (a, b, c) has the disparity a row + b column + c.
    """

    name = "disparity"

    min_disparity: float | None = None
    """The least disparity, in pixels. It is 0 if only the other end is given, or else estimated."""
    max_disparity: float | None = None
    """The largest disparity in pixels, which is estimated by default. Raise it for near objects."""
    slanted: bool = True
    """Whether planes may slant. If false, they face the camera, at whole disparities."""
    weight: PositiveFloat = 4.0
    """The bits for a complete mismatch. More follows the matches more closely, and smooths less."""

    _guesses: Floats  # The semi-global matches.
    _matching: Matching
    _pixels: Ints

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        if self.max_disparity is not None and self.max_disparity <= (self.min_disparity or 0):
            raise ValueError("max_disparity must be above min_disparity (0 unless given)")
        return self

    def samples(self, sites: Sites) -> Floats:
        return sites.positions

    def range_for(self, left: Floats, right: Floats) -> tuple[float, float]:
        """The disparities to search, as given or else estimated."""
        if self.max_disparity is None:
            low, high = search_range(left, right)
        else:
            low, high = 0, self.max_disparity
        low = low if self.min_disparity is None else self.min_disparity
        width = left.shape[1]
        if low >= width or high <= -width:
            raise SegpipeError(f"disparities from {low:g} to {high:g} leave a view {width} wide")
        span = float(max(low, -width)), float(min(max(high, low + 1), width))
        check_room(left.shape, *span)
        return span

    def within(self, low: float, high: float) -> Self:
        return self.model_copy(update={"min_disparity": low, "max_disparity": high})

    def prepare(self, sites: Sites, rng: np.random.Generator) -> Self:
        if sites.image is None or "right" not in sites.layers:
            raise SegpipeError("data term 'disparity' needs two views; use it with `task: stereo`")
        left, right = sites.image, sites.layers["right"]
        low, high = self.range_for(left, right)
        guesses = semi_global(left, right, math.floor(low), math.ceil(high))
        seen = semi_global(right[:, ::-1], left[:, ::-1], math.floor(low), math.ceil(high))[:, ::-1]
        term = self.within(low, high)
        term._guesses, term._pixels = guesses, sites.positions.astype(np.int32, order="C")
        exposed = _exposed_like(right, left, seen)
        term._matching = Matching.of(left, exposed, guesses, seen.copy(), low, high)
        return term

    def fit(self, samples: Floats, weights: Floats) -> Model | None:
        """The plane through these pixels' semi-global matches."""
        rows, columns = samples.astype(np.intp).T
        values = self._guesses[rows, columns]
        known = np.flatnonzero(np.isfinite(values) & (weights > 0))
        if not len(known):
            return None
        roots = np.sqrt(weights[known])
        middle = np.average(samples[known], 0, weights[known])
        design = np.column_stack([(samples[known] - middle) * self.slanted, np.ones(len(known))])
        *slopes, value = np.linalg.lstsq(design * roots[:, None], values[known] * roots)[0]
        return np.array([*slopes, value - middle @ slopes])

    def costs(self, model: Model, samples: Floats) -> Floats:
        planes = np.tile(np.asarray(model, np.float32), (len(samples), 1))
        return self._bits(samples.astype(np.int32, order="C"), planes)

    def own_costs(self, tangents: Floats) -> Floats:
        return self._bits(self._pixels, tangents)

    def first_tangents(self, rng: np.random.Generator) -> Floats:
        guesses = self._guesses
        usual = np.nanmedian(guesses) if np.isfinite(guesses).any() else self.min_disparity or 0
        cells, centres = _cells(guesses.shape, 12, rng)
        planes = fit_planes(guesses, cells, np.tile([0, 0, usual], (len(centres), 1)), FIT_LIMITS)
        return self._allowed(planes, centres).take(cells.ravel(), axis=0)

    def enlarged(self, planes: Floats) -> Floats:
        """Tangents from the (height, width, 3) planes of a smaller copy of the views."""
        shape = self._guesses.shape
        down, across = factors = np.divide(shape, planes.shape[:2])
        at_origin = planes[..., 2] + planes[..., :2] @ (0.5 / factors - 0.5)
        scaled = np.dstack([planes[..., 0] * across / down, planes[..., 1], at_origin * across])
        return self._allowed(enlarge(scaled, shape).reshape(-1, 3), self._pixels)

    def suggest(self, tangents: Floats, progress: float, rng: np.random.Generator) -> Floats:
        """In each cell, a nearby pixel's plane: as it is; refitted to the rough disparities, ever
        less often; refitted to the present ones; or improved by trial.
        """
        guesses, kind = self._guesses, rng.random()
        size = CELLS[0] * (CELLS[1] / CELLS[0]) ** rng.random()
        cells, centres = _cells(guesses.shape, size, rng)
        radius = size if kind < COPIED else size / 2
        rows, columns = self._pixels_at(centres + rng.uniform(-radius, radius, centres.shape)).T
        planes = tangents[rows * guesses.shape[1] + columns]
        if COPIED <= kind < COPIED + FROM_GUESSES * (1 - progress) ** 2:
            seen = guesses[rows, columns]
            planes = np.where(np.isnan(seen)[:, None], planes, np.outer(seen, (0, 0, 1)))
            limits = (1 + size / 6, *CLOSE_LIMITS) if self.slanted else ()
            planes = fit_planes(guesses, cells, planes, limits)
        elif COPIED <= kind < COPIED + REFITTED and self.slanted:
            planes = fit_planes(heights(tangents, guesses.shape), cells, planes, CLOSE_LIMITS)
        elif kind >= COPIED:
            planes = self._climbed(planes, centres, size, rng)
        return self._allowed(planes, centres).take(cells.ravel(), axis=0)

    def _pixels_at(self, places: Floats) -> Ints:
        last = np.subtract(self._guesses.shape, 1)
        return np.asarray(places.clip(0, last), np.int32)

    def _bits(self, pixels: Ints, planes: Floats) -> Floats:
        return np.asarray(self._matching.costs(pixels, planes) * np.float32(self.weight))

    def _climbed(
        self, planes: Floats, centres: Floats, size: float, rng: np.random.Generator
    ) -> Floats:
        """Ever smaller random changes, each kept if a few of the cell's pixels match better."""
        count = int(np.clip(size**2 / 24, 2, 200))
        probes = centres[:, None] + rng.uniform(-size / 2, size / 2, (len(centres), count, 2))
        pixels = self._pixels_at(probes.reshape(-1, 2))
        planes, least = planes.copy(), np.full(len(planes), np.inf)
        for radius in 0, *np.geomspace(2 + size / 6, 0.1, TRIES):
            shake = radius * rng.normal(size=planes.shape) * (2 / size, 0.7 / size, 0.5)
            hinges = centres + rng.uniform(-size / 2, size / 2, centres.shape)
            shake[:, 2] -= (shake[:, :2] * hinges).sum(axis=1)
            tried = self._allowed(planes + shake, centres)
            costs = self._bits(pixels, tried.repeat(count, axis=0)).reshape(-1, count).sum(axis=1)
            planes[costs < least] = tried[costs < least]
            least = np.minimum(costs, least)
        return planes

    def _allowed(self, planes: Floats, centres: Floats | Ints) -> Floats:
        values = (planes[:, :2] * centres).sum(axis=1) + planes[:, 2]
        if not self.slanted:
            return np.outer(np.rint(values), (0, 0, 1)).astype(np.float32)
        steep = planes[:, 1] > STEEPEST
        planes[steep] = np.outer(values[steep], (0, 0, 1))
        return planes.astype(np.float32)


def heights(planes: Floats, shape: tuple[int, ...]) -> Floats:
    """Each pixel's disparity under its own plane."""
    down, across, constant = np.moveaxis(planes.reshape(*shape, 3), 2, 0)
    rows, columns = np.indices(shape, np.float32, True)
    return np.asarray(down * rows + across * columns + constant)


def _cells(shape: tuple[int, ...], size: float, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Each pixel's square in a grid at a random offset, and their centres."""
    offsets = rng.uniform(0, size, 2)
    rows, columns = (
        ((np.arange(n) + o) // size).astype(np.int32) for n, o in zip(shape, offsets, strict=True)
    )
    places = np.indices((rows[-1] + 1, columns[-1] + 1)).reshape(2, -1).T
    return rows[:, None] * (columns[-1] + 1) + columns, (places + 0.5) * size - offsets


def _exposed_like(right: Floats, left: Floats, seen: Floats) -> Floats:
    """With the left view's contrast, and around each pixel, the brightness of what that matches."""
    rows, columns = np.isfinite(seen).nonzero()
    if len(rows) < 100:
        return right
    landings = np.rint(columns + seen[rows, columns]).astype(int).clip(0, seen.shape[1] - 1)
    own, other = right[rows, columns], left[rows, landings]
    gain = (other.std(axis=0, dtype=float) + 1) / (own.std(axis=0, dtype=float) + 1)
    differences = other - own * gain
    usual = np.median(differences, axis=0)
    sums = np.zeros((*seen.shape, left.shape[2] + 1), np.float32)
    shares = 1 / (1 + np.square((differences - usual) / 6).mean(axis=1, keepdims=True))
    sums[rows, columns] = np.hstack([(differences - usual) * shares, shares])
    sums = blur(sums, EXPOSURE_SIGMA)
    return np.asarray(right * gain + usual + sums[..., :-1] / (sums[..., -1:] + 0.05), np.float32)
