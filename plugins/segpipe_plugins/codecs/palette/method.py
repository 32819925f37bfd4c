import math
from functools import cached_property, partial

import numpy as np

from segpipe import parallel
from segpipe.arrays import Array, Floats, Ints
from segpipe.coding.distortion import squared_error
from segpipe.coding.tiles import tiles
from segpipe_plugins.codecs.method import Coded, Draft, Meter, Streams
from segpipe_plugins.codecs.palette.search import (
    Shaded,
    Shades,
    design,
    distinct_colours,
    label,
    summarise,
)
from segpipe_plugins.codecs.pixels import table
from segpipe_plugins.codecs.pixels.repeats import code_repeats
from segpipe_plugins.codecs.pixels.table import Indexed
from segpipe_plugins.codecs.survey import Survey

# An exact image with more colours than this is coded by channel: its table would cost too much.
MOST_LISTED = 256
_BRIGHTNESS = np.array([3, 6, 1])


class Encoder:
    def __init__(self, colours: Array, unit: float) -> None:
        self.unit = unit
        self.colours, self.spans = colours, tiles(colours.shape)

    @cached_property
    def tiles(self) -> list[Shaded]:
        return parallel.each(lambda span: Shaded.of(self.colours[span], self.unit), self.spans)

    @cached_property
    def summary(self) -> tuple[Shades, Floats]:
        return summarise([tile.shades for tile in self.tiles], self.unit)

    def __call__(self, price: float) -> Draft:
        if price == math.inf:
            return Draft("palette", 0.0, self._exact)
        palette, bits = design(*self.summary, price)
        palette = np.rint(palette * self.unit).astype(self.colours.dtype)
        return self._labelled(palette, bits, price)

    def _labelled(self, palette: Array, bits: Floats, price: float) -> Draft:
        labels = np.empty(self.colours.shape[:2], np.uint16)
        chosen = parallel.each(
            lambda tile: label(tile, palette / self.unit, bits, price), self.tiles
        )
        for span, part in zip(self.spans, chosen, strict=True):
            labels[span] = part
        error = squared_error(self.colours, palette.take(labels, axis=0)) / self.unit**2
        return Draft(
            "palette",
            error,
            partial(_encode, palette, labels),
            partial(self._labelled, palette, bits),
        )

    def _exact(self) -> Coded:
        if self.colours.shape[2] > 1 and Survey(self.colours).few_colours:
            palette, indices = distinct_colours(self.colours)
            if len(palette) <= MOST_LISTED:
                return _encode(palette, indices.reshape(self.colours.shape[:2]))
        return table.encode(Indexed.by_value(self.colours), code_tile)


def decode(streams: Streams, colours: Array) -> None:
    table.decode(streams, colours, code_tile)


def code_tile(meter: Meter, planes: Ints, count: int) -> Ints:
    code_repeats(meter.coder, planes, count)
    meter.book("labels")
    return np.asarray(planes[0])


def _encode(palette: Array, labels: Ints) -> Coded:
    """The colours in use are listed from dark to light, so that near indices are near colours."""
    used = np.flatnonzero(np.bincount(labels.ravel()))
    order = used[(palette[used] @ _BRIGHTNESS[: palette.shape[1]]).argsort(kind="stable")]
    ranks = np.zeros(len(palette), np.uint16)
    ranks[order] = np.arange(len(order))
    return table.encode(Indexed(palette[order].astype(np.int64), ranks[labels][None]), code_tile)
