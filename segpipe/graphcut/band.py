"""Improving the labels of some sites while the rest hold still, without a table for all."""

from collections.abc import Callable

import numpy as np

from segpipe.arrays import Bools, Floats, Ints
from segpipe.graphcut.moves import Effort, Mover
from segpipe.graphcut.problem import INDEX, Graph, LabelCosts, Problem, Tables, pair_cost
from segpipe.jit import kernel

MOST_ENTRIES = 1 << 24  # Of a cost table. A larger band is solved a stretch at a time.
# A band is thin, so its moves are small and need no coarser level.
EFFORT = Effort(sweeps=2, doubt=0.3, pull=1.0, rings=8)


def near_boundaries(graph: Graph, labels: Ints, width: int) -> Ints:
    """The sites within `width` edges of one with another label."""
    near = np.zeros(len(labels), bool)
    for _ in range(width):
        _widen(graph, labels, near.copy(), near)
    return near.nonzero()[0]


def improve(
    graph: Graph,
    tables: Tables,
    labels: Ints,
    count: int,
    band: Ints,
    price: Callable[[Ints], Floats],
) -> None:
    """Relabel `band` in place. `price` gives a new (sites, count) table for some of its sites.

    Label costs play no part, so the energy never rises if all `count` labels are in use.
    """
    numbers = np.full(len(labels), -1, np.int32)
    stretch = max(1, MOST_ENTRIES // count)
    free = LabelCosts.of(np.zeros(count))
    for start in range(0, len(band), stretch):
        sites = band[start : start + stretch]
        costs = price(sites)
        arcs = int((graph.first[sites + 1] - graph.first[sites]).sum())
        first, heads = np.zeros(len(sites) + 1, INDEX), np.empty(arcs, INDEX)
        inner = Graph(first, heads, np.empty((arcs, graph.weights.shape[1])))
        numbers[sites] = np.arange(len(sites))
        _restrict(graph, tables, labels, sites, numbers, costs, inner)
        numbers[sites] = -1
        inner = Graph(first, heads[: first[-1]], inner.weights[: first[-1]])
        problem = Problem(costs, inner, tables, free)
        relabelled = labels[sites]
        Mover(problem, relabelled, swaps=not problem.is_metric()).descend(EFFORT)
        labels[sites] = relabelled


@kernel
def _widen(graph: Graph, labels: Ints, before: Bools, near: Bools) -> None:
    for site in range(len(labels)):
        for arc in range(graph.first[site], graph.first[site + 1]):
            near[site] |= before[graph.heads[arc]] | (labels[graph.heads[arc]] != labels[site])


@kernel
def _restrict(
    graph: Graph,
    tables: Tables,
    labels: Ints,
    sites: Ints,
    numbers: Ints,
    costs: Floats,
    inner: Graph,
) -> None:
    """Keep the edges among `sites`, and add those to other sites to the costs."""
    arcs = 0
    for index, site in enumerate(sites):
        for arc in range(graph.first[site], graph.first[site + 1]):
            other = graph.heads[arc]
            if numbers[other] < 0:
                held = labels[other]
                for label in range(costs.shape[1]):
                    costs[index, label] += pair_cost(graph.weights, tables, arc, label, held)
                continue
            inner.heads[arcs] = numbers[other]
            for term in range(graph.weights.shape[1]):
                inner.weights[arcs, term] = graph.weights[arc, term]
            arcs += 1
        inner.first[index + 1] = arcs
