"""Coding a label for each pixel, from the labels above it and to its left."""

import numpy as np

from segpipe.arrays import Ints
from segpipe.coding.arithmetic import NUMBER_CONTEXTS, Coder, code_counted, code_number, new_counts
from segpipe.errors import SegpipeError
from segpipe.jit import inline, int64, kernel

_PATTERNS = 1 << 8
_REMEMBERED = 6


def code_labels(coder: Coder, labels: Ints, count: int) -> None:
    """Write a (height, width) int32 map of labels below `count`, or read it into `labels`."""
    counts = new_counts((3 + _REMEMBERED) * _PATTERNS), new_counts(NUMBER_CONTEXTS)
    guesses = np.full((count, 3 + _REMEMBERED), -1)
    if count > 1 and not _code_labels(coder, labels, guesses, *counts):
        raise SegpipeError("a label is out of range")


@inline
def _at(labels: Ints, row: int, column: int, otherwise: int) -> int:
    inside = row >= 0 and 0 <= column < labels.shape[1]
    return int(labels[row, column]) if inside else otherwise


@kernel
def _code_labels(coder: Coder, labels: Ints, guesses: Ints, matches: Ints, numbers: Ints) -> bool:
    """Ask whether a pixel has one of a few likely labels, or else spell it out.

    They are those to its west, north and north-east, then the latest others to follow the west's.
    Each question's context is which of the pixels nearby agree with each other.
    """
    for row in range(labels.shape[0]):
        for column in range(labels.shape[1]):
            west = _at(labels, row, column - 1, _at(labels, row - 1, column, int64(0)))
            north = _at(labels, row - 1, column, west)
            north_east = _at(labels, row - 1, column + 1, north)
            north_west = _at(labels, row - 1, column - 1, north)
            pattern = (
                (west == north)
                | (north == north_east) << 1
                | (north == north_west) << 2
                | (west == north_west) << 3
                | (west == north_east) << 4
                | (west == _at(labels, row, column - 2, west)) << 5
                | (north == _at(labels, row - 2, column, north)) << 6
                | (north_east == _at(labels, row - 1, column + 2, north_east)) << 7
            )
            label, likely = int64(labels[row, column]), guesses[west]
            likely[0], likely[1], likely[2] = west, north, north_east
            found, rank = -1, -1
            while found < 0 and rank + 1 < len(likely):
                rank += 1
                new = likely[rank] >= 0
                for earlier in range(min(rank, 3)):
                    new &= likely[earlier] != likely[rank]
                context = rank * _PATTERNS + pattern * (rank < 3)
                if new and code_counted(coder, matches, context, int64(label == likely[rank])):
                    found = likely[rank]
            if found < 0:
                found = code_number(coder, numbers, label)
            if found >= len(guesses):
                return False
            if rank >= 3:
                for later in range(rank, 3, -1):
                    likely[later] = likely[later - 1]
                likely[3] = found
            labels[row, column] = found
    return True
