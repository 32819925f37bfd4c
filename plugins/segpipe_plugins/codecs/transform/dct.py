"""The DCT's bases in integers, and the order in which a block's frequencies are coded."""

import math

import numpy as np

from segpipe.arrays import Ints
from segpipe_plugins.codecs.entropy.network import LANES, Layer

UNIT = 64  # Planes and coefficients are integers, in this fraction of the quantiser's step.
CELL = 4  # The least side of a block. A side of *size* s is CELL << s.
SIZES = 5
ROOT = CELL << (SIZES - 1)
KEPT = LANES  # The frequencies beyond this many along a side are zero.
BASIS_BITS = 16


def _cosines() -> list[int]:
    """2^60 cos(n pi / 128) for a whole turn: by halving a right angle, then Chebyshev's rule."""
    one, first = 1 << 60, 0
    for _ in range(6):
        first = math.isqrt((one + first) * one // 2)
    cosines = [one, first]
    while len(cosines) < 256:
        cosines.append(2 * first * cosines[-1] // one - cosines[-2])
    return cosines


def _bases() -> Ints:
    """(size, frequency, place), orthonormal but for the factor 2^BASIS_BITS; zero past a side."""
    bases = np.zeros((SIZES, KEPT, ROOT), np.int32)
    cosines = np.array(_cosines()) >> 30
    for size in range(SIZES):
        side = CELL << size
        frequencies, places = np.ogrid[: min(side, KEPT), :side]
        norms = np.where(frequencies, *(math.isqrt((each << 60) // side) for each in (2, 1)))
        waves = cosines[frequencies * (2 * places + 1) * (ROOT // side) % 256] * norms
        bases[size, :side, :side] = (waves + (1 << 59 - BASIS_BITS)) >> 60 - BASIS_BITS
    return bases


def _scans() -> Ints:
    """(height's size, width's size, index, 2): the frequencies, from low to high."""
    scans = np.zeros((SIZES, SIZES, KEPT * KEPT, 2), np.uint8)
    for tall, wide in np.ndindex(SIZES, SIZES):
        places = np.indices((min(CELL << tall, KEPT), min(CELL << wide, KEPT))).reshape(2, -1).T
        order = (places @ [ROOT >> tall, ROOT >> wide]).argsort(kind="stable")
        scans[tall, wide, : len(order)] = places[order]
    return scans


BASES = _bases()
SCANS = _scans()
# The bases as one layer with a group for each size, which is a quick and rough transform.
ROUGH = Layer.of((BASES.reshape(-1, ROOT) + 8) >> 4, np.full(SIZES * KEPT, 1 << 11))
