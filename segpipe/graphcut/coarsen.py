"""Smaller problems whose sites are groups of sites.

Costs and weights add up, so a labelling of the groups has the energy of the labelling that it
stands for, and a move on them relabels whole groups at once.
"""

from typing import NamedTuple

import numpy as np

from segpipe.arrays import Array, Floats, Ints
from segpipe.graphcut.problem import INDEX, Graph, Problem, pair_cost
from segpipe.jit import float32, inline, kernel

# Where costs are flat, this share of an edge for each member steers a site to the smaller group.
CROWDING = 0.02
LARGEST_GROUP = 12


class Groups(NamedTuple):
    of: Ints  # Each site's group, or -1.
    sizes: Ints
    costs: Floats  # Each row's least is zero. The two rows after the last group's are scratch.


def coarsen(
    problem: Problem, least: Floats, labels: Ints, tolerance: float
) -> tuple[Problem, Ints]:
    """Group neighbours that share a label and have much the same wishes.

    Two groups join if one label for both costs them less than `tolerance` times the edges between
    them. Returns the problem on the groups, and each site's group.

    Its costs are single precision, to halve their memory. To fit that range whatever the input's
    magnitude, each site's `least` cost is taken off, and the unit is the mean edge weight.
    """
    graph, tables = problem.graph, problem.tables
    count = len(labels)
    unit = graph.weights.mean() * (1 if tables is None else tables.max() or 1)
    groups = Groups(
        np.full(count, -1, np.int32),
        np.zeros(count + 2, np.int32),
        np.empty((count + 2, problem.costs.shape[1]), np.float32),
    )
    cheapest = problem._replace(tables=problem.extreme_tables()[0])
    count = _gather(cheapest, least, labels, tolerance, 1 / unit, groups)
    graph = contract_graph(graph, groups.of, count)
    graph.weights[:] /= unit
    label_costs = problem.label_costs._replace(costs=problem.label_costs.costs / unit)
    return Problem(groups.costs[:count], graph, tables, label_costs), groups.of


def contract_graph(graph: Graph, groups: Ints, count: int) -> Graph:
    """The graph between groups, with the weights of parallel edges summed."""
    groups = groups.astype(INDEX)
    first = np.zeros(count + 1, INDEX)
    heads = np.empty_like(graph.heads)
    coarse = Graph(first, heads, np.empty_like(graph.weights))
    latest, previous = np.full(count, -1, np.int32), np.empty(len(groups), np.int32)
    _sum_arcs(graph, groups, latest, previous, np.full(count, -1, np.int32), coarse)
    return Graph(first, heads[: first[-1]], coarse.weights[: first[-1]])


@inline
def _least_sum(sums: Floats, a: int, b: int) -> float:
    """The least of the sum of two rows. None is negative, so their bits sort as integers do."""
    least = np.int32(0x7F800000)
    for label in range(sums.shape[1]):
        least = min(least, np.float32(sums[a, label] + sums[b, label]).view(np.int32))
    return float32(np.int32(least).view(np.float32))


@inline
def _load(costs: Array, site: int, least: float, factor: float, sums: Floats, row: int) -> None:
    for label in range(costs.shape[1]):
        sums[row, label] = (costs[site, label] - least) * factor


@kernel
def _gather(
    problem: Problem, least: Floats, labels: Ints, tolerance: float, factor: float, groups: Groups
) -> int:
    """Join each site to the neighbour, or the neighbour's group, that it regrets least."""
    first, heads, weights = problem.graph
    costs = problem.costs
    of, sizes, sums = groups
    count = 0
    for site in range(len(labels)):
        if of[site] >= 0:
            continue
        _load(costs, site, least[site], factor, sums, count)
        best, best_ratio = -1, tolerance
        best_regret = float32(0)
        loaded = -1
        for arc in range(first[site], first[site + 1]):
            other = heads[arc]
            row = of[other]
            if labels[other] != labels[site] or (row >= 0 and sizes[row] >= LARGEST_GROUP):
                continue
            weight = pair_cost(weights, problem.tables, arc, 0, 1)
            if row < 0:
                row, loaded = count + 1, other
                _load(costs, other, least[other], factor, sums, row)
            for later in range(arc + 1, first[site + 1]):
                in_group = of[heads[later]] == row
                weight += pair_cost(weights, problem.tables, later, 0, 1) * in_group
            regret = _least_sum(sums, count, row)
            ratio = regret / (weight * factor) + CROWDING * sizes[row]
            if ratio < best_ratio:
                best, best_ratio, best_regret = other, ratio, regret
        group = count if best < 0 or of[best] < 0 else of[best]
        row = count
        if best >= 0:
            if group == count:
                row, of[best], sizes[group] = count + 1, group, 1
                if loaded != best:
                    _load(costs, best, least[best], factor, sums, row)
            for label in range(costs.shape[1]):
                sums[group, label] = (sums[group, label] + sums[row, label]) - best_regret
        of[site] = group
        sizes[group] += 1
        count += group == count
    return count


@kernel
def _sum_arcs(
    graph: Graph, groups: Ints, latest: Ints, previous: Ints, slots: Ints, coarse: Graph
) -> None:
    """Chain each group's sites through `latest` and `previous`, then walk the chains."""
    for site in range(len(groups)):
        previous[site] = latest[groups[site]]
        latest[groups[site]] = site
    arcs = 0
    for group in range(len(latest)):
        site = latest[group]
        while site >= 0:
            for arc in range(graph.first[site], graph.first[site + 1]):
                other = groups[graph.heads[arc]]
                if other == group:
                    continue
                fresh = slots[other] < coarse.first[group]
                if fresh:
                    slots[other], coarse.heads[arcs] = arcs, other
                    arcs += 1
                for term in range(graph.weights.shape[1]):
                    before = 0.0 if fresh else coarse.weights[slots[other], term]
                    coarse.weights[slots[other], term] = before + graph.weights[arc, term]
            site = previous[site]
        coarse.first[group + 1] = arcs
