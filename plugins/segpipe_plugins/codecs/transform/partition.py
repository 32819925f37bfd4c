"""Choosing each block's shape: the cheapest tree of halvings, by dynamic programming."""

import numpy as np

from segpipe.arrays import Floats, Ints
from segpipe_plugins.codecs.transform.dct import BASES, BASIS_BITS, CELL, KEPT, ROOT, SIZES

WHOLE, ACROSS, DOWN = range(3)  # A block is kept, or halved by a level cut, or by an upright one.

# Costs are in squared steps. A coefficient x costs KNEE ln(1 + x^2 / KNEE): its square while it
# would be dropped, and then what its bits are worth. A block adds its shape and its end.
KNEE = 0.18
BLOCK_COST = 0.5
TIE_BREAK = 0.01  # Two trees can give the same blocks, and this keeps to one of them.

_BASES = [
    np.ascontiguousarray(BASES[size, : CELL << size, : CELL << size] / 2**BASIS_BITS, np.float32)
    for size in range(SIZES)
]


def choose_splits(plane: Floats, height: int, width: int) -> Ints:
    """(height's size, width's size, cell's row, cell's column): what to do with a block there.

    The plane is in steps, and padded from `height` x `width` to whole roots.
    """
    strips = [_leaf_costs(strip) for strip in plane.reshape(-1, ROOT, plane.shape[1])]
    splits = np.zeros((SIZES, SIZES, *(side // CELL for side in plane.shape)), np.uint8)
    best: dict[tuple[int, int], Floats] = {}
    for tall, wide in np.ndindex(SIZES, SIZES):
        whole = np.vstack([strip[tall, wide] for strip in strips]) + BLOCK_COST
        whole[-(-height // (CELL << tall)) :] = whole[:, -(-width // (CELL << wide)) :] = 0
        options = np.full((3, *whole.shape), np.inf, np.float32)
        options[WHOLE] = whole
        if tall:
            options[ACROSS] = best[tall - 1, wide][::2] + best[tall - 1, wide][1::2]
        if wide:
            options[DOWN] = best[tall, wide - 1][:, ::2] + best[tall, wide - 1][:, 1::2] + TIE_BREAK
        best[tall, wide] = options.min(axis=0)
        splits[tall, wide, :: 1 << tall, :: 1 << wide] = options.argmin(axis=0)
    return splits


def transformed(plane: Floats, blocks: Ints) -> Floats:
    """The plane with each block's coefficients in its top left corner."""
    spectra = np.zeros_like(plane)
    shapes = blocks[:, 2] * SIZES + blocks[:, 3]
    for shape in np.unique(shapes):
        tall, wide = divmod(shape, SIZES)
        height, width = CELL << tall, CELL << wide
        rows, columns = (blocks[shapes == shape, :2] // (height, width)).T
        source, target = (a.reshape(len(a) // height, height, -1, width) for a in (plane, spectra))
        target[rows, :KEPT, columns, :KEPT] = (
            _BASES[tall] @ source[rows, :, columns] @ _BASES[wide].T
        )
    return spectra


def _leaf_costs(strip: Floats) -> dict[tuple[int, int], Floats]:
    """For each shape, the cost of every block of that shape in a strip one root high."""
    costs, strip = {}, strip / np.float32(np.sqrt(KNEE))
    for wide, across in enumerate(_BASES):
        rows = (strip.reshape(-1, CELL << wide) @ across.T).reshape(ROOT, -1)
        for tall, down in enumerate(_BASES):
            squares = down @ rows.reshape(-1, CELL << tall, rows.shape[1])
            np.square(squares, out=squares)
            dropped = 0.0
            if ROOT in (CELL << tall, CELL << wide):
                blocks = strip.reshape(len(squares), CELL << tall, -1, CELL << wide)
                dropped = np.einsum("ayBx,ayBx->aB", blocks, blocks) - _sums(squares, len(across))
            squares[:, 0, :: len(across)] = 0  # The mean is predicted well whatever the shape.
            squares += 1
            costs[tall, wide] = KNEE * (_sums(np.log(squares, out=squares), len(across)) + dropped)
    return costs


def _sums(values: Floats, width: int) -> Floats:
    """Over each block of (rows of blocks, height, columns of blocks x width) values."""
    columns = np.ones(values.shape[1], np.float32) @ values
    return (columns.reshape(-1, width) @ np.ones(width, np.float32)).reshape(len(values), -1)
