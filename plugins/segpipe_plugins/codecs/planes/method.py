import math
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from segpipe import Energy, groups, parallel
from segpipe.arrays import Array, Floats, Ints
from segpipe.coding import Coder, Tile, black, code_signed, damaged, squared_error, tile_slices
from segpipe_plugins.codecs.method import Bitstream, Coded, Draft, Method, Streams, read_tiles
from segpipe_plugins.codecs.pixels.repeats import MOST_LABELS, by_appearance, code_repeats
from segpipe_plugins.codecs.planes.search import energy_of, regions
from segpipe_plugins.codecs.predictors.method import NEAR_LOSSLESS
from segpipe_plugins.codecs.survey import MOSTLY_FLAT, Survey

FRACTION = 16  # Planes are worked out with so many bits below the point.
STEP_UNIT = 16
MOST_STEP = 1 << 24
COARSENESS = 6.0  # The step is chosen so that lambda x step^2 equals this.
SLOPE_ROUNDING = 0.35
MOST_LAMBDA = 100.0  # No higher lambda makes a difference.
LARGEST = 1 << 40  # No coefficient may exceed this, so that drawing cannot overflow.
MOSTLY_SMOOTH = 0.8  # A photograph's smoothness seldom norms this.
_SQUARES = np.arange(1, 1026) ** 2


class Layout(NamedTuple):
    """A label map, and what follows from it about each region."""

    labels: Ints
    centres: Ints  # (regions, 2)
    norms: Ints  # (regions, 3): how far its value and its two slopes move its pixels, in all.

    @classmethod
    def of(cls, labels: Ints, count: int) -> Layout:
        flat = labels.ravel()
        places = np.indices(labels.shape).reshape(2, -1)
        areas = np.bincount(flat, minlength=count).clip(1)
        sums = np.zeros((4, count), np.int64)
        for axis, place in enumerate(places):
            np.add.at(sums[axis], flat, place)
            np.add.at(sums[2 + axis], flat, place * place)
        variances = (sums[2:] - sums[:2] ** 2 // areas) // areas
        root = _root(areas)
        norms = np.column_stack([root, *(root * _root(variances + 1))])
        return cls(labels, (sums[:2] // areas).T, norms)

    def steps(self, step: int) -> Ints:
        """A change of one step adds about the same error, whichever region and coefficient."""
        least = 1 << FRACTION - 2, 1, 1
        return np.maximum((step << FRACTION) // STEP_UNIT // self.norms, least)

    def draw(self, levels: Ints, step: int, colours: Array) -> None:
        """Fill the colours from (regions, channels, 3) coefficients, which are in steps."""
        rows, columns = np.ogrid[: len(colours), : colours.shape[1]]
        planes, half = levels * self.steps(step)[:, None], 1 << FRACTION - 1
        for channel, (value, down, across) in enumerate(planes.transpose(1, 2, 0)):
            origin = value - down * self.centres[:, 0] - across * self.centres[:, 1] + half
            plane = origin[self.labels] + down[self.labels] * rows + across[self.labels] * columns
            colours[..., channel] = (plane >> FRACTION).clip(0, np.iinfo(colours.dtype).max)


class PlanesMethod(Method):
    name = "planes"
    piecewise = True

    @staticmethod
    def suits(image: Survey, lambda_: float) -> bool:
        graphic = image.colours.shape[2] > 1 and image.flatness > MOSTLY_FLAT
        return lambda_ < NEAR_LOSSLESS and image.smoothness > MOSTLY_SMOOTH and not graphic

    @cached_property
    def black(self) -> int:
        return black(self.colours)

    def _energy(self, span: Tile) -> Energy:
        return energy_of((self.colours[span] - self.black) / np.float32(self.unit))

    @cached_property
    def _first_energy(self) -> Energy:
        """Only one is kept between drafts, as each takes some 200 bytes a pixel."""
        return self._energy(self.image.tiles[0])

    def draft(self, lambda_: float) -> Draft:
        def fit(span: Tile) -> tuple[Layout, Floats]:
            energy = self._first_energy if span == self.image.tiles[0] else self._energy(span)
            labels = by_appearance(regions(energy, min(lambda_, MOST_LAMBDA)))
            planes = np.array(energy.fit(groups.by_label(labels))) * self.unit
            planes[..., 0] += self.black
            return Layout.of(labels.reshape(self.colours[span].shape[:2]), len(planes)), planes

        return self._quantised(parallel.each(fit, self.image.tiles), lambda_)

    def _quantised(self, fits: list[tuple[Layout, Floats]], lambda_: float) -> Draft:
        decoded, labels = np.empty_like(self.colours), np.empty(self.colours.shape[:2], np.uint16)
        size = math.sqrt(COARSENESS / min(lambda_, MOST_LAMBDA))
        step = min(round(STEP_UNIT * self.unit * size), MOST_STEP)
        chosen = [(layout, _levels(planes, layout, step)) for layout, planes in fits]
        for tile, (layout, levels) in zip(self.image.tiles, chosen, strict=True):
            layout.draw(levels, step, decoded[tile])
            labels[tile] = layout.labels

        def write(tile: tuple[Layout, Ints]) -> Bitstream:
            layout, levels = tile
            stream = Bitstream.writer(layout.labels.size + levels.size)
            _code_tile(stream, step, layout.labels, levels, None)
            return stream

        def code() -> Coded:
            return Coded.of(parallel.each(write, chosen), lambda: labels)

        error = squared_error(self.colours, decoded) / self.unit**2
        return Draft(type(self), error, code, partial(self._quantised, fits))

    @staticmethod
    def decode(streams: Streams, colours: Array) -> None:
        def read(stream: Bitstream, tile: Tile) -> None:
            labels = np.zeros(colours[tile].shape[:2], np.int32)
            levels = np.zeros((1, colours.shape[2], 3), int)
            _code_tile(stream, 0, labels, levels, colours[tile])

        read_tiles(streams, tile_slices(colours.shape), read)


def _code_tile(stream: Bitstream, step: int, labels: Ints, levels: Ints, out: Array | None) -> None:
    """Write a tile, or read one and draw it into `out`."""
    coder = stream.coder
    stream.code_edition()
    limits = MOST_STEP, min(MOST_LABELS, labels.size) - 1
    step, last = stream.code_bounded((step, len(levels) - 1), limits, "header").tolist()
    code_repeats(coder, labels[None], last + 1, labels=True)
    stream.charge("labels")
    layout = Layout.of(labels, last + 1)
    levels = np.resize(levels, (last + 1, *levels.shape[1:]))
    steps = layout.steps(step)
    for channel in range(levels.shape[1]):
        levels[:, channel, 0] = _code_values(coder, labels, steps[:, 0], levels[:, channel, 0])
    levels[..., 1:] = code_signed(coder, levels[..., 1:]).reshape(last + 1, -1, 2)
    if (abs(levels) > LARGEST // steps[:, None]).any():
        raise damaged("a plane is out of range")
    stream.charge("models")
    if out is not None:
        layout.draw(levels, step, out)


def _code_values(coder: Coder, labels: Ints, steps: Ints, levels: Ints) -> Ints:
    """Predict each region's value from the region above its first pixel, or else before it."""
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
