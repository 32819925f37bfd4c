"""Coding one value by bisection, from a guess at its distribution and from what recurs.

The guess is a mixture of two logistic distributions. At each halving, its logit is mixed with the
histories of that same halving in a few contexts.
"""

from typing import Any, NamedTuple

import numpy as np

from segpipe.arrays import Array
from segpipe.coding import ONE, Coder, code_bit
from segpipe.jit import inline, int64, step
from segpipe_plugins.codecs.entropy.counters import Counters, estimate, hashed, history, update
from segpipe_plugins.codecs.entropy.fixed import BIT, CERTAIN, clamp, log2, logistic, logit
from segpipe_plugins.codecs.entropy.mixer import WEIGHT_BITS, Mixer, codable, code_mixed
from segpipe_plugins.codecs.entropy.network import LANES

FINE = 64  # Means and scales are in this fraction of one value.
MOST_CONTEXTS = 12
MOST_RULED_OUT = 16
DEPTHS = 16  # A 16-bit value takes this many halvings.
# The mixer's learning rate and warm-up are low where the guess is trusted, and high elsewhere.
TRUSTED_RATES, UNTRUSTED_RATES = (30, 3000), (200, 15000)

GUESS = np.dtype(
    [
        ("count", np.int64),  # Values are below this.
        ("channel", np.int64),
        ("means", np.int64, 2),
        ("sharpness", np.int64, 2),  # 2^24 over each scale.
        ("share", np.int64),  # Of the first distribution, in 1/256.
        ("contexts", np.int64),  # How many of the keys are in use.
        ("keys", np.int64, MOST_CONTEXTS),
        ("ruled_out", np.int64),
        ("excluded", np.int64, MOST_RULED_OUT),  # So many values that it is known not to be.
        ("masses", np.int64, MOST_RULED_OUT),
        ("lines", np.int64, MOST_CONTEXTS),
    ]
)
Guess = Any  # One GUESS record.


class Values(NamedTuple):
    """Fill in the guess, then call `code_value`."""

    guess: Array
    counters: Counters
    mixer: Mixer
    sure: int  # A halving whose guessed logit is beyond this is coded by the guess alone.

    @classmethod
    def of(cls, count: int, contexts: int, samples: int, trusted: bool) -> Values:
        """`trusted` is for guesses that the contexts will seldom improve on."""
        guess = np.zeros(1, GUESS)
        guess["count"], guess["contexts"] = count, contexts
        weights = np.zeros((3 * (MOST_CONTEXTS + 1 + DEPTHS), LANES), np.int32)
        by_support = weights[: 3 * (MOST_CONTEXTS + 1)]
        by_support[:, 0] = (1 << WEIGHT_BITS) * (8 if trusted else 5) // 8
        by_support[:, 2::2] = 0 if trusted else (1 << WEIGHT_BITS) // 7
        mixer = Mixer.of(weights, *(TRUSTED_RATES if trusted else UNTRUSTED_RATES))
        counters = Counters.of(8 * contexts * samples, 3 * contexts)
        return cls(guess, counters, mixer, (13 if trusted else 64) * BIT)


@inline
def _below(guess: Guess, value: int) -> int:
    """The mass of the values under this one. Each has some, and the two ends have the tails'."""
    mass = 0
    for part in range(2):
        distance = FINE * value - FINE // 2 - guess["means"][part]
        share = BIT - guess["share"] if part else guess["share"]
        mass += share * logistic(distance * guess["sharpness"][part] >> 16)
    mass = 0 if value <= 0 else BIT * CERTAIN if value >= guess["count"] else mass
    return int64(mass + value * ((1 << 24) // guess["count"]))


@step
def code_value(coder: Coder, values: Values, value: int) -> int:
    guess = values.guess[0]
    counters = values.counters
    inputs = values.mixer.state[0]["inputs"]
    contexts, channel = guess["contexts"], guess["channel"]
    for index in range(guess["ruled_out"]):
        other = guess["excluded"][index]
        guess["masses"][index] = _below(guess, other + 1) - _below(guess, other)
    low = int64(0)
    high = guess["count"]
    depth, node, stale = 0, 1, True
    start, end = int64(0), _below(guess, high)
    while high - low > 1:
        middle = (low + high) >> 1
        split = _below(guess, middle)
        lower, upper = split - start, end - split
        for index in range(guess["ruled_out"]):
            other = guess["excluded"][index]
            lower -= guess["masses"][index] * (low <= other < middle)
            upper -= guess["masses"][index] * (middle <= other < high)
        if depth % 4 == 0:
            node, first, stale = 1, low, True
        odds = log2(max(upper, 1)) - log2(max(lower, 1))
        bit = int64(value >= middle)
        if lower <= 0 or upper <= 0:
            bit = int64(upper > 0)
        elif abs(odds) > values.sure:
            bit = code_bit(coder, codable(odds), bit)
        else:
            if stale:
                for lane in range(contexts):
                    key = hashed(guess["keys"][lane], (first * DEPTHS + depth // 4) * 64 + lane)
                    guess["lines"][lane], stale = key, False
            inputs[0] = clamp(odds, 12 * BIT)
            inputs[1] = BIT // 4
            support = 0
            guessed = logistic(odds) // (CERTAIN // ONE)
            for lane in range(contexts):
                seen = history(counters, lane, guess["lines"][lane], node)
                probability = estimate(counters, lane, channel * contexts + lane, seen)
                inputs[2 + 2 * lane] = logit(probability) if seen else 0
                inputs[3 + 2 * lane] = (probability - guessed) >> 7 if seen else 0
                support += seen > 0
            by_depth = 3 * (MOST_CONTEXTS + 1 + depth) + channel
            bit = code_mixed(coder, values.mixer, 3 * support + channel, by_depth, bit)
            update(counters, contexts, contexts, bit)
        low, high = (middle, high) if bit else (low, middle)
        start, end = (split, end) if bit else (start, split)
        depth, node = depth + 1, 2 * node + bit
    return low
