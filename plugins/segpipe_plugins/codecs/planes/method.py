import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from segpipe import Energy, groups, parallel
from segpipe.arrays import Array, Floats, Ints
from segpipe.coding.arithmetic import Coder, code_signed
from segpipe.coding.container import damaged
from segpipe.coding.tiles import Tile, tiles
from segpipe.report.curves import squared_error
from segpipe_plugins.codecs.method import (
    Coded,
    Draft,
    Meter,
    Streams,
    code_bounded,
    code_edition,
    finish,
    level_size,
    readers,
)
from segpipe_plugins.codecs.pixels.repeats import code_repeats
from segpipe_plugins.codecs.planes.search import energy_of, regions

MOST_REGIONS = 1 << 16
FRACTION = 16  # Planes are worked out with so many bits below the point.
STEP_UNIT = 16
MOST_STEP = 1 << 24
LARGEST = 1 << 40  # Of a coefficient.
_SQUARES = np.arange(1, 1026) ** 2


class Layout(NamedTuple):
    """A label map, and what follows from it about each region."""

    labels: Ints
    centres: Ints  # (regions, 2)
    steps: Ints  # (regions, 3): of its value at the centre and its two slopes.

    @classmethod
    def of(cls, labels: Ints, count: int, step: int) -> "Layout":
        """A change of one step adds about the same error, whichever region and coefficient."""
        flat, places = labels.ravel(), np.indices(labels.shape).reshape(2, -1)
        areas = np.bincount(flat, minlength=count).clip(1)
        sums = np.zeros((4, count), np.int64)
        for axis, place in enumerate(places):
            np.add.at(sums[axis], flat, place)
            np.add.at(sums[2 + axis], flat, place * place)
        centres, spreads = sums[:2] // areas, (sums[2:] - sums[:2] ** 2 // areas) * 16 // areas
        root = _root(areas)
        sizes = np.column_stack([4 * root, *(root * _root(spreads // 16 + 1) * 4)])
        steps = (4 * step << FRACTION) // STEP_UNIT // sizes
        steps[:, 0] = steps[:, 0].clip(1 << FRACTION - 2)
        return cls(labels, centres.T, steps.clip(1))

    def draw(self, levels: Ints, colours: Array) -> None:
        """From (regions, channels, 3) coefficients, in steps."""
        rows, columns = np.ogrid[: len(colours), : colours.shape[1]]
        for channel, (value, down, across) in enumerate(
            (levels * self.steps[:, None]).transpose(1, 2, 0)
        ):
            origin = (
                value
                - down * self.centres[:, 0]
                - across * self.centres[:, 1]
                + (1 << FRACTION - 1)
            )
            plane = origin[self.labels] + down[self.labels] * rows + across[self.labels] * columns
            colours[..., channel] = (plane >> FRACTION).clip(0, np.iinfo(colours.dtype).max)


class Encoder:
    def __init__(self, colours: Array) -> None:
        self.colours, self.spans = colours, tiles(colours.shape)

    def _energy(self, span: Tile) -> Energy:
        return energy_of(self.colours[span] / np.float32(level_size(self.colours)))

    @cached_property
    def _first_energy(self) -> Energy:
        """Only one is kept between drafts, as each takes some 200 bytes a pixel."""
        return self._energy(self.spans[0])

    def __call__(self, price: float) -> Draft:
        unit, decoded = level_size(self.colours), np.empty_like(self.colours)
        price = min(price, 100.0)
        step = min(round(STEP_UNIT * unit * math.sqrt(Q[0] / price)), MOST_STEP)

        def choose(span: Tile) -> tuple[Layout, Ints]:
            energy = self._first_energy if span == self.spans[0] else self._energy(span)
            labels = _by_appearance(regions(energy, price))
            planes = np.array(energy.fit(groups.by_label(labels))) * unit
            layout = Layout.of(labels.reshape(decoded[span].shape[:2]), len(planes), step)
            levels = _quantised(planes, layout)
            layout.draw(levels, decoded[span])
            return layout, levels

        chosen = parallel.each(choose, self.spans)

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

        return Draft("planes", squared_error(self.colours, decoded) / unit**2, code)


Q = [9.0, 0.35]


def decode(streams: Streams, colours: Array) -> None:
    def read(job: tuple[Tile, Meter]) -> None:
        target = colours[job[0]]
        labels, levels = (
            np.zeros(target.shape[:2], np.int32),
            np.zeros((1, target.shape[2], 3), int),
        )
        layout, levels = _code_tile(job[1], 0, labels, levels)
        layout.draw(levels, target)

    spans = tiles(colours.shape)
    parallel.each(read, zip(spans, readers(streams, len(spans)), strict=True))


def _code_tile(meter: Meter, step: int, labels: Ints, levels: Ints) -> tuple[Layout, Ints]:
    code_edition(coder := meter.coder)
    limits = MOST_STEP, min(MOST_REGIONS, labels.size) - 1
    step, last = code_bounded(coder, (step, len(levels) - 1), limits, "header").tolist()
    code_repeats(coder, labels[None], last + 1, labels=True)
    meter.book("labels")
    layout, levels = (
        Layout.of(labels, last + 1, step),
        np.resize(levels, (last + 1, *levels.shape[1:])),
    )
    for channel in range(levels.shape[1]):
        levels[:, channel, 0] = _code_values(coder, layout, levels[:, channel, 0])
    levels[..., 1:] = code_signed(coder, levels[..., 1:]).reshape(last + 1, -1, 2)
    if (abs(levels) > LARGEST // layout.steps[:, None]).any():
        raise damaged("a plane is out of range")
    meter.book("models")
    return layout, levels


def _code_values(coder: Coder, layout: Layout, levels: Ints) -> Ints:
    """Each from the value of the region above its first pixel, or else of the one before it."""
    flat, steps = layout.labels.ravel(), layout.steps[:, 0].tolist()
    firsts = (
        np.maximum.accumulate(flat).searchsorted(np.arange(len(levels))).clip(max=flat.size - 1)
    )
    width = layout.labels.shape[1]
    parents = flat[np.where(firsts >= width, firsts - width, (firsts - 1).clip(0))]
    expected = levels[parents] * layout.steps[parents, 0] // steps * (np.arange(len(levels)) > 0)
    coded = code_signed(coder, levels - expected).clip(-LARGEST, LARGEST).tolist()
    for region, parent in enumerate(parents.tolist()):
        if parent < region:
            coded[region] = min(
                max(coded[region] + coded[parent] * steps[parent] // steps[region], -LARGEST),
                LARGEST,
            )
    return np.array(coded)


def _quantised(planes: Floats, layout: Layout) -> Ints:
    """The slopes round towards zero, which is cheap, and turn about the region's centre."""
    planes[..., 0] += np.einsum("rca,ra->rc", planes[..., 1:], layout.centres + 0.5)
    levels = planes * 2**FRACTION / layout.steps[:, None]
    levels[..., 1:] = np.trunc(levels[..., 1:] + Q[1] * np.sign(levels[..., 1:]))
    slopes = levels[..., 1:] * layout.steps[:, None, 1:]
    levels[..., 0] -= slopes.sum(axis=2) / 2 / layout.steps[:, None, 0]
    return np.asarray(np.rint(levels), np.int64)


def _by_appearance(labels: Ints) -> Ints:
    runs = labels[np.flatnonzero(np.diff(labels.astype(np.int32), prepend=-1))]
    used, firsts = np.unique(runs, return_index=True)
    numbers = np.zeros(used[-1] + 1, np.int32)
    numbers[used] = firsts.argsort().argsort()
    return numbers[labels]


def _root(values: Ints) -> Ints:
    """The square root, rounded down, up to 1025."""
    return _SQUARES.searchsorted(values, "right")
