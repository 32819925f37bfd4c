"""Coding a plane's tree of blocks, from the shapes above, to the left and in earlier planes."""

from typing import NamedTuple

import numpy as np

from segpipe.arrays import Ints
from segpipe.coding import Coder, Tile
from segpipe.jit import inline, int64, kernel
from segpipe_plugins.codecs.entropy.context import ContextModel, code_decision, predict
from segpipe_plugins.codecs.entropy.fixed import BIT
from segpipe_plugins.codecs.transform.dct import CELL, ROOT, SIZES
from segpipe_plugins.codecs.transform.partition import ACROSS, DOWN, WHOLE

IS_SPLIT, IS_DOWN = range(2)
HEADS = 2
# What is known of each cell of each plane: its block's two sizes, and how full that block is.
TALL, WIDE, FULLNESS = range(3)
# A node of the tree is a block, how its parent was split, and whether it is the second half.
TOP, LEFT, HEIGHT, WIDTH, PARENT, SECOND, FIELDS = range(7)
# The first slot of each group of the network's features, after twelve for the blocks around.
EARLIER, HEIGHTS, WIDTHS, PLANES, PARENTS, IS_SECOND, AT_EDGE = 12, 36, 41, 46, 49, 52, 53


class Canvas(NamedTuple):
    """The decoded planes, and what is known of their cells, padded to whole roots."""

    planes: Ints
    cells: Ints
    size: tuple[int, int]

    @classmethod
    def blank(cls, height: int, width: int, count: int) -> Canvas:
        rows, columns = (-(-side // ROOT) * ROOT for side in (height, width))
        cells = np.zeros((count, rows // CELL, columns // CELL, 3), np.int8)
        return cls(np.zeros((count, rows, columns), np.int16), cells, (height, width))

    def blank_tile(self, tile: Tile) -> Canvas:
        height, width = (min(s.stop, end) - s.start for s, end in zip(tile, self.size, strict=True))
        return Canvas.blank(height, width, len(self.planes))

    def paste(self, tile: Tile, part: Canvas) -> None:
        self.planes[:, *tile] = part.planes
        self.cells[:, *(slice(s.start // CELL, s.stop // CELL) for s in tile)] = part.cells

    def labels(self) -> Ints:
        """The first plane's shapes."""
        shapes = self.cells[0, ..., TALL] * SIZES + self.cells[0, ..., WIDE]
        return shapes.repeat(CELL, 0).repeat(CELL, 1)[: self.size[0], : self.size[1]]


def code_shapes(coder: Coder, model: ContextModel, splits: Ints, part: Canvas, plane: int) -> Ints:
    """Fill the cells, and list the blocks as (top, left, height's size, width's size)."""
    blocks = np.empty((part.cells[0, ..., 0].size, 4), np.int64)
    stack = np.empty((2 * SIZES, FIELDS), np.int64)
    return blocks[: _code_trees(coder, model, splits, part, plane, stack, blocks)]


@inline
def _compare(features: Ints, at: int, cells: Ints, row: int, column: int, node: Ints) -> None:
    """How much larger the block of another cell is than this one, each way."""
    inside = row >= 0 and column >= 0
    for side in TALL, WIDE:
        features[at + side] = (
            (cells[row, column, side] - node[HEIGHT + side]) * BIT if inside else 0
        )


@inline
def _describe(features: Ints, cells: Ints, plane: int, node: Ints) -> None:
    row, column = node[TOP] // CELL, node[LEFT] // CELL
    tall, wide = node[HEIGHT], node[WIDTH]
    for index in range(3):  # At the start, the middle and the end of each side.
        down, across = ((1 << tall) - 1) * index // 2, ((1 << wide) - 1) * index // 2
        _compare(features, 4 * index, cells[plane], row - 1, column + across, node)
        _compare(features, 4 * index + 2, cells[plane], row + down, column - 1, node)
    for earlier in range(2):
        for corner in range(4):
            down, across = (corner >> 1) * (1 << tall) // 2, (corner & 1) * (1 << wide) // 2
            known, at = earlier < plane, EARLIER + 12 * earlier + 3 * corner
            other = cells[earlier * known]
            _compare(features, at, other, row + down if known else -1, column + across, node)
            features[at + 2] = other[row + down, column + across, FULLNESS] * 8 * known
    for size in range(SIZES):
        features[HEIGHTS + size] = BIT * (tall == size)
        features[WIDTHS + size] = BIT * (wide == size)
    for kind in range(3):
        features[PLANES + kind] = BIT * (plane == kind)
        features[PARENTS + kind] = BIT * (node[PARENT] == kind)
    features[IS_SECOND] = BIT * node[SECOND]
    features[AT_EDGE], features[AT_EDGE + 1] = BIT * (row == 0), BIT * (column == 0)


@kernel
def _code_trees(
    coder: Coder,
    model: ContextModel,
    splits: Ints,
    part: Canvas,
    plane: int,
    stack: Ints,
    out: Ints,
) -> int:
    cells, (height, width) = part.cells, part.size
    count, across = 0, cells.shape[2] * CELL // ROOT
    for root in range(cells.shape[1] * CELL // ROOT * across):
        node, depth = stack[0], 1
        node[TOP], node[LEFT] = root // across * ROOT, root % across * ROOT
        node[PARENT], node[SECOND] = WHOLE, 0
        node[HEIGHT] = node[WIDTH] = SIZES - 1
        while depth:
            node = stack[depth - 1]
            row, column = node[TOP] // CELL, node[LEFT] // CELL
            tall, wide = node[HEIGHT], node[WIDTH]
            wanted, split = splits[tall, wide, row, column], WHOLE
            if (tall or wide) and node[TOP] < height and node[LEFT] < width:
                _describe(model.features, cells, plane, node)
                predict(model)
                own, splitting = HEADS * (1 + plane), int64(wanted != WHOLE)
                if code_decision(coder, model, int64(IS_SPLIT), own + IS_SPLIT, splitting):
                    down = int64(wanted == DOWN if tall and wide else wide > 0)
                    if tall and wide:
                        down = code_decision(coder, model, int64(IS_DOWN), own + IS_DOWN, down)
                    split = ACROSS + down
            if split == WHOLE:
                for field in range(4):
                    out[count, field] = node[field]
                for y in range(row, row + (1 << tall)):
                    for x in range(column, column + (1 << wide)):
                        cells[plane, y, x, TALL], cells[plane, y, x, WIDE] = tall, wide
                count, depth = count + 1, depth - 1
                continue
            axis = split - ACROSS
            node[HEIGHT + axis] = node[HEIGHT + axis] - 1
            node[PARENT], node[SECOND] = split, 0
            for field in range(FIELDS):
                stack[depth, field] = node[field]
            node[axis] = node[axis] + (CELL << node[HEIGHT + axis])
            node[SECOND] = 1
            depth = depth + 1
    return count
