"""From colours to planes in steps, and through their streams back again."""

import math
from typing import NamedTuple

import numpy as np

from segpipe import parallel
from segpipe.arrays import Array, Floats, Ints
from segpipe.coding import Tile, squared_error, tile_slices
from segpipe.jit import kernel
from segpipe_plugins.codecs.entropy.context import ContextModel
from segpipe_plugins.codecs.method import Bitstream, Coded, Draft, Method, Streams, read_tiles
from segpipe_plugins.codecs.survey import Survey, sample_rows
from segpipe_plugins.codecs.transform.blocks import BIT_WORTH, code_blocks
from segpipe_plugins.codecs.transform.dct import ROOT, SIZES, UNIT
from segpipe_plugins.codecs.transform.partition import choose_splits, transformed
from segpipe_plugins.codecs.transform.restore import FINENESS, corrections
from segpipe_plugins.codecs.transform.shapes import Canvas, code_shapes

# The header's numbers are integers, in these fractions of one.
STEP_UNIT, AXIS_UNIT, GAIN_UNIT = 256, 64, 8
SHIFT = (STEP_UNIT * AXIS_UNIT * GAIN_UNIT * UNIT * FINENESS).bit_length() - 1
COARSEST_STEP = 1000.0  # Of 255. With a step finer than 1, planes would not fit 16 bits.
SAME_SHAPES = 1.12  # The shapes chosen at one step serve for those within this factor of it.

Logs = tuple[Ints | None, ...]  # The training logs of the shapes and of the levels.


class Header(NamedTuple):
    step: int  # In the pixels' own values.
    means: Ints  # For each channel, on a 0 to 255 scale.
    axes: Ints  # (channels, planes)
    gains: Ints  # For each plane: how much of the network's correction it takes.


class TransformMethod(Method):
    name = "transform"

    def __init__(self, image: Survey, logs: Logs = (None, None)) -> None:
        super().__init__(image)
        self.tiles, self.logs = tile_slices(self.colours.shape, ROOT), logs
        self.means, self.axes = _principal_axes(self.colours)
        self.splits: dict[tuple[int, int], tuple[int, list[Ints]]] = {}

    @staticmethod
    def suits(image: Survey, lambda_: float) -> bool:
        return lambda_ < math.inf

    def draft(self, lambda_: float) -> Draft:
        # The header's means are coarse, so 16-bit values may lie that much further from them.
        finest = min(self.unit + _mean_unit(self.colours) // 2 / 255, _mean_unit(self.colours))
        size = np.clip((lambda_ * BIT_WORTH) ** -0.5 * self.unit, finest, COARSEST_STEP * self.unit)
        step = round(size * STEP_UNIT)
        canvas, written = self.quantise(step)
        fixes = corrections(canvas.planes, canvas.cells)
        header = Header(step, self.means, self.axes, self._gains(step, canvas, fixes))
        decoded = np.empty(self.colours.shape, self.colours.dtype)
        _code_header(first := Bitstream.writer(), header)
        first.charge("models")
        _to_colours(header, canvas.planes, fixes, decoded)
        error = squared_error(self.colours, decoded) / self.unit**2
        coded = Coded.of([first, *written], canvas._replace(planes=np.zeros(0, int)).labels)
        return Draft(type(self), error, lambda: coded)

    def quantise(self, step: int) -> tuple[Canvas, list[Bitstream]]:
        canvas = Canvas.blank(*self.colours.shape)

        def encode(tile: Tile) -> Bitstream:
            part = canvas.blank_tile(tile)
            planes = self.planes(tile, step)
            before, splits = self.splits.get(corner := (tile[0].start, tile[1].start), (0, []))
            if not before / SAME_SHAPES < step < before * SAME_SHAPES:
                splits = [choose_splits(plane, *part.size) for plane in planes]
                self.splits[corner] = step, splits
            stream = Bitstream.writer(planes.size)
            _code_tile(stream, part, planes, splits, self.logs)
            canvas.paste(tile, part)
            return stream

        return canvas, parallel.each(encode, self.tiles)

    def planes(self, tile: Tile, step: int) -> Floats:
        """The tile's own planes, in steps. Its padding repeats its last row and column."""
        colours = self.colours[tile] - (self.means * _mean_unit(self.colours)).astype(np.float32)
        rotation = np.linalg.inv(self.axes / AXIS_UNIT * step / STEP_UNIT).astype(np.float32)
        planes = np.tensordot(rotation, colours, (1, 2))
        return np.pad(planes, [(0, 0), *((0, -side % ROOT) for side in colours.shape[:2])], "edge")

    def _gains(self, step: int, canvas: Canvas, fixes: Ints) -> Ints:
        """Fit them by least squares, so that the network never makes a plane worse."""
        sums = np.zeros((2, len(fixes)))
        for tile in self.tiles:
            errors = self.planes(tile, step) * UNIT - canvas.planes[:, *tile]
            fix = fixes[:, *tile] / np.float32(FINENESS)
            sums += [np.einsum("pyx,pyx->p", fix, other) for other in (errors, fix)]
        gains: Floats = np.rint(GAIN_UNIT * sums[0] / (sums[1] + 1))
        return gains.clip(0, 2 * GAIN_UNIT).astype(np.int64)

    @staticmethod
    def decode(streams: Streams, colours: Array) -> None:
        canvas, zeros = Canvas.blank(*colours.shape), np.zeros(colours.shape[2], np.int64)
        header = _code_header(Bitstream.reader(streams), Header(0, zeros, np.diag(zeros), zeros))

        def read(stream: Bitstream, tile: Tile) -> None:
            part = canvas.blank_tile(tile)
            splits = np.zeros((SIZES, SIZES, *part.cells.shape[1:3]), np.uint8)
            _code_tile(stream, part, None, [splits] * len(zeros), (None, None))
            canvas.paste(tile, part)

        read_tiles(streams, tile_slices(colours.shape, ROOT), read)
        _to_colours(header, canvas.planes, corrections(canvas.planes, canvas.cells), colours)


def _code_tile(
    stream: Bitstream, part: Canvas, planes: Floats | None, splits: list[Ints], logs: Logs
) -> None:
    shapes = ContextModel.named("shapes", len(splits), logs[0])
    levels = ContextModel.named("levels", len(splits), logs[1])
    for number, choices in enumerate(splits):
        blocks = code_shapes(stream.coder, shapes, choices, part, number)
        stream.charge("labels")
        spectra = np.zeros((0, 0), "f4") if planes is None else transformed(planes[number], blocks)
        code_blocks(stream.coder, levels, blocks, spectra, part, number)
        stream.charge("data")


def _code_header(stream: Bitstream, header: Header) -> Header:
    stream.code_edition()
    step = stream.code_bounded(header.step, COARSEST_STEP * 257 * STEP_UNIT, "step")[0]
    means = stream.code_bounded(header.means, 255, "mean")
    axes = stream.code_bounded(header.axes + AXIS_UNIT, 2 * AXIS_UNIT, "axis") - AXIS_UNIT
    gains = stream.code_bounded(header.gains, 2 * GAIN_UNIT, "gain")
    return Header(int(step), means, axes.reshape(len(means), -1), gains)


def _mean_unit(colours: Array) -> int:
    """The header's means go from 0 to 255 over the whole range of the pixels' type."""
    return int(np.iinfo(colours.dtype).max // 255)


def _principal_axes(colours: Array) -> tuple[Ints, Ints]:
    """The mean, and the axes of the differences between neighbours, which are what takes bits."""
    sample = sample_rows(colours).astype(float)
    steps = (sample[:, 4:] - sample[:, :-4]).reshape(-1, colours.shape[2])
    axes = np.linalg.eigh(steps.T @ steps + np.ones((colours.shape[2],) * 2))[1][:, ::-1]
    axes *= np.where(axes[0] < 0, -AXIS_UNIT, AXIS_UNIT)
    means = sample.mean(axis=(0, 1)) / _mean_unit(colours)
    return np.rint(means).astype(np.int64), np.rint(axes).astype(np.int64)


def _to_colours(header: Header, planes: Ints, fixes: Ints, colours: Array) -> None:
    header = header._replace(means=header.means * _mean_unit(colours))
    sums, pixels = np.empty(colours.shape[1], np.int64), np.empty(colours.shape, np.uint16)
    _rotate(header, planes, fixes, np.iinfo(colours.dtype).max, sums, pixels)
    colours[:] = pixels


@kernel
def _rotate(header: Header, planes: Ints, fixes: Ints, top: int, sums: Ints, pixels: Ints) -> None:
    """Correct the planes and turn them into channels. The means are in the pixels' own values."""
    for y in range(len(pixels)):
        for channel in range(len(planes)):
            start = (2 * header.means[channel] + 1) << SHIFT - 1
            for x in range(len(sums)):
                sums[x] = start
            for plane in range(len(planes)):
                factor, gain = header.axes[channel, plane] * header.step, header.gains[plane]
                for x in range(len(sums)):
                    fine = planes[plane, y, x] * (FINENESS * GAIN_UNIT) + fixes[plane, y, x] * gain
                    sums[x] += fine * factor
            for x in range(len(sums)):
                pixels[y, x, channel] = min(max(sums[x] >> SHIFT, 0), top)
