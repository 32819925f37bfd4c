"""A tile's pixels as one flat array with a border, so that a neighbour is a constant step away."""

import numpy as np

from segpipe.arrays import Array, Ints
from segpipe.jit import inline

BORDER = 4
# (rows, columns) to the pixels already coded, from the nearest.
BEHIND = np.array(
    sorted(
        ((y, x) for y in range(-BORDER, 1) for x in range(-BORDER, BORDER + 1) if (y, x) < (0, 0)),
        key=lambda step: (step[0] ** 2 + step[1] ** 2, -step[0], step[1]),
    )
)


def framed(values: Array) -> Array:
    """(..., height, width) values with the border around them, which repeats their edge."""
    return np.pad(values, [(0, 0)] * (values.ndim - 2) + [(BORDER, BORDER)] * 2, "edge")


def inside(frame: Array) -> Array:
    return frame[..., BORDER:-BORDER, BORDER:-BORDER]


def flat_steps(steps: Ints, width: int) -> Ints:
    return steps[:, 0] * (width + 2 * BORDER) + steps[:, 1]


@inline
def place(frame: Ints, at: int, y: int, x: int, width: int, value: int) -> None:
    """Set a pixel, and those of the border that later pixels will see in its stead."""
    stride = width + 2 * BORDER
    frame[at] = value
    if y == 0 or x == 0 or x == width - 1:
        for step in range(1, BORDER + 1):
            if y == 0:
                for ahead in range(BORDER + 1):
                    frame[at - step * stride + ahead] = value
            if x == 0:
                frame[at - step] = frame[at + stride - step] = value
            if x == width - 1:
                frame[at + step] = value
