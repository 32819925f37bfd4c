"""Coding a label for each pixel, from the labels above it and to its left."""

import numpy as np

from segpipe.arrays import Ints
from segpipe.coding.arithmetic import NUMBER_CONTEXTS, Coder, code_counted, code_number, new_counts
from segpipe.errors import SegpipeError
from segpipe.jit import inline, kernel

_PATTERNS = 1 << 8


def code_labels(coder: Coder, labels: Ints, count: int) -> None:
    """Write a (height, width) int32 map of labels below `count`, or read it into `labels`."""
    counts = new_counts(3 * _PATTERNS), new_counts(NUMBER_CONTEXTS)
    if count > 1 and not _code_labels(coder, labels, count, *counts):
        raise SegpipeError("a label is out of range")


@inline
def _at(labels: Ints, row: int, column: int, otherwise: int) -> int:
    inside = row >= 0 and 0 <= column < labels.shape[1]
    return int(labels[row, column]) if inside else otherwise


@kernel
def _code_labels(coder: Coder, labels: Ints, count: int, matches: Ints, numbers: Ints) -> bool:
    """Ask whether a pixel has the label to its west, north or north-east; else spell it out.

    Each question's context is which of the pixels nearby agree with each other.
    """
    for row in range(labels.shape[0]):
        for column in range(labels.shape[1]):
            west = _at(labels, row, column - 1, _at(labels, row - 1, column, np.int64(0)))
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
            label, found = np.int64(labels[row, column]), -1
            for rank, guess in enumerate((west, north, north_east)):
                asked = (rank > 0 and guess == west) or (rank > 1 and guess == north)
                context = rank * _PATTERNS + pattern
                if not asked and code_counted(coder, matches, context, np.int64(label == guess)):
                    found = guess
                    break
            if found < 0:
                found = code_number(coder, numbers, label)
            if found >= count:
                return False
            labels[row, column] = found
    return True
