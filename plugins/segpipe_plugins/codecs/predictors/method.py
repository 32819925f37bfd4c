import math

import numpy as np

from segpipe.arrays import Array, Ints
from segpipe.coding.arithmetic import code_signed
from segpipe.coding.container import damaged
from segpipe_plugins.codecs.method import Draft, Meter, Streams, code_bounded
from segpipe_plugins.codecs.pixels import table
from segpipe_plugins.codecs.pixels.frame import framed, inside
from segpipe_plugins.codecs.pixels.repeats import code_repeats
from segpipe_plugins.codecs.pixels.table import Indexed, histogram, merged_values
from segpipe_plugins.codecs.predictors.residuals import Plane, code_plane
from segpipe_plugins.codecs.predictors.search import BLOCK, TAPS, WEIGHT_UNIT, choose

MOST_PREDICTORS = 256


class Encoder:
    """With loss, values are first merged in runs, whose length is where halving stops paying."""

    def __init__(self, colours: Array, unit: float) -> None:
        self.unit = unit
        self.colours, self.counts = colours, histogram(colours)

    def __call__(self, price: float) -> Draft:
        step = math.sqrt(1 + self.unit**2 * 6 / math.log(2) / price)
        values, indices = merged_values(self.counts, step)
        errors = values.take(indices, mode="clip") - np.arange(len(indices), dtype=float)
        return Draft(
            "predictors",
            float(self.counts @ errors**2) / self.unit**2,
            lambda: table.encode(Indexed.by_value(self.colours, step), code_tile),
        )


def decode(streams: Streams, colours: Array) -> None:
    table.decode(streams, colours, code_tile)


def code_tile(meter: Meter, planes: Ints, count: int, diaries: Ints | None = None) -> Ints:
    coder, (channels, height, width) = meter.coder, planes.shape
    given = framed(planes)
    frames, errors = np.zeros((2, *given.shape), np.int32)
    shape = -(-height // BLOCK), -(-width // BLOCK)
    diaries = np.zeros((channels, 0, 0), np.int32) if diaries is None else diaries
    for channel in range(channels):
        weights: Ints = np.zeros((1, TAPS), np.int64)
        labels: Ints = np.zeros(shape, np.int32)
        if not coder.decoding:
            weights, labels = choose(given, channel)
        last = code_bounded(coder, len(weights) - 1, MOST_PREDICTORS - 1, "predictor count")
        used = int(last[0]) + 1
        weights = code_signed(coder, np.resize(weights, (used, TAPS))).reshape(used, TAPS)
        if abs(weights).max() > 8 * WEIGHT_UNIT:
            raise damaged("a predictor is out of range")
        meter.book("models")
        labels = labels.astype(np.int32)
        code_repeats(coder, labels[None], used)
        meter.book("labels")
        plane = Plane(channel, height, width, weights, labels)
        code_plane(coder, plane, count, planes[channel], frames, errors, diaries[channel])
        meter.book("data")
        planes[channel] = inside(frames[channel])
        frames[channel] = framed(planes[channel])
        if not channel:
            shown = labels.repeat(BLOCK, 0).repeat(BLOCK, 1)[:height, :width]
    return shown
