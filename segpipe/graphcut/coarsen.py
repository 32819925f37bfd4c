"""Smaller problems whose sites are groups of sites.

Costs and weights add up, so a labelling of the groups has the energy of the labelling that it
stands for, and a move on them relabels whole groups at once.
"""

from typing import NamedTuple

import numpy as np

from segpipe.arrays import Array, Floats, Ints
from segpipe.graphcut.problem import Problem, pair_cost
from segpipe.jit import float32, inline, int64, kernel

# A site joins only across edges that weigh at least this share of its heaviest. Where costs are
# flat, the boundary runs along the light edges, and a contracted edge can no longer be cut.
HEAVY = 0.55
# Among neighbours that suit a site equally, it prefers the heavier edge and then the smaller group.
LIGHTNESS, CROWDING = 0.1, 0.003
LARGEST_GROUP = 10
GOOD_ENOUGH = 0.05  # A neighbour with a lower score ends the search for a better one.


class Groups(NamedTuple):
    of: Ints  # Each site's group, or -1.
    sizes: Ints
    costs: Floats  # Each row's least is zero. The two rows after the last group's are scratch.


def coarsen(
    problem: Problem, least: Floats, labels: Ints, tolerance: float
) -> tuple[Problem, Ints]:
    """Group neighbours that share a label, a heavy edge and much the same costs.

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
    count = _gather(cheapest, least, labels, tolerance, 1 / float(unit), groups)
    graph = graph.contracted(groups.of, count)
    graph.weights[:] /= unit
    label_costs = problem.label_costs._replace(costs=problem.label_costs.costs / unit)
    return Problem(groups.costs[:count], graph, tables, label_costs), groups.of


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


@inline
def _partner(
    problem: Problem,
    least: Floats,
    labels: Ints,
    limit: float,
    factor: float,
    groups: Groups,
    site: int,
    row: int,
) -> tuple[int, float]:
    """The neighbour that a site, whose costs are in `row`, regrets joining least; and that regret.

    It is -1 if the regret for each unit of the edges between them is nowhere below `limit`.
    """
    graph, tables, (of, sizes, sums) = problem.graph, problem.tables, groups
    end, heaviest = graph.first[site + 1], 0.0
    for arc in range(graph.first[site], end):
        heaviest = max(heaviest, pair_cost(graph.weights, tables, arc, 0, 1))
    best, best_regret = -1, float32(0)
    for arc in range(graph.first[site], end):
        other = graph.heads[arc]
        theirs = of[other] if of[other] >= 0 else row + 1
        if (labels[other] != labels[site]) | (sizes[theirs] >= LARGEST_GROUP):
            continue
        weight = pair_cost(graph.weights, tables, arc, 0, 1)
        for later in range(arc + 1, end if theirs < row else 0):
            in_group = of[graph.heads[later]] == theirs
            weight += pair_cost(graph.weights, tables, later, 0, 1) * in_group
        bias = CROWDING * sizes[theirs] + LIGHTNESS * (1 - weight / heaviest)
        if (weight < HEAVY * heaviest) | (bias >= limit):
            continue
        if theirs > row:
            _load(problem.costs, other, least[other], factor, sums, theirs)
        regret = _least_sum(sums, row, theirs)
        score = regret / (weight * factor) + bias
        if score < limit:
            best, best_regret, limit = other, regret, score
            if score < GOOD_ENOUGH:
                break
    return best, best_regret


@kernel
def _gather(
    problem: Problem, least: Floats, labels: Ints, tolerance: float, factor: float, groups: Groups
) -> int:
    """Join each site to a neighbour or to its group, and count the groups."""
    of, sizes, sums = groups
    count = int64(0)
    for site in range(len(labels)):
        if of[site] >= 0:
            continue
        _load(problem.costs, site, least[site], factor, sums, count)
        other, regret = _partner(problem, least, labels, tolerance, factor, groups, site, count)
        group, row = count, count
        if other >= 0:
            if of[other] >= 0:
                group = of[other]
            else:
                row, of[other], sizes[group] = count + 1, group, 1
                _load(problem.costs, other, least[other], factor, sums, row)
            for label in range(sums.shape[1]):
                sums[group, label] = (sums[group, label] + sums[row, label]) - regret
        of[site] = group
        sizes[group] += 1
        count += group == count
    return count
