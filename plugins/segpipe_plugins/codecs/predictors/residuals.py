"""Coding a plane under its predictors. A network turns the errors nearby into a distribution."""

from typing import Any, NamedTuple

import numpy as np

from segpipe.arrays import Array, Ints
from segpipe.coding import Coder
from segpipe.jit import inline, int64, kernel
from segpipe_plugins.codecs import priors
from segpipe_plugins.codecs.entropy.context import FEATURES
from segpipe_plugins.codecs.entropy.counters import hashed
from segpipe_plugins.codecs.entropy.fixed import BIT, CERTAIN, clamp, compand, exp2, log2, logistic
from segpipe_plugins.codecs.entropy.network import LANES, LINEAR, RECTIFIED, Layer, apply
from segpipe_plugins.codecs.pixels.frame import BEHIND, BORDER, flat_steps, place
from segpipe_plugins.codecs.pixels.values import FINE, Guess, Values, code_value
from segpipe_plugins.codecs.predictors.search import BLOCK, TAPS, WEIGHT_UNIT, taps

NEAR = 24
CONTEXTS = 4
LEAST_SCALE = FINE // 4
WIDEST = 7 * BIT  # The network may widen or narrow the scale by up to so many octaves.

# The first slot of each group of the network's features. The trained prior fixes this layout.
OFFSETS, SIZES, OUTER_SIZE, FAR_SIZE, SCALE = 12, 22, 26, 27, 28  # Twelve errors come first.
PAST_FIRST, PAST_SECOND, GRADIENT_DOWN, GRADIENT_ACROSS, HEADROOM, EARLIER = range(29, 35)
# Each earlier plane then has nine errors, and these.
OWN_SIZE, PAST_SIZE, FUTURE_SIZE, CORRELATION, PREDICTED, CONTRAST, PER_PLANE = range(9, 16)

_WORK = np.dtype(
    [
        ("steps", np.int64, NEAR),
        ("taps", np.int64, (TAPS, 2)),
        ("plane", np.int64),  # The step to the same pixel of the next plane.
        ("features", np.int16, FEATURES),
        ("hidden", np.int16, 2 * LANES),
        ("deeper", np.int16, LANES),
        ("outputs", np.int16, LANES),  # Two means, two log scales, and the first one's logit.
    ],
    align=True,
)
Work = Any
Layers = tuple[Layer, ...]


class Plane(NamedTuple):
    channel: int
    height: int
    width: int
    weights: Ints
    labels: Ints
    source: Ints  # The values to write.
    log: Ints  # For training, a row for each pixel: its features, error, scale and limits.


def code_plane(coder: Coder, plane: Plane, count: int, frames: Ints, errors: Ints) -> None:
    """Write the plane or read it, into `frames[channel]`, and its errors into `errors[channel]`."""
    work = np.zeros(1, _WORK)
    work["steps"] = flat_steps(BEHIND[:NEAR], plane.width)
    work["plane"] = frames[0].size
    work["taps"] = taps(plane.channel, frames)
    values = Values.of(count, CONTEXTS, plane.source.size // 8, trusted=True)
    layers = priors.load("values").layers
    _code_plane(coder, values, layers, work, plane, frames.ravel(), errors.ravel())


@inline
def _describe(work: Work, frame: Ints, errors: Ints, at: int, channel: int, expected: int) -> int:
    """Fill in the features, relative to the local scale of the errors, and return that."""
    features, steps = work["features"], work["steps"]
    stride = -work["steps"][1]
    inner = outer = far = 0
    for index in range(NEAR):
        size = abs(int64(errors[np.uint64(at + steps[index])]))
        inner += size * (index < 4)
        outer += size * (4 <= index < 12)
        far += size * (index >= 12)
    # A weighted mean over the rings of 4, 8 and 12 neighbours.
    scale = LEAST_SCALE + (6 * inner + 2 * outer + far) // 52
    inverse = (BIT << 16) // scale + 1
    for index in range(12):
        features[index] = clamp(errors[np.uint64(at + steps[index])] * inverse >> 17, 8 * BIT)
    for index in range(10):
        offset = FINE * frame[np.uint64(at + steps[index])] - expected
        features[OFFSETS + index] = compand(offset, scale) >> 1
    for index in range(4):
        features[SIZES + index] = abs(features[index])
    features[OUTER_SIZE], features[FAR_SIZE] = outer * inverse >> 19, far * inverse >> 20
    features[SCALE], features[PAST_FIRST] = (log2(scale) >> 1) - 3 * BIT, BIT * (channel > 0)
    features[PAST_SECOND] = BIT * (channel > 1)
    corner = frame[at - stride - 1]
    features[GRADIENT_DOWN] = compand(FINE * (frame[at - 1] - corner), FINE // 2) >> 2
    features[GRADIENT_ACROSS] = compand(FINE * (frame[at - stride] - corner), FINE // 2) >> 2
    for earlier in range(channel):
        there = at - (earlier + 1) * work["plane"]
        out = features[EARLIER + PER_PLANE * earlier :]
        around = 0, -1, -stride, 1, stride, -stride - 1, -stride + 1, stride - 1, stride + 1
        past = future = products = 0
        for index in range(9):
            error = int64(errors[np.uint64(there + around[index])])
            out[index] = compand(error, scale) >> 1
            past += abs(error) * (index in (1, 2, 5, 6))
            future += abs(error) * (index in (3, 4, 7, 8))
        for index in range(4):
            products += features[index] * out[(1, 2, 5, 6)[index]]
        out[OWN_SIZE], out[PAST_SIZE] = abs(out[0]), compand(past, 4 * scale)
        out[FUTURE_SIZE] = compand(future, 4 * scale)
        out[CORRELATION] = clamp(products >> 8, 4 * BIT)
        out[PREDICTED] = out[CORRELATION] * out[0] >> 8
        out[CONTRAST] = compand(abs(errors[there]), past // 4 + LEAST_SCALE) >> 1
    return scale


@inline
def _guess(guess: Guess, outputs: Ints, expected: int, scale: int) -> None:
    for part in range(2):
        guess["means"][part] = expected + (outputs[part] * scale >> 8)
        octaves = log2(scale) + clamp(outputs[2 + part], WIDEST)
        guess["sharpness"][part] = exp2(min(max(24 * BIT - octaves, 0), 23 * BIT))
    guess["share"] = min(max(logistic(outputs[4]) // (CERTAIN // BIT), 1), BIT - 1)


@kernel
def _code_plane(
    coder: Coder, values: Values, net: Layers, works: Array, plane: Plane, frame: Ints, errors: Ints
) -> None:
    source, log = plane.source, plane.log
    work, guess = works[0], values.guess[0]
    stride = plane.width + 2 * BORDER
    top = FINE * (guess["count"] - 1)
    for y in range(plane.height):
        for x in range(plane.width):
            at = plane.channel * work["plane"] + (y + BORDER) * stride + x + BORDER
            weights = plane.weights[plane.labels[y // BLOCK, x // BLOCK]]
            total = 0
            for tap in range(TAPS):
                a, b = np.uint64(at + work["taps"][tap, 0]), np.uint64(at + work["taps"][tap, 1])
                total += weights[tap] * (frame[a] - frame[b])
            west, north = int64(frame[at - 1]), int64(frame[at - stride])
            expected = min(max(FINE * west + total * FINE // WEIGHT_UNIT, 0), top)
            scale = _describe(work, frame, errors, at, plane.channel, expected)
            work["features"][HEADROOM] = compand(min(expected, top - expected), 4 * FINE) >> 2
            apply(net[0], work["features"], work["hidden"], RECTIFIED)
            apply(net[1], work["hidden"], work["deeper"], RECTIFIED)
            apply(net[2], work["deeper"], work["outputs"], LINEAR)
            _guess(guess, work["outputs"], expected, scale)
            earlier = int64(0)
            for back in range(plane.channel):
                earlier = earlier << 16 | frame[at - (back + 1) * work["plane"]]
            keys = guess["keys"]
            both = hashed(hashed(earlier, west), north)
            keys[0] = earlier
            keys[1] = hashed(earlier, west)
            keys[2] = both
            keys[3] = hashed(hashed(both, frame[at - stride - 1]), frame[at - stride + 1])
            value = code_value(coder, values, int64(source[y, x]))
            place(frame, at, y, x, plane.width, value)
            errors[at] = FINE * value - expected
            if len(log):
                entry = log[y * plane.width + x]
                for index in range(FEATURES):
                    entry[index] = work["features"][index]
                entry[-4], entry[-3] = errors[at], scale
                entry[-2], entry[-1] = value == 0, FINE * value == top
