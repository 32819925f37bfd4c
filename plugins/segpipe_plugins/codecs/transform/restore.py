"""A convolutional network that predicts the coding error from the decoded planes and their blocks.

It works on squares of 2x2 pixels. All that it sees is in steps, so it serves every quality.
"""

import numpy as np

from segpipe import parallel
from segpipe.arrays import Ints
from segpipe.jit import int64, kernel
from segpipe_plugins.codecs import priors
from segpipe_plugins.codecs.entropy.fixed import BIT, clamp
from segpipe_plugins.codecs.entropy.network import LANES, LINEAR, RECTIFIED, Layer, apply
from segpipe_plugins.codecs.transform.shapes import FULLNESS, TALL, WIDE

FINENESS = 16  # Corrections are in this fraction of the planes' unit.
STRONGEST = 32 * BIT  # A larger difference between pixels looks no different.
BAND = 128  # Rows of squares that are worked out together.
# Each plane's features are five differences, and then these facts about the block.
BLOCK_SIZES, BLOCK_EDGES, BLOCK_FULLNESS, PER_PLANE = 5, 7, 9, 10


def corrections(planes: Ints, cells: Ints) -> Ints:
    layers = priors.load("restore").layers
    result = np.empty_like(planes)

    def correct(top: int) -> None:
        rows = min(BAND, planes.shape[1] // 2 - top)
        values = describe(planes, cells, top, rows, len(layers))
        spare: Ints = np.empty(values.size, np.int16)
        window = np.empty(9 * LANES, np.int16)
        for layer in layers:
            shape = len(values) - 2, values.shape[1] - 2, LANES
            outputs = spare[: np.prod(shape)].reshape(shape)
            least = LINEAR if layer is layers[-1] else RECTIFIED
            _convolve(layer, values.reshape(len(values), -1), window, outputs, least)
            values, spare = outputs, values.ravel()
        for plane, y, x in np.ndindex(len(planes), 2, 2):
            fix = values[..., 4 * plane + 2 * y + x]
            result[plane, 2 * top + y : 2 * (top + rows) : 2, x::2] = fix

    parallel.each(correct, range(0, planes.shape[1] // 2, BAND))
    return result


def describe(planes: Ints, cells: Ints, top: int, rows: int, margin: int) -> Ints:
    """The network's input for some rows of squares, and a margin in which the borders repeat."""
    features = np.zeros((rows + 2 * margin, planes.shape[2] // 2 + 2 * margin, LANES), np.int16)
    _describe(planes, cells, top - margin, -margin, features)
    return features


@kernel
def _describe(planes: Ints, cells: Ints, top: int, left: int, features: Ints) -> None:
    """It uses differences, so that adding a constant to a plane changes no feature."""
    last_row, last_column = planes.shape[1] // 2 - 1, planes.shape[2] // 2 - 1
    for row in range(features.shape[0]):
        y = min(max(top + row, 0), last_row)
        below = min(y + 1, last_row)
        for column in range(features.shape[1]):
            x = min(max(left + column, 0), last_column)
            beside = min(x + 1, last_column)
            for number in range(len(planes)):
                plane, out = planes[number], features[row, column, PER_PLANE * number :]
                a, b = int64(plane[2 * y, 2 * x]), int64(plane[2 * y, 2 * x + 1])
                c, d = int64(plane[2 * y + 1, 2 * x]), int64(plane[2 * y + 1, 2 * x + 1])
                right = plane[2 * y, 2 * beside] + plane[2 * y + 1, 2 * beside]
                under = plane[2 * below, 2 * x] + plane[2 * below, 2 * x + 1]
                within = a - b + c - d, a + b - c - d, a - b - c + d
                differences = *within, right - b - d, under - c - d
                for index in range(5):
                    out[index] = clamp(4 * differences[index], STRONGEST)
                cell = cells[number, y // 2, x // 2]
                for side, place in (TALL, y), (WIDE, x):
                    last = (2 << cell[side]) - 1
                    out[BLOCK_SIZES + side] = (cell[side] - 2) * BIT // 4
                    edge = int64(place & last == 0) - int64(place & last == last)
                    out[BLOCK_EDGES + side] = BIT * edge
                out[BLOCK_FULLNESS] = cell[FULLNESS] * 4


@kernel
def _convolve(layer: Layer, inputs: Ints, window: Ints, outputs: Ints, least: int) -> None:
    for row in range(outputs.shape[0]):
        for column in range(outputs.shape[1]):
            for line in range(3):
                source, target = inputs[row + line, column * LANES :], window[3 * LANES * line :]
                for index in range(3 * LANES):
                    target[index] = source[index]
            apply(layer, window, outputs[row, column], least)
