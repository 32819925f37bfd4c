import math
from functools import cached_property

import numpy as np

from segpipe.arrays import Array, Ints
from segpipe.coding import code_signed, damaged
from segpipe_plugins.codecs.method import Bitstream, Draft, Method, Streams
from segpipe_plugins.codecs.pixels import table
from segpipe_plugins.codecs.pixels.frame import framed, inside
from segpipe_plugins.codecs.pixels.repeats import code_repeats
from segpipe_plugins.codecs.pixels.table import Indexed, histogram, merged_values
from segpipe_plugins.codecs.predictors.residuals import Plane, code_plane
from segpipe_plugins.codecs.predictors.search import BLOCK, TAPS, WEIGHT_UNIT, choose
from segpipe_plugins.codecs.survey import Survey

MOST_PREDICTORS = 256
NEAR_LOSSLESS = 1.5  # From this lambda up, rounding the values can beat a transform.


class PredictorsMethod(Method):
    """With loss, values are first merged in runs, whose length is where halving stops paying."""

    name = "predictors"
    lossless = True

    @staticmethod
    def suits(image: Survey, lambda_: float) -> bool:
        return lambda_ >= NEAR_LOSSLESS

    @cached_property
    def counts(self) -> Ints:
        return histogram(self.colours)

    def draft(self, lambda_: float) -> Draft:
        step = math.sqrt(1 + self.unit**2 * 6 / math.log(2) / lambda_)
        values, indices = merged_values(self.counts, step)
        errors = values.take(indices, mode="clip") - np.arange(len(indices), dtype=float)
        return Draft(
            type(self),
            float(self.counts @ errors**2) / self.unit**2,
            lambda: table.encode(Indexed.by_value(self.colours, step), code_tile),
        )

    @staticmethod
    def decode(streams: Streams, colours: Array) -> None:
        table.decode(streams, colours, code_tile)


def code_tile(stream: Bitstream, planes: Ints, count: int, logs: Ints | None = None) -> Ints:
    coder, (channels, height, width) = stream.coder, planes.shape
    given = framed(planes)
    frames, errors = np.zeros((2, *given.shape), np.int32)
    shape = -(-height // BLOCK), -(-width // BLOCK)
    logs = np.zeros((channels, 0, 0), np.int32) if logs is None else logs
    for channel in range(channels):
        weights: Ints = np.zeros((1, TAPS), np.int64)
        labels: Ints = np.zeros(shape, np.int32)
        if not coder.decoding:
            weights, labels = choose(given, channel)
        used = stream.code_count(len(weights), MOST_PREDICTORS, "predictor count")
        weights = code_signed(coder, np.resize(weights, (used, TAPS))).reshape(used, TAPS)
        if abs(weights).max() > 8 * WEIGHT_UNIT:
            raise damaged("a predictor is out of range")
        stream.charge("models")
        labels = labels.astype(np.int32)
        code_repeats(coder, labels[None], used)
        stream.charge("labels")
        plane = Plane(channel, height, width, weights, labels, planes[channel], logs[channel])
        code_plane(coder, plane, count, frames, errors)
        stream.charge("data")
        planes[channel] = inside(frames[channel])
        frames[channel] = framed(planes[channel])
        if not channel:
            shown = labels.repeat(BLOCK, 0).repeat(BLOCK, 1)[:height, :width]
    return shown
