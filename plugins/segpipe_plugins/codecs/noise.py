"""For noisy data: the low bits as they are, and the bits above them by `predictors`.

No model shortens bits that are pure noise, and one that tries makes them longer.
"""

import math
import zlib
from collections import Counter

import numpy as np

from segpipe.arrays import Array
from segpipe.coding import damaged, inflated, tile_slices
from segpipe_plugins.codecs.method import Bitstream, Coded, Draft, Method, Streams
from segpipe_plugins.codecs.predictors.method import PredictorsMethod
from segpipe_plugins.codecs.survey import Survey, sample_rows

SPARE_BITS = 3  # The noise keeps a spread of this many bits, so the bits below are all but uniform.
MANY_VALUES, LEAST_NOISY_BITS = 1000, 2


class NoiseMethod(Method):
    name = "noise"
    lossless = True

    @staticmethod
    def suits(image: Survey, lambda_: float) -> bool:
        """`predictors` lists the values in use, which pays only while they are few."""
        if lambda_ < math.inf or image.rows.itemsize == 1:
            return False
        many = len(np.unique(image.rows)) > min(MANY_VALUES, image.rows.size / 8)
        return many and _noisy_bits(image.colours) >= LEAST_NOISY_BITS

    def draft(self, lambda_: float) -> Draft:
        return self.split(self.colours, _noisy_bits(self.colours))

    @classmethod
    def split(cls, colours: Array, low_bits: int) -> Draft:
        """With all of the bits low, the streams are hardly longer than the raw values."""

        def code() -> Coded:
            _code_header(header := Bitstream.writer(), low_bits, colours)
            streams = [header.coder.finish()]
            for tile in tile_slices(colours.shape):
                planes = (np.packbits(colours[tile] >> bit & 1) for bit in range(low_bits))
                streams.append(zlib.compress(b"".join(plane.tobytes() for plane in planes), 1))
            bits = Counter(labels=0, models=0, data=8 * sum(map(len, streams)))
            if low_bits == 8 * colours.itemsize:
                return Coded(streams, bits, lambda: np.zeros(colours.shape[:2], np.int32))
            high = PredictorsMethod(Survey(colours >> low_bits, 1)).draft(math.inf).code()
            bits.update(high.bits)
            return Coded(streams + high.streams, bits, high.labels)

        return Draft(cls, 0.0, code)

    @staticmethod
    def decode(streams: Streams, colours: Array) -> None:
        low_bits = _code_header(Bitstream.reader(streams), 0, colours)
        lows = [(colours[tile], next(streams, b"")) for tile in tile_slices(colours.shape)]
        if low_bits < 8 * colours.itemsize:
            PredictorsMethod.decode(streams, colours)
            colours <<= low_bits
        for part, stream in lows:
            size = -(-part.size // 8)
            planes = np.frombuffer(inflated(stream, "noise", low_bits * size), np.uint8)
            if len(planes) != low_bits * size:
                raise damaged("its noise has the wrong length")
            for bit, plane in enumerate(planes.reshape(low_bits, size)):
                digits = np.unpackbits(plane, count=part.size).reshape(part.shape)
                part |= digits.astype(part.dtype) << bit


def _noisy_bits(colours: Array) -> int:
    """How many of the low bits say nothing, going by the steps between neighbours that differ."""
    rows = sample_rows(colours).reshape(-1, colours.shape[2])
    steps: Array = abs(np.diff(rows.astype(np.int32), axis=0))
    usual = int(np.median(steps[steps > 0])) if steps.any() else 0
    return max(usual.bit_length() - SPARE_BITS, 0)


def _code_header(stream: Bitstream, low_bits: int, colours: Array) -> int:
    stream.code_edition()
    return int(stream.code_bounded(low_bits, 8 * colours.itemsize, "count of low bits")[0])
