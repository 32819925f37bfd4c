"""Logarithms, powers and the logistic function in integers, so that every CPU agrees on them.

A logarithm is in 1/256 of a bit. So is a *logit*, which is log2 of the odds of a 1.
"""

import math

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros

from segpipe.coding import ONE
from segpipe.jit import inline, int64

BIT = 256
CERTAIN = 1 << 30  # `logistic` gives fractions of this.
_SURE = 30 * BIT  # The logistic's table has every eighth logit up to this, either way.


def _power(numerator: int) -> int:
    """2^(30 + numerator / 256), rounded down."""
    root = 1 << (30 * BIT + numerator)
    for _ in range(8):
        root = math.isqrt(root)
    return root


_POWERS = np.array([_power(fraction) for fraction in range(BIT)])
_LOGARITHMS = _POWERS.searchsorted(np.arange(513, 1025, 2) << 21).astype(np.int16)
_LOGITS = np.arange(-_SURE, _SURE + 16, 8)
_ODDS = _POWERS[-abs(_LOGITS) % BIT] >> -(-abs(_LOGITS) // BIT)  # Of the less likely bit.
_LOGISTIC = (np.where(_LOGITS < 0, _ODDS, CERTAIN) * CERTAIN // (CERTAIN + _ODDS)).astype(np.int32)


@inline
def log2(value: int) -> int:
    """It reads a positive number's nine leading digits, and so is high by up to 2/256."""
    zeros = int64(leading_zeros(np.uint64(value)))
    digits = np.uint64(value) << np.uint64(zeros) >> np.uint64(55)
    return int64((63 - zeros) * BIT + _LOGARITHMS[digits & np.uint64(255)])


@inline
def exp2(logarithm: int) -> int:
    """The logarithm must be from 0 to 32 bits."""
    return int64(_POWERS[logarithm & 255] << (logarithm >> 8) >> 30)


@inline
def logistic(logit: int) -> int:
    """The probability of a 1. It never falls as the logit rises."""
    place = min(max(logit, -_SURE), _SURE) + _SURE
    low, high = _LOGISTIC[np.uint64(place >> 3)], _LOGISTIC[np.uint64((place >> 3) + 1)]
    return int64(low + ((high - low) * (place & 7) >> 3))


@inline
def logit(probability: int) -> int:
    """The logit of a probability that is in 1/ONE."""
    return log2(probability) - log2(ONE - probability)


@inline
def clamp(value: int, limit: int) -> int:
    return min(max(value, -limit), limit)


@inline
def compand(value: int, knee: int) -> int:
    """log2(1 + |value| / knee), with the value's sign."""
    size = log2(abs(value) + knee) - log2(knee)
    return -size if value < 0 else size
