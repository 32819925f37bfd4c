"""Improving the labels of some sites while the rest hold still, without a table for all."""

from collections.abc import Callable

import numpy as np

from segpipe.arrays import Bools, Floats, Ints
from segpipe.graphcut.graph import INDEX, Graph
from segpipe.graphcut.multilevel import refine
from segpipe.graphcut.problem import LabelCosts, Problem, Tables, pair_cost
from segpipe.jit import kernel

MOST_ENTRIES = 1 << 24  # Of a cost table. A larger band is solved a stretch at a time.


def near_boundaries(graph: Graph, labels: Ints, width: int) -> Ints:
    """The sites within `width` edges of one with another label."""
    bordering = np.zeros(len(labels), bool)
    _mark_borders(graph, labels, bordering)
    return graph.around(bordering, width - 1)


def improve_band(
    graph: Graph,
    tables: Tables,
    labels: Ints,
    count: int,
    band: Ints,
    costs_of: Callable[[Ints], Floats],
) -> None:
    """Relabel `band` in place. `costs_of` gives a new (sites, count) table for some of its sites.

    Label costs play no part, so the energy never rises if all `count` labels are in use.
    """
    numbers = np.full(len(labels), -1, np.int32)
    stretch = max(1, MOST_ENTRIES // count)
    free = LabelCosts.of(np.zeros(count))
    for start in range(0, len(band), stretch):
        sites = band[start : start + stretch]
        costs = costs_of(sites)
        most = int((graph.first[sites + 1] - graph.first[sites]).sum()) // 2
        edges, weights = np.empty((most, 2), INDEX), np.empty((most, graph.weights.shape[1]))
        numbers[sites] = np.arange(len(sites))
        inner = _restrict(graph, tables, labels, sites, numbers, costs, edges, weights)
        numbers[sites] = -1
        within = Graph.from_edges(len(sites), edges[:inner], weights[:inner])
        problem = Problem(costs, within, tables, free)
        relabelled = labels[sites]
        refine(problem, relabelled)
        labels[sites] = relabelled


@kernel
def _mark_borders(graph: Graph, labels: Ints, bordering: Bools) -> None:
    for site in range(len(labels)):
        for arc in range(graph.first[site], graph.first[site + 1]):
            bordering[site] |= labels[graph.heads[arc]] != labels[site]


@kernel
def _restrict(
    graph: Graph,
    tables: Tables,
    labels: Ints,
    sites: Ints,
    numbers: Ints,
    costs: Floats,
    edges: Ints,
    weights: Floats,
) -> int:
    """List and count the edges among `sites`, and add those to other sites to the costs."""
    count = 0
    for index, site in enumerate(sites):
        for arc in range(graph.first[site], graph.first[site + 1]):
            other = graph.heads[arc]
            if numbers[other] < 0:
                held = labels[other]
                for label in range(costs.shape[1]):
                    costs[index, label] += pair_cost(graph.weights, tables, arc, label, held)
            elif numbers[other] < index:
                edges[count, 0], edges[count, 1] = numbers[other], index
                for term in range(weights.shape[1]):
                    weights[count, term] = graph.weights[arc, term]
                count += 1
    return count
