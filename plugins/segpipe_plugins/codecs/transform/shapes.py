"""Coding a plane's tree of blocks, from the shapes above, to the left and in earlier planes."""

import numpy as np

from segpipe.arrays import Ints
from segpipe.coding.arithmetic import Coder
from segpipe.coding.fixed import BIT
from segpipe.jit import inline, int64, kernel
from segpipe_plugins.codecs.expert import Expert, consult, decide
from segpipe_plugins.codecs.transform.dct import CELL, ROOT, SIZES
from segpipe_plugins.codecs.transform.partition import ACROSS, DOWN, WHOLE

IS_SPLIT, IS_DOWN = range(2)
HEADS = 2
# What is known of each cell of each plane: its block's two sizes, and how full that block is.
TALL, WIDE, FULLNESS = range(3)


def code_shapes(
    coder: Coder, expert: Expert, splits: Ints, cells: Ints, plane: int, size: tuple[int, int]
) -> Ints:
    """The blocks in coding order, as (top, left, height's size, width's size). Fills `cells`."""
    blocks = np.empty((cells[0, ..., 0].size, 4), np.int64)
    stack = np.empty((2 * SIZES, 6), np.int64)
    return blocks[: _code_trees(coder, expert, splits, cells, plane, *size, stack, blocks)]


@inline
def _compare(features: Ints, at: int, cells: Ints, row: int, column: int, node: Ints) -> None:
    """How much larger the block of another cell is than this one, each way."""
    inside = row >= 0 and column >= 0
    for side in TALL, WIDE:
        features[at + side] = (cells[row, column, side] - node[2 + side]) * BIT if inside else 0


@inline
def _describe(features: Ints, cells: Ints, plane: int, node: Ints) -> None:
    row, column = node[0] // CELL, node[1] // CELL
    tall, wide = node[2], node[3]
    for index in range(3):  # At the start, the middle and the end of each side.
        down, across = ((1 << tall) - 1) * index // 2, ((1 << wide) - 1) * index // 2
        _compare(features, 4 * index, cells[plane], row - 1, column + across, node)
        _compare(features, 4 * index + 2, cells[plane], row + down, column - 1, node)
    for earlier in range(2):
        for corner in range(4):
            down, across = (corner >> 1) * (1 << tall) // 2, (corner & 1) * (1 << wide) // 2
            known, at = earlier < plane, 12 + 12 * earlier + 3 * corner
            other = cells[earlier * known]
            _compare(features, at, other, row + down if known else -1, column + across, node)
            features[at + 2] = other[row + down, column + across, FULLNESS] * 8 * known
    for size in range(SIZES):
        features[36 + size], features[41 + size] = BIT * (tall == size), BIT * (wide == size)
    for kind in range(3):
        features[46 + kind], features[49 + kind] = BIT * (plane == kind), BIT * (node[4] == kind)
    features[52], features[53], features[54] = BIT * node[5], BIT * (row == 0), BIT * (column == 0)


@kernel
def _code_trees(
    coder: Coder,
    expert: Expert,
    splits: Ints,
    cells: Ints,
    plane: int,
    height: int,
    width: int,
    stack: Ints,
    blocks: Ints,
) -> int:
    """A node is a block, how its parent was split, and whether it is the second half."""
    count, across = 0, cells.shape[2] * CELL // ROOT
    for root in range(cells.shape[1] * CELL // ROOT * across):
        node, depth = stack[0], 1
        node[0], node[1] = root // across * ROOT, root % across * ROOT
        node[4], node[5] = WHOLE, 0
        node[2] = node[3] = SIZES - 1
        while depth:
            node = stack[depth - 1]
            row, column = node[0] // CELL, node[1] // CELL
            tall, wide = node[2], node[3]
            wanted, split = splits[tall, wide, row, column], WHOLE
            if (tall or wide) and node[0] < height and node[1] < width:
                _describe(expert.features, cells, plane, node)
                consult(expert)
                own = HEADS * (1 + plane)
                if decide(coder, expert, int64(IS_SPLIT), own + IS_SPLIT, int64(wanted != WHOLE)):
                    down = int64(wanted == DOWN if tall and wide else wide > 0)
                    if tall and wide:
                        down = decide(coder, expert, int64(IS_DOWN), own + IS_DOWN, down)
                    split = ACROSS + down
            if split == WHOLE:
                for field in range(4):
                    blocks[count, field] = node[field]
                for y in range(row, row + (1 << tall)):
                    for x in range(column, column + (1 << wide)):
                        cells[plane, y, x, TALL], cells[plane, y, x, WIDE] = tall, wide
                count, depth = count + 1, depth - 1
                continue
            axis = split - ACROSS
            node[2 + axis] = node[2 + axis] - 1
            node[4], node[5] = split, 0
            for field in range(6):
                stack[depth, field] = node[field]
            node[axis] = node[axis] + (CELL << node[2 + axis])
            node[5] = 1
            depth = depth + 1
    return count
