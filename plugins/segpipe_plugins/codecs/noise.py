"""For noisy data: the low bits as they are, and the bits above them by `predictors`.

No model shortens bits that are pure noise, and one that tries makes them longer.
"""

import math
import zlib
from collections import Counter

import numpy as np

from segpipe.arrays import Array
from segpipe.coding.container import damaged, inflated
from segpipe.coding.tiles import tiles
from segpipe_plugins.codecs.method import (
    Coded,
    Draft,
    Meter,
    Streams,
    code_bounded,
    code_edition,
    readers,
)
from segpipe_plugins.codecs.predictors import method as predictors

SAMPLE = 50_000  # Pixels that the noise is judged on.
SPARE_BITS = 3  # The noise keeps a spread of this many bits, so the bits below are all but uniform.


class Encoder:
    def __init__(self, colours: Array, unit: float) -> None:
        self.colours = colours

    def __call__(self, price: float) -> Draft:
        return split(self.colours, noisy_bits(self.colours))


def noisy_bits(colours: Array) -> int:
    """How many of the low bits say nothing, going by the steps between neighbours that differ."""
    rows = colours[:: 1 + colours[..., 0].size // SAMPLE].reshape(-1, colours.shape[2])
    steps: Array = abs(np.diff(rows.astype(np.int32), axis=0))
    usual = int(np.median(steps[steps > 0])) if steps.any() else 0
    return max(usual.bit_length() - SPARE_BITS, 0)


def split(colours: Array, low_bits: int) -> Draft:
    """With all of the bits low, the streams are hardly longer than the raw values."""

    def code() -> Coded:
        header = Meter.writing(0)
        _code_header(header, low_bits, colours)
        streams = [header.coder.finish()]
        for span in tiles(colours.shape):
            planes = (np.packbits(colours[span] >> bit & 1) for bit in range(low_bits))
            streams.append(zlib.compress(b"".join(plane.tobytes() for plane in planes), 1))
        bits = Counter(labels=0, models=0, data=8 * sum(map(len, streams)))
        if low_bits == 8 * colours.itemsize:
            return Coded(streams, bits, lambda: np.zeros(colours.shape[:2], np.int32))
        high = predictors.Encoder(colours >> low_bits, 1)(math.inf).coded
        bits.update(high.bits)
        return Coded(streams + high.streams, bits, high.labels)

    return Draft("noise", 0.0, code)


def decode(streams: Streams, colours: Array) -> None:
    low_bits = _code_header(readers(streams, 1)[0], 0, colours)
    lows = [(colours[span], next(streams, b"")) for span in tiles(colours.shape)]
    if low_bits < 8 * colours.itemsize:
        predictors.decode(streams, colours)
        colours <<= low_bits
    for tile, stream in lows:
        size = -(-tile.size // 8)
        planes = np.frombuffer(inflated(stream, "noise", low_bits * size), np.uint8)
        if len(planes) != low_bits * size:
            raise damaged("its noise has the wrong length")
        for bit, plane in enumerate(planes.reshape(low_bits, size)):
            tile |= np.unpackbits(plane)[: tile.size].reshape(tile.shape).astype(tile.dtype) << bit


def _code_header(meter: Meter, low_bits: int, colours: Array) -> int:
    code_edition(meter.coder)
    return int(code_bounded(meter.coder, low_bits, 8 * colours.itemsize, "count of low bits")[0])
