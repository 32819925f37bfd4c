"""Choosing a plane's predictors, and one of them for each block."""

import numpy as np

from segpipe import groups, minimize
from segpipe.arrays import Floats, Ints
from segpipe.jit import kernel
from segpipe_plugins.codecs.pixels.frame import BEHIND, BORDER, flat_steps

BLOCK = 8
TAPS = 32
WEIGHT_UNIT = 256
MOST_PREDICTORS = 12
ROUNDS = 4
EDGE_BITS = 0.8  # Two neighbouring blocks with different predictors cost this.
PREDICTOR_BITS = 9.0 * TAPS
ROUNDING = 0.15  # The variance that whole numbers have about any prediction.
RIDGE = 2.0

_AROUND = np.array([(0, -1), (-1, 0), (0, 1), (1, 0), (-1, -1), (-1, 1), (1, -1), (1, 1)])
_AROUND = np.vstack([_AROUND, 2 * _AROUND[:4]])


def taps(channel: int, frames: Ints) -> Ints:
    """(TAPS, 2) flat steps from a pixel. A predictor adds weighted differences to the west's value.

    They are of the pixels behind less the west, and in each earlier plane, of those around less
    the one in the middle.
    """
    width = frames.shape[2] - 2 * BORDER
    around = (0, 12, 8)[channel]
    own = [(step, -1) for step in flat_steps(BEHIND[1 : 1 + TAPS - channel * around], width)]
    middles = -frames[0].size * np.arange(1, channel + 1)
    steps = flat_steps(_AROUND[:around], width)
    return np.array(own + [(middle + step, middle) for middle in middles for step in steps])


def choose(frames: Ints, channel: int) -> tuple[Ints, Ints]:
    """Find (predictors, TAPS) weights and a label for each block, by PEARL's two steps in turn."""
    moments, shape = _moments(frames, channel)
    spread = moments[:, -1] + BLOCK**2 * ROUNDING
    # At first, blocks are classed by how busy they are, and by which way they vary most.
    ranks = spread.argsort().argsort() * (MOST_PREDICTORS // 3) // len(spread)
    lean = moments[:, TAPS * (TAPS + 1)] / spread
    labels: Ints = 3 * ranks + lean.argsort().argsort() * 3 // len(spread)
    for turn in range(ROUNDS + 1):
        labels = groups.compact(labels)[1]
        shares = (labels == np.arange(labels.max() + 1)[:, None]) * (BLOCK**2 / spread)
        sums = (shares.astype(np.float32) @ moments).reshape(-1, TAPS + 1, TAPS + 1).astype(float)
        ridge = RIDGE + 1e-6 * np.trace(sums, axis1=1, axis2=2)[:, None, None] / TAPS
        normal = sums[:, :-1, :-1] + ridge * np.eye(TAPS)
        weights = np.linalg.solve(normal, sums[:, :-1, -1:])[..., 0]
        if turn == ROUNDS:
            break
        errors = np.column_stack([weights, -np.ones(len(weights))]).astype(np.float32)
        squares = moments @ (errors[:, :, None] * errors[:, None]).reshape(len(errors), -1).T
        squares = np.maximum(squares, 0) + BLOCK**2 * ROUNDING
        bits = np.log2(squares).reshape(*shape, -1) * np.float32(BLOCK**2 / 2)
        labels = minimize(bits, EDGE_BITS, label_cost=PREDICTOR_BITS).labels.ravel()
        spread = squares[np.arange(len(labels)), labels]
    return np.rint(weights.clip(-8, 8) * WEIGHT_UNIT).astype(np.int64), labels.reshape(shape)


def _moments(frames: Ints, channel: int) -> tuple[Floats, tuple[int, int]]:
    """For each block, the products of its pixels' differences and targets, summed."""
    height, width = (side - 2 * BORDER for side in frames.shape[1:])
    rows, columns = -(-height // BLOCK), -(-width // BLOCK)
    steps = taps(channel, frames)
    steps = np.vstack([steps, (0, -1)])
    moments = np.empty((rows, columns, TAPS + 1, TAPS + 1), np.float32)
    for row in range(rows):
        samples = np.zeros((columns, BLOCK**2, TAPS + 1), np.float32)
        start = channel * frames[0].size + (row * BLOCK + BORDER) * frames.shape[2] + BORDER
        _gather(frames.ravel(), steps, start, min(BLOCK, height - row * BLOCK), width, samples)
        np.matmul(samples.mT, samples.copy(), out=moments[row])
    return moments.reshape(rows * columns, -1), (rows, columns)


@kernel
def _gather(frame: Ints, steps: Ints, start: int, rows: int, width: int, samples: Floats) -> None:
    for y in range(rows):
        for x in range(width):
            at = start + y * (width + 2 * BORDER) + x
            sample = samples[x // BLOCK]
            for tap in range(len(steps)):
                value = frame[np.uint64(at + steps[tap, 0])] - frame[np.uint64(at + steps[tap, 1])]
                sample[y * BLOCK + x % BLOCK, tap] = value
