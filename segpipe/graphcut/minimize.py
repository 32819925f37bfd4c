"""`segpipe.minimize`: the solver on a user's own costs, with every argument checked."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from segpipe.arrays import Array, Ints
from segpipe.errors import SegpipeError, suggest
from segpipe.graphcut.checks import (
    amounts,
    edge_list,
    indices,
    numbers,
    one_each,
    pair_table,
    subset_of,
)
from segpipe.graphcut.facility import open_greedily
from segpipe.graphcut.graph import INDEX, Graph
from segpipe.graphcut.multilevel import solve
from segpipe.graphcut.problem import EnergyParts, LabelCosts, Problem, evaluate
from segpipe.grids import grid_edges

METHODS = ("expansion", "ufl", "lp")
MOST_ARCS = 2**31 - 1  # PyMaxflow counts them in a C int.
# Kernels read these types in place, and a copy of the costs can be most of the memory.
_NATIVE = tuple(map(np.dtype, (np.float32, np.float64, np.int32, np.int64)))
_LARGEST_EXACT = 2**53


@dataclass(frozen=True)
class Minimum:
    labels: Ints  # From 0, in the shape of the sites.
    energy: EnergyParts
    converged: bool  # It is proven that no move of this kind lowers the energy:
    moves: str  # "expansion"; "swap" where the pairwise cost is no metric; "none" for ufl and lp.
    lower_bound: float | None = None  # From `method="lp"`.


def minimize(
    costs: ArrayLike,
    potts: ArrayLike = 0,
    edges: ArrayLike | None = None,
    label_cost: ArrayLike = 0,
    exact: bool = False,
    *,
    metric: ArrayLike | None = None,
    subset_costs: Iterable[tuple[ArrayLike, float]] = (),
    start: ArrayLike | None = None,
    method: str = "expansion",
) -> Minimum:
    """Minimise sum_p costs[p, L_p] + sum_pq potts_pq metric[L_p, L_q] + the label costs.

    costs: (..., labels) on a grid, or (sites, labels) with `edges`. `inf` forbids a label.
    potts: the weight of every edge, or one for each. A grid's edges are in the order of
        `segpipe.grids.grid_edges`.
    edges: (pairs, 2) sites. A pair given twice counts twice.
    label_cost: paid for each label that is used; one number, or one for each label.
    exact: end only where no move lowers the energy.
    metric: (labels, labels) costs between labels, in place of Potts's 0 and 1.
    subset_costs: (labels, cost) pairs, each paid once if any of its labels is used.
    start: a labelling to improve on.
    method: "expansion"; "ufl", the greedy solver for no pairwise term; or "lp", which rounds
        the linear relaxation of a small problem and gives its `lower_bound`.
    """
    if method not in METHODS:
        raise SegpipeError(f"unknown method '{method}'; {suggest(str(method), METHODS)}")
    given = numbers(costs, "costs")
    if given.ndim < 2 or not given.size:
        raise SegpipeError(f"costs must have shape (..., labels) and no empty axis: {given.shape}")
    shape, count = given.shape[:-1], given.shape[-1]
    table, offset = _cost_table(given.reshape(-1, count))
    problem = Problem(
        table,
        _graph(shape, edges, amounts(potts, "potts"), metric is not None),
        None if metric is None else pair_table(metric, count, "metric")[None],
        LabelCosts.of(
            one_each(amounts(label_cost, "label_cost"), count, "label_cost", "label"),
            [subset_of(subset, count, "subset_costs") for subset in subset_costs],
        ),
    )
    if metric is not None and len(table) > 1 and np.ndim(potts) == 0 and not potts:
        raise SegpipeError("`metric` is multiplied by `potts`, which is 0; pass potts=1 or weights")
    best = problem.cheapest_labels()
    converged, moves, bound = False, "none", None
    if method == "expansion":
        labels, converged = solve(problem, _start(start, problem, shape), exact, best)
        moves = "expansion" if problem.is_metric() else "swap"
    elif exact or start is not None:
        raise SegpipeError(f"method '{method}' takes neither `exact` nor `start`; use 'expansion'")
    elif method == "lp":
        from segpipe.graphcut.relaxation import relax

        labels, bound = relax(problem)
        bound += offset
    elif len(problem.graph.heads):
        raise SegpipeError("method 'ufl' cannot handle pairwise costs; use 'expansion', or potts=0")
    else:
        labels = open_greedily(problem)
    energy = evaluate(problem, labels)
    energy = EnergyParts(energy.data + offset, energy.smoothness, energy.label_cost)
    return Minimum(labels.view(np.int32).reshape(shape), energy, converged, moves, bound)


def _cost_table(costs: Array) -> tuple[Array, float]:
    """The costs as kernels take them, and a constant that was taken off their sum."""
    offset = 0.0
    wide = costs.dtype.kind in "iu" and costs.dtype.itemsize == 8
    if wide and max(int(costs.max()), -int(costs.min())) > _LARGEST_EXACT:
        # Doubles would round away the differences between such integers.
        least = costs.min(axis=1, keepdims=True)
        costs = (costs - least).astype(np.uint64)
        offset = float(least.sum(dtype=float))
    if costs.dtype not in _NATIVE:
        costs = costs.astype(np.float32 if costs.dtype.itemsize <= 2 else np.float64)
    return np.ascontiguousarray(costs), offset


def _graph(shape: tuple[int, ...], edges: ArrayLike | None, weights: Array, tabled: bool) -> Graph:
    sites = int(np.prod(shape))
    if edges is None:
        pairs = grid_edges(shape) if weights.ndim or weights else np.empty((0, 2), INDEX)
    else:
        pairs = edge_list(edges, sites, "edges")
    if max(sites, pairs.size) > MOST_ARCS:
        raise SegpipeError("a problem has at most 2^31 sites and 2^30 edges")
    columns = one_each(weights, len(pairs), "potts", "edge")[:, None]
    return Graph.from_edges(sites, pairs, columns * [0, 1] if tabled else columns)


def _start(start: ArrayLike | None, problem: Problem, shape: tuple[int, ...]) -> Ints | None:
    if start is None:
        return None
    labels = indices(start, problem.costs.shape[1], "start", "label")
    if labels.shape != shape:
        raise SegpipeError(f"start must have the sites' shape {shape}, not {labels.shape}")
    return labels.ravel()
