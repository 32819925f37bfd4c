"""From colours to planes in steps, and through their streams back again."""

from typing import NamedTuple

import numpy as np

from segpipe import parallel
from segpipe.arrays import Array, Floats, Ints
from segpipe.coding.arithmetic import Coder
from segpipe.coding.distortion import squared_error
from segpipe.coding.tiles import Tile, tiles
from segpipe.jit import kernel
from segpipe_plugins.codecs.expert import Expert
from segpipe_plugins.codecs.method import (
    Draft,
    Meter,
    Streams,
    code_bounded,
    code_edition,
    finish,
    readers,
)
from segpipe_plugins.codecs.transform.blocks import BIT_WORTH, code_blocks
from segpipe_plugins.codecs.transform.dct import CELL, ROOT, SIZES, UNIT
from segpipe_plugins.codecs.transform.partition import choose_splits, transformed
from segpipe_plugins.codecs.transform.restore import FINENESS, corrections
from segpipe_plugins.codecs.transform.shapes import TALL, WIDE, code_shapes

# The header's numbers are integers, in these fractions of one.
STEP_UNIT, AXIS_UNIT, GAIN_UNIT = 256, 64, 8
COARSEST_STEP = 1000.0  # On a 0 to 255 scale. With one finer than 1, planes would not fit 16 bits.
SAME_SHAPES = 1.12  # The shapes chosen at one step serve for those within this factor of it.
SAMPLE = 50_000  # Pixels that the axes are judged on.


class Header(NamedTuple):
    step: int  # In the pixels' own values.
    means: Ints  # For each channel, on a 0 to 255 scale.
    axes: Ints  # (channels, planes)
    gains: Ints  # For each plane: how much of the network's correction it takes.


class Canvas(NamedTuple):
    """The decoded planes, and what is known of their cells, padded to whole roots."""

    planes: Ints
    cells: Ints
    size: tuple[int, int]

    @classmethod
    def blank(cls, height: int, width: int, count: int) -> "Canvas":
        rows, columns = (-(-side // ROOT) * ROOT for side in (height, width))
        cells = np.zeros((count, rows // CELL, columns // CELL, 3), np.int8)
        return cls(np.zeros((count, rows, columns), np.int16), cells, (height, width))

    def blank_tile(self, tile: Tile) -> "Canvas":
        height, width = (min(s.stop, end) - s.start for s, end in zip(tile, self.size, strict=True))
        return Canvas.blank(height, width, len(self.planes))

    def paste(self, tile: Tile, part: "Canvas") -> None:
        self.planes[:, *tile] = part.planes
        self.cells[:, *(slice(s.start // CELL, s.stop // CELL) for s in tile)] = part.cells

    def labels(self) -> Ints:
        """The first plane's shapes."""
        shapes = self.cells[0, ..., TALL] * SIZES + self.cells[0, ..., WIDE]
        return shapes.repeat(CELL, 0).repeat(CELL, 1)[: self.size[0], : self.size[1]]


class Encoder:
    """Drafts one image at any lambda."""

    def __init__(
        self, colours: Array, unit: float, diaries: tuple[Ints | None, ...] = (None, None)
    ) -> None:
        self.colours, self.unit, self.diaries = colours, unit, diaries
        self.tiles = tiles(colours.shape, ROOT)
        self.means, self.axes = _principal_axes(colours)
        self.splits: dict[tuple[int, int], tuple[int, list[Ints]]] = {}

    def __call__(self, price: float) -> Draft:
        # The header's means are coarse, so 16-bit values may lie that much further from them.
        finest = min(self.unit + _mean_unit(self.colours) // 2 / 255, _mean_unit(self.colours))
        size = np.clip((price * BIT_WORTH) ** -0.5 * self.unit, finest, COARSEST_STEP * self.unit)
        step = round(size * STEP_UNIT)
        canvas, meters = self.quantise(step)
        fixes = corrections(canvas.planes, canvas.cells)
        header = Header(step, self.means, self.axes, self._gains(step, canvas, fixes))
        first = Meter.writing(0)
        decoded = np.empty(self.colours.shape, self.colours.dtype)
        _code_header(first.coder, header)
        first.book("models")
        _to_colours(header, canvas.planes, fixes, decoded)
        error = squared_error(self.colours, decoded) / self.unit**2
        coded = finish([first, *meters], canvas._replace(planes=np.zeros(0, int)).labels)
        return Draft("transform", error, lambda: coded)

    def quantise(self, step: int) -> tuple[Canvas, list[Meter]]:
        canvas = Canvas.blank(*self.colours.shape)

        def encode(tile: Tile) -> Meter:
            part = canvas.blank_tile(tile)
            planes = self.planes(tile, step)
            before, splits = self.splits.get(corner := (tile[0].start, tile[1].start), (0, []))
            if not before / SAME_SHAPES < step < before * SAME_SHAPES:
                splits = [choose_splits(plane, *part.size) for plane in planes]
                self.splits[corner] = step, splits
            meter = Meter.writing(planes.size)
            _code_tile(meter, part, planes, splits, self.diaries)
            canvas.paste(tile, part)
            return meter

        return canvas, parallel.each(encode, self.tiles)

    def planes(self, tile: Tile, step: int) -> Floats:
        """The tile's own planes, in steps. Its padding repeats its last row and column."""
        colours = self.colours[tile] - (self.means * _mean_unit(self.colours)).astype(np.float32)
        rotation = np.linalg.inv(self.axes / AXIS_UNIT * step / STEP_UNIT).astype(np.float32)
        planes = np.tensordot(rotation, colours, (1, 2))
        return np.pad(planes, [(0, 0), *((0, -side % ROOT) for side in colours.shape[:2])], "edge")

    def _gains(self, step: int, canvas: Canvas, fixes: Ints) -> Ints:
        """By least squares, so that the network never makes a plane worse."""
        sums = np.zeros((2, len(fixes)))
        for tile in self.tiles:
            errors = self.planes(tile, step) * UNIT - canvas.planes[:, *tile]
            fix = fixes[:, *tile] / np.float32(FINENESS)
            sums += [np.einsum("pyx,pyx->p", fix, other) for other in (errors, fix)]
        gains: Floats = np.rint(GAIN_UNIT * sums[0] / (sums[1] + 1))
        return gains.clip(0, 2 * GAIN_UNIT).astype(np.int64)


def decode(streams: Streams, colours: Array) -> None:
    canvas = Canvas.blank(*colours.shape)
    spans = tiles(colours.shape, ROOT)
    zeros = np.zeros(colours.shape[2], np.int64)
    header = _code_header(readers(streams, 1)[0].coder, Header(0, zeros, np.diag(zeros), zeros))

    def read(job: tuple[Tile, Meter]) -> None:
        part = canvas.blank_tile(job[0])
        splits = np.zeros((SIZES, SIZES, *part.cells.shape[1:3]), np.uint8)
        _code_tile(job[1], part, None, [splits] * len(zeros), (None, None))
        canvas.paste(job[0], part)

    parallel.each(read, zip(spans, readers(streams, len(spans)), strict=True))
    _to_colours(header, canvas.planes, corrections(canvas.planes, canvas.cells), colours)


def _code_tile(
    meter: Meter,
    part: Canvas,
    planes: Floats | None,
    splits: list[Ints],
    diaries: tuple[Ints | None, ...],
) -> None:
    shapes = Expert.named("shapes", len(splits), diaries[0])
    levels = Expert.named("levels", len(splits), diaries[1])
    for number, choices in enumerate(splits):
        blocks = code_shapes(meter.coder, shapes, choices, part.cells, number, part.size)
        meter.book("labels")
        spectra = np.zeros((0, 0), "f4") if planes is None else transformed(planes[number], blocks)
        code_blocks(meter.coder, levels, blocks, spectra, *part[:2], number, part.size)
        meter.book("data")


def _code_header(coder: Coder, header: Header) -> Header:
    code_edition(coder)
    step = code_bounded(coder, header.step, COARSEST_STEP * 257 * STEP_UNIT, "step")[0]
    means = code_bounded(coder, header.means, 255, "mean")
    axes = code_bounded(coder, header.axes + AXIS_UNIT, 2 * AXIS_UNIT, "axis") - AXIS_UNIT
    gains = code_bounded(coder, header.gains, 2 * GAIN_UNIT, "gain")
    return Header(int(step), means, axes.reshape(len(means), -1), gains)


def _mean_unit(colours: Array) -> int:
    """The header's means go from 0 to 255 over the whole range of the pixels' type."""
    return int(np.iinfo(colours.dtype).max // 255)


def _principal_axes(colours: Array) -> tuple[Ints, Ints]:
    """The mean, and the axes of the differences between neighbours, which are what takes bits."""
    sample = colours[:: 1 + colours[..., 0].size // SAMPLE].astype(float)
    steps = (sample[:, 4:] - sample[:, :-4]).reshape(-1, colours.shape[2])
    axes = np.linalg.eigh(steps.T @ steps + np.ones((colours.shape[2],) * 2))[1][:, ::-1]
    axes *= np.where(axes[0] < 0, -AXIS_UNIT, AXIS_UNIT)
    means = sample.mean(axis=(0, 1)) / _mean_unit(colours)
    return np.rint(means).astype(np.int64), np.rint(axes).astype(np.int64)


def _to_colours(header: Header, planes: Ints, fixes: Ints, colours: Array) -> None:
    shift = (STEP_UNIT * AXIS_UNIT * GAIN_UNIT * UNIT * FINENESS).bit_length() - 1
    starts = (2 * header.means * _mean_unit(colours) + 1) << shift - 1
    factors = header.axes * header.step
    sums = np.empty(colours.shape[1], np.int64)
    pixels = np.empty(colours.shape, np.uint16)
    top = 255 * _mean_unit(colours)
    _rotate(planes, fixes, header.gains, factors, starts, shift, top, sums, pixels)
    colours[:] = pixels


@kernel
def _rotate(
    planes: Ints,
    fixes: Ints,
    gains: Ints,
    factors: Ints,
    starts: Ints,
    shift: int,
    top: int,
    sums: Ints,
    pixels: Ints,
) -> None:
    for y in range(len(pixels)):
        for channel in range(len(planes)):
            for x in range(len(sums)):
                sums[x] = starts[channel]
            for plane in range(len(planes)):
                factor, gain = factors[channel, plane], gains[plane]
                for x in range(len(sums)):
                    fine = planes[plane, y, x] * (FINENESS * GAIN_UNIT) + fixes[plane, y, x] * gain
                    sums[x] += fine * factor
            for x in range(len(sums)):
                pixels[y, x, channel] = min(max(sums[x] >> shift, 0), top)
