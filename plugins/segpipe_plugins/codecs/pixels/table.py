"""An image as dense indices into a table: of whole colours, or of values that channels share."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from segpipe import parallel
from segpipe.arrays import Array, Ints
from segpipe.coding import Tile, code_signed, damaged, tile_slices
from segpipe_plugins.codecs.method import Bitstream, Coded, Streams, read_tiles

MOST_ROWS = 1 << 16
GREEN_FIRST = [1, 0, 2]  # Green says most about the other two.
DENSE = 0.75  # Values that fill this much of their span are listed without their gaps.

# Writes or reads a tile's (planes, height, width) indices below a count. Gives its labels.
TileCoder = Callable[[Bitstream, Ints, int], Ints]


class Indexed(NamedTuple):
    table: Ints  # (rows, channels) colours, or (rows, 1) values.
    planes: Ints  # One of indices for colours, or one for each channel.

    @classmethod
    def by_value(cls, colours: Array, step: float = 1) -> Indexed:
        """Values are merged in runs of `step`, each of which stands for its mean."""
        counts = histogram(colours)
        table, indices = merged_values(counts, step)
        in_colour = colours.shape[2] == 3
        if in_colour and all((colours[..., 1] == colours[..., other]).all() for other in (0, 2)):
            return cls(table[:, None].repeat(3, axis=1), indices[colours[None, ..., 1]])
        order = GREEN_FIRST if in_colour else [0]
        return cls(table[:, None], np.stack([indices[colours[..., each]] for each in order]))

    def colours(self) -> Array:
        if len(self.planes) == 1:
            return np.asarray(self.table.astype(np.uint16).take(self.planes[0], axis=0))
        return np.dstack(tuple(self.table[:, 0].astype(np.uint16)[self.planes[GREEN_FIRST]]))


def histogram(colours: Array) -> Ints:
    size = np.iinfo(colours.dtype).max + 1
    rows = max(1, (1 << 20) // colours[0].size)
    parts = (colours[top : top + rows].ravel() for top in range(0, len(colours), rows))
    return sum((np.bincount(part, minlength=size) for part in parts), np.zeros(size, np.int64))


def merged_values(counts: Ints, step: float) -> tuple[Ints, Ints]:
    """The table, and each value's index in it. Zero, a depth map's "unknown", stays apart."""
    values, used = np.arange(len(counts)), counts.nonzero()[0]
    runs = np.ceil(values / step).astype(np.intp)
    sizes = np.bincount(runs, counts)
    span = np.arange(runs[used[0]], runs[used[-1]] + 1)
    kept = span if np.mean(sizes[span] > 0) >= DENSE else span[sizes[span] > 0]
    # A trace of each value gives an empty run a mean too.
    totals = np.bincount(runs, (counts + 1e-9) * values)
    means = totals / np.maximum(sizes + np.bincount(runs) * 1e-9, 1e-9)
    return np.rint(means[kept]).astype(np.int64), kept.searchsorted(runs).astype(np.uint16)


def encode(image: Indexed, code_tile: TileCoder) -> Coded:
    _code_table(header := Bitstream.writer(image.table.size), image.table, 3)
    header.charge("models")
    labels = np.empty(image.planes.shape[1:], np.uint16)

    def write(tile: Tile) -> Bitstream:
        planes = image.planes[:, *tile].astype(np.int32)
        stream = Bitstream.writer(planes.size)
        labels[tile] = code_tile(stream, planes, len(image.table))
        return stream

    return Coded.of([header, *parallel.each(write, tile_slices(labels.shape))], lambda: labels)


def decode(streams: Streams, colours: Array, code_tile: TileCoder) -> None:
    channels = colours.shape[2]
    table = _code_table(Bitstream.reader(streams), np.zeros((1, 1), np.int64), channels)
    if table.min() < 0 or table.max() > np.iinfo(colours.dtype).max:
        raise damaged("a colour is out of range")

    def read(stream: Bitstream, tile: Tile) -> None:
        planes = np.zeros((channels // table.shape[1], *colours[tile].shape[:2]), np.int32)
        code_tile(stream, planes, len(table))
        colours[tile] = Indexed(table, planes).colours()

    read_tiles(streams, tile_slices(colours.shape), read)


def _code_table(stream: Bitstream, table: Ints, channels: int) -> Ints:
    """Code green's rise from row to row, less one, and how the others' rises differ from it."""
    coder = stream.coder
    stream.code_edition()
    shape = stream.code_bounded(np.subtract(table.shape, 1), [MOST_ROWS - 1, channels - 1], "table")
    if shape[1] == 1:
        raise damaged("its table has two columns")
    rises: Array = np.diff(np.resize(table, shape + 1), axis=0, prepend=0)
    green = rises.shape[1] // 2
    rises[:, green] = code_signed(coder, rises[:, green] - 1) + 1
    for other in range(0, 2 * rises.shape[1] - 2, 2):
        rises[:, other] = code_signed(coder, rises[:, other] - rises[:, green]) + rises[:, green]
    return rises.cumsum(axis=0)
