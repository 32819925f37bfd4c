"""Iterated conditional modes: moves of one site, which cost far less than any cut."""

import numpy as np

from segpipe.arrays import Ints
from segpipe.graphcut.problem import ROUNDING, Problem, pair_cost
from segpipe.jit import kernel

MOST_NEIGHBOURS = 32  # The time for a site grows with the square of their number.


@kernel
def move_singly(problem: Problem, labels: Ints) -> None:
    """Give each site in turn the best of its neighbours' labels. That adds no label cost."""
    graph, costs, tables = problem.graph, problem.costs, problem.tables
    for site in range(len(labels)):
        arcs = range(graph.first[site], graph.first[site + 1])
        own = best = tried = labels[site]
        differs = False
        for arc in arcs:
            differs |= labels[graph.heads[arc]] != own
        if not differs or len(arcs) > MOST_NEIGHBOURS:
            continue
        least = 0.0
        for arc in arcs:
            least += pair_cost(graph.weights, tables, arc, own, labels[graph.heads[arc]])
        least *= 1 - ROUNDING
        for arc in arcs:
            label = labels[graph.heads[arc]]
            if (label == own) | (label == tried):
                continue
            cost, tried = np.float64(costs[site, label]) - costs[site, own], label
            for other in arcs:
                cost += pair_cost(graph.weights, tables, other, label, labels[graph.heads[other]])
            best = label if cost < least else best
            least = min(least, cost)
        labels[site] = best
