"""Checks on what users and plugins pass to the solver. Kernels check nothing, not even bounds."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from segpipe.arrays import Array, Floats, Ints
from segpipe.errors import SegpipeError
from segpipe.graphcut.graph import INDEX


def pair_table(table: ArrayLike, count: int, name: str) -> Floats:
    """Costs between labels, in the form that `Problem.tables` promises."""
    costs = np.array(amounts(table, name), float, order="C")
    if costs.shape != (count, count):
        raise SegpipeError(f"{name} must have shape ({count}, {count}), not {costs.shape}")
    if costs.diagonal().any():
        raise SegpipeError(f"{name} must be zero on its diagonal: equal labels cost nothing")
    if (abs(costs - costs.T) > 1e-9 * costs).any():
        raise SegpipeError(f"{name} must be symmetric, since an edge has no direction")
    symmetric: Floats = np.minimum(costs, costs.T)
    return symmetric


def numbers(values: ArrayLike, name: str) -> Array:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise SegpipeError(f"{name} is not a rectangular array") from error
    if array.dtype.kind not in "biuf":
        raise SegpipeError(f"{name} must hold real numbers, not {array.dtype}")
    return array


def amounts(values: ArrayLike, name: str) -> Array:
    array = numbers(values, name)
    if array.size and not 0 <= array.min() <= array.max() < np.inf:
        bad = array.flat[np.argmin((array >= 0) & (array < np.inf))]
        raise SegpipeError(f"{name} must be finite and not negative, but holds {bad}")
    return array


def one_each(values: Array, count: int, name: str, what: str) -> Floats:
    if values.ndim and values.shape != (count,):
        raise SegpipeError(
            f"{name} must be one number, or {count}: one for each {what}; "
            f"its shape is {values.shape}"
        )
    return np.full(count, values, float)


def indices(values: ArrayLike, count: int, name: str, what: str) -> Ints:
    array = numbers(values, name)
    if array.dtype.kind == "f" and (array != np.round(array)).any():
        raise SegpipeError(f"{name} must hold whole numbers")
    if array.size and not 0 <= array.min() <= array.max() < count:
        bad = array.min() if array.min() < 0 else array.max()
        raise SegpipeError(f"{name} names {what} {bad}, out of the range 0 to {count - 1}")
    return array.astype(INDEX, order="C", copy=False)


def edge_list(edges: ArrayLike, sites: int, name: str) -> Ints:
    pairs = indices(edges, sites, name, "site")
    if pairs.size and (pairs.ndim != 2 or pairs.shape[1] != 2):
        raise SegpipeError(f"{name} must have shape (pairs, 2), not {pairs.shape}")
    return pairs.reshape(-1, 2)


def subset_of(subset: Any, count: int, name: str) -> tuple[Ints, float]:
    """The distinct labels of a (labels, cost) pair, and its cost."""
    try:
        labels, cost = subset
        members, amount = list(labels), amounts(cost, name).item()
    except (TypeError, ValueError) as error:
        raise SegpipeError(f"{name} must be (labels, cost) pairs, as in [([0, 1], 5)]") from error
    return np.unique(indices(members, count, name, "label")), float(amount)
