import math
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from segpipe import Energy, groups, parallel
from segpipe.arrays import Array, Floats, Ints
from segpipe.coding.arithmetic import Coder, code_signed
from segpipe.coding.container import damaged
from segpipe.coding.distortion import black, squared_error
from segpipe.coding.tiles import Tile, tiles
from segpipe_plugins.codecs.method import (
    Coded,
    Draft,
    Meter,
    Streams,
    code_bounded,
    code_edition,
    finish,
    readers,
)
from segpipe_plugins.codecs.pixels.repeats import MOST_LABELS, by_appearance, code_repeats
from segpipe_plugins.codecs.planes.search import energy_of, regions

FRACTION = 16  # Planes are worked out with so many bits below the point.
STEP_UNIT = 16
MOST_STEP = 1 << 24
COARSENESS = 6.0  # lambda x step^2
SLOPE_ROUNDING = 0.35
DEAREST = 100.0  # No higher lambda makes a difference.
LARGEST = 1 << 40  # Of a coefficient.
_SQUARES = np.arange(1, 1026) ** 2


class Layout(NamedTuple):
    """A label map, and what follows from it about each region."""

    labels: Ints
    centres: Ints  # (regions, 2)
    reaches: Ints  # (regions, 3): how far its value and its two slopes move its pixels, in all.

    @classmethod
    def of(cls, labels: Ints, count: int) -> "Layout":
        flat = labels.ravel()
        places = np.indices(labels.shape).reshape(2, -1)
        areas = np.bincount(flat, minlength=count).clip(1)
        sums = np.zeros((4, count), np.int64)
        for axis, place in enumerate(places):
            np.add.at(sums[axis], flat, place)
            np.add.at(sums[2 + axis], flat, place * place)
        variances = (sums[2:] - sums[:2] ** 2 // areas) // areas
        root = _root(areas)
        reaches = np.column_stack([root, *(root * _root(variances + 1))])
        return cls(labels, (sums[:2] // areas).T, reaches)

    def steps(self, step: int) -> Ints:
        """A change of one step adds about the same error, whichever region and coefficient."""
        least = 1 << FRACTION - 2, 1, 1
        return np.maximum((step << FRACTION) // STEP_UNIT // self.reaches, least)

    def draw(self, levels: Ints, step: int, colours: Array) -> None:
        """From (regions, channels, 3) coefficients, in steps."""
        rows, columns = np.ogrid[: len(colours), : colours.shape[1]]
        planes, half = levels * self.steps(step)[:, None], 1 << FRACTION - 1
        for channel, (value, down, across) in enumerate(planes.transpose(1, 2, 0)):
            origin = value - down * self.centres[:, 0] - across * self.centres[:, 1] + half
            plane = origin[self.labels] + down[self.labels] * rows + across[self.labels] * columns
            colours[..., channel] = (plane >> FRACTION).clip(0, np.iinfo(colours.dtype).max)


class Encoder:
    def __init__(self, colours: Array, unit: float) -> None:
        self.unit, self.black = unit, black(colours)
        self.colours, self.spans = colours, tiles(colours.shape)

    def _energy(self, span: Tile) -> Energy:
        return energy_of((self.colours[span] - self.black) / np.float32(self.unit))

    @cached_property
    def _first_energy(self) -> Energy:
        """Only one is kept between drafts, as each takes some 200 bytes a pixel."""
        return self._energy(self.spans[0])

    def __call__(self, price: float) -> Draft:
        def fit(span: Tile) -> tuple[Layout, Floats]:
            energy = self._first_energy if span == self.spans[0] else self._energy(span)
            labels = by_appearance(regions(energy, min(price, DEAREST)))
            planes = np.array(energy.fit(groups.by_label(labels))) * self.unit
            planes[..., 0] += self.black
            return Layout.of(labels.reshape(self.colours[span].shape[:2]), len(planes)), planes

        return self._quantised(parallel.each(fit, self.spans), price)

    def _quantised(self, fits: list[tuple[Layout, Floats]], price: float) -> Draft:
        decoded = np.empty_like(self.colours)
        chosen = []
        step = min(
            round(STEP_UNIT * self.unit * math.sqrt(COARSENESS / min(price, DEAREST))), MOST_STEP
        )
        for span, (layout, planes) in zip(self.spans, fits, strict=True):
            chosen.append((layout, _levels(planes, layout, step)))
            layout.draw(chosen[-1][1], step, decoded[span])

        def write(tile: tuple[Layout, Ints]) -> Meter:
            meter = Meter.writing(tile[0].labels.size + tile[1].size)
            _code_tile(meter, step, tile[0].labels, tile[1])
            return meter

        def labels() -> Ints:
            whole = np.empty(self.colours.shape[:2], np.int32)
            for span, (layout, _) in zip(self.spans, chosen, strict=True):
                whole[span] = layout.labels
            return whole

        def code() -> Coded:
            return finish(parallel.each(write, chosen), labels)

        error = squared_error(self.colours, decoded) / self.unit**2
        return Draft("planes", error, code, partial(self._quantised, fits))


def decode(streams: Streams, colours: Array) -> None:
    def read(job: tuple[Tile, Meter]) -> None:
        target = colours[job[0]]
        labels = np.zeros(target.shape[:2], np.int32)
        levels = np.zeros((1, target.shape[2], 3), int)
        layout, levels, step = _code_tile(job[1], 0, labels, levels)
        layout.draw(levels, step, target)

    spans = tiles(colours.shape)
    parallel.each(read, zip(spans, readers(streams, len(spans)), strict=True))


def _code_tile(meter: Meter, step: int, labels: Ints, levels: Ints) -> tuple[Layout, Ints, int]:
    code_edition(coder := meter.coder)
    limits = MOST_STEP, min(MOST_LABELS, labels.size) - 1
    step, last = code_bounded(coder, (step, len(levels) - 1), limits, "header").tolist()
    code_repeats(coder, labels[None], last + 1, labels=True)
    meter.book("labels")
    layout = Layout.of(labels, last + 1)
    levels = np.resize(levels, (last + 1, *levels.shape[1:]))
    steps = layout.steps(step)
    for channel in range(levels.shape[1]):
        levels[:, channel, 0] = _code_values(coder, labels, steps[:, 0], levels[:, channel, 0])
    levels[..., 1:] = code_signed(coder, levels[..., 1:]).reshape(last + 1, -1, 2)
    if (abs(levels) > LARGEST // steps[:, None]).any():
        raise damaged("a plane is out of range")
    meter.book("models")
    return layout, levels, step


def _code_values(coder: Coder, labels: Ints, steps: Ints, levels: Ints) -> Ints:
    """Each from the value of the region above its first pixel, or else of the one before it."""
    flat = labels.ravel()
    width = labels.shape[1]
    regions = np.arange(len(levels))
    firsts = np.maximum.accumulate(flat).searchsorted(regions).clip(max=flat.size - 1)
    parents = flat[np.where(firsts >= width, firsts - width, (firsts - 1).clip(0))]
    expected = levels[parents] * steps[parents] // steps * (parents < regions)
    coded, sizes = code_signed(coder, levels - expected).tolist(), steps.tolist()
    for region, parent in enumerate(parents.tolist()):
        coded[region] += coded[parent] * sizes[parent] // sizes[region] * (parent < region)
        if abs(coded[region]) > LARGEST:
            raise damaged("a plane is out of range")
    return np.array(coded)


def _levels(planes: Floats, layout: Layout, step: int) -> Ints:
    """The slopes round towards zero, which is cheap, and turn about the region's centre."""
    steps = layout.steps(step)[:, None] / 2**FRACTION
    slopes = planes[..., 1:]
    rounded = np.trunc(slopes / steps[..., 1:] + SLOPE_ROUNDING * np.sign(slopes))
    middles = planes[..., 0] + np.einsum("rca,ra->rc", slopes, layout.centres + 0.5)
    values = middles - (rounded * steps[..., 1:]).sum(axis=2) / 2
    return np.dstack([np.rint(values / steps[..., 0]), rounded]).astype(np.int64)


def _root(values: Ints) -> Ints:
    """The square root, rounded down, up to 1025."""
    return _SQUARES.searchsorted(values, "right")
