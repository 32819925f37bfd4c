import math
from functools import cached_property, partial

import numpy as np

from segpipe import parallel
from segpipe.arrays import Array, Floats, Ints
from segpipe.coding import squared_error
from segpipe_plugins.codecs.method import Bitstream, Coded, Draft, Method, Streams
from segpipe_plugins.codecs.palette import search
from segpipe_plugins.codecs.palette.search import Shaded, Shades
from segpipe_plugins.codecs.pixels import table
from segpipe_plugins.codecs.pixels.repeats import code_repeats
from segpipe_plugins.codecs.pixels.table import Indexed
from segpipe_plugins.codecs.survey import Survey

# An exact image with more colours than this is coded by channel: its table would cost too much.
MOST_LISTED = 256
_BRIGHTNESS = np.array([3, 6, 1])


class PaletteMethod(Method):
    name = "palette"
    lossless = piecewise = copies = True

    @staticmethod
    def suits(image: Survey, lambda_: float) -> bool:
        return image.is_small or image.repetitive

    @cached_property
    def tiles(self) -> list[Shaded]:
        return parallel.each(lambda at: Shaded.of(self.colours[at], self.unit), self.image.tiles)

    @cached_property
    def summary(self) -> tuple[Shades, Floats]:
        return search.summarise([tile.shades for tile in self.tiles], self.unit)

    def draft(self, lambda_: float) -> Draft:
        if lambda_ == math.inf:
            return Draft(type(self), 0.0, self._exact)
        palette, bits = search.design(*self.summary, lambda_)
        palette = np.rint(palette * self.unit).astype(self.colours.dtype)
        return self._labelled(palette, bits, lambda_)

    def _labelled(self, palette: Array, bits: Floats, lambda_: float) -> Draft:
        labels = np.empty(self.colours.shape[:2], np.uint16)
        levels = palette / self.unit
        chosen = parallel.each(lambda tile: search.label(tile, levels, bits, lambda_), self.tiles)
        for tile, part in zip(self.image.tiles, chosen, strict=True):
            labels[tile] = part
        error = squared_error(self.colours, palette.take(labels, axis=0)) / self.unit**2
        relabel = partial(self._labelled, palette, bits)
        return Draft(type(self), error, partial(_encode, palette, labels), relabel)

    def _exact(self) -> Coded:
        if self.colours.shape[2] > 1 and self.image.few_colours:
            palette, indices = search.distinct_colours(self.colours)
            if len(palette) <= MOST_LISTED:
                return _encode(palette, indices.reshape(self.colours.shape[:2]))
        return table.encode(Indexed.by_value(self.colours), code_tile)

    @staticmethod
    def decode(streams: Streams, colours: Array) -> None:
        table.decode(streams, colours, code_tile)


def code_tile(stream: Bitstream, planes: Ints, count: int) -> Ints:
    code_repeats(stream.coder, planes, count)
    stream.charge("labels")
    return np.asarray(planes[0])


def _encode(palette: Array, labels: Ints) -> Coded:
    """The colours in use are listed from dark to light, so that near indices are near colours."""
    used = np.flatnonzero(np.bincount(labels.ravel()))
    order = used[(palette[used] @ _BRIGHTNESS[: palette.shape[1]]).argsort(kind="stable")]
    ranks = np.zeros(len(palette), np.uint16)
    ranks[order] = np.arange(len(order))
    return table.encode(Indexed(palette[order].astype(np.int64), ranks[labels][None]), code_tile)
