"""Neighbours on a grid of any dimension."""

import itertools
import math

import numpy as np

from segpipe.arrays import Ints


def grid_edges(shape: tuple[int, ...], diagonals: bool = False) -> Ints:
    """Each pair of neighbours once, as (edges, 2) flat indices.

    Those along the first axis come first, in C order; then the second axis's, and so on; then the
    diagonal ones.
    """
    steps = [tuple(int(axis == moved) for axis in range(len(shape))) for moved in range(len(shape))]
    if diagonals:
        around = itertools.product((-1, 0, 1), repeat=len(shape))
        steps += [step for step in around if step > (0,) * len(shape) and step not in steps]
    index = np.arange(math.prod(shape), dtype=np.uint32).reshape(shape)
    tails = {-1: np.s_[1:], 0: np.s_[:], 1: np.s_[:-1]}
    heads = {-step: span for step, span in tails.items()}
    blocks = [[index[tuple(end[d] for d in step)] for end in (tails, heads)] for step in steps]
    edges = np.empty((sum(tail.size for tail, _ in blocks), 2), np.uint32)
    done = 0
    for tail, head in blocks:
        block = edges[done : done + tail.size].reshape(*tail.shape, 2)
        block[..., 0], block[..., 1] = tail, head
        done += tail.size
    return edges
