"""The region of one move: the sites that it has looked at, and the flow between them.

In a move, each site keeps its label or switches to alpha. Switching a set S changes the energy by

    the sum of unary[p] over p in S  +  the sum of residual[p -> q] over the arcs that leave S.

A site with a negative unary term has a *deficit*, and any other a *surplus*. Pushing an amount
along an arc changes the two unary terms and the two residuals, but not that sum for any S. Only a
set that holds a deficit can gain, and most deficits are covered by a surplus a few edges away. A
few rounds of pushes therefore leave little for the max-flow, and never visit most sites.

A move that need not be the best gives each site a *handicap*, a surplus that it has for as long as
it stays out of the max-flow's network. That keeps the network small.
"""

from typing import NamedTuple

import numpy as np

from segpipe.arrays import Array, Floats, Ints
from segpipe.graphcut.graph import INDEX
from segpipe.graphcut.problem import Problem, pair_cost
from segpipe.jit import inline, int64, step

# A site's state. Those in the network have their node's number instead.
UNSEEN, SEEN, SWITCHES, CHANGED = -1, -2, -3, -4
ANY_LABEL = -1
UNREACHABLE = 1 << 30
BATCH = 256  # So many sites get all their rounds of pushes at once, while they are in the cache.

MOVE = np.dtype(
    [
        ("alpha", np.int64),
        ("donor", np.int64),  # The one label whose sites may switch, or ANY_LABEL.
        ("handicap", float),  # As a share of a site's capacities.
        ("seen", np.int64),  # The length in use of Region.seen.
    ]
)
SITE = np.dtype(
    [
        ("unary", float),
        ("handicap", float),  # The part of `unary` that is no real cost.
        ("state", np.int32),
        ("height", np.int32),  # An estimate of the number of edges to the nearest surplus.
    ]
)


class Region(NamedTuple):
    """Work space that the moves on one problem share."""

    move: Array  # One MOVE record.
    sites: Array  # A SITE record for each site.
    residuals: Floats  # For each arc of a seen site.
    seen: Ints
    queues: Ints  # Two rows: the deficits of this round, and those of the next.

    @classmethod
    def over(cls, count: int, arcs: int) -> Region:
        sites = np.empty(count, SITE)
        sites["state"] = UNSEEN
        lists = np.empty((3, count + 1), INDEX)  # Kernels write one past the end.
        return cls(np.zeros(1, MOVE), sites, np.empty(arcs), lists[0], lists[1:])


@inline
def visit(problem: Problem, labels: Ints, region: Region, site: int, least: float) -> float:
    """Set up a site's terms in this move, and return its unary term, handicapped up to `least`.

    By the triangle inequality, no edge between two sites that may switch has a negative capacity.
    """
    graph, tables, move = problem.graph, problem.tables, region.move[0]
    alpha, donor, own = INDEX(move["alpha"]), move["donor"], labels[site]
    unary = np.float64(problem.costs[site, alpha]) - problem.costs[site, own]
    total = 0.0
    for arc in range(graph.first[site], graph.first[site + 1]):
        other = labels[graph.heads[arc]]
        alone = pair_cost(graph.weights, tables, arc, alpha, other)
        alone -= pair_cost(graph.weights, tables, arc, own, other)
        capacity = max(alone + pair_cost(graph.weights, tables, arc, own, alpha), 0.0) / 2
        capacity *= (donor == ANY_LABEL) | (donor == other)
        region.residuals[arc] = capacity
        unary += alone - capacity
        total += capacity
    record = region.sites[site]
    record["handicap"] = max(move["handicap"] * total, least - unary)
    unary += record["handicap"]
    record["unary"], record["state"], record["height"] = unary, SEEN, 0
    region.seen[move["seen"]] = site
    move["seen"] += 1
    return float(unary)


@step
def push_deficits(problem: Problem, labels: Ints, region: Region, rounds: int) -> None:
    """Move the deficits of the seen sites towards a surplus, by one edge in each round."""
    count = region.move[0]["seen"]
    for start in range(0, count, BATCH):
        queued = int64(0)
        for site in region.seen[start : min(start + BATCH, count)]:
            region.queues[0, queued] = site
            queued += region.sites[site]["unary"] < 0
        for turn in range(rounds):
            waiting, following = region.queues[turn & 1, :queued], region.queues[~turn & 1]
            queued = int64(0)
            for site in waiting:
                queued = _discharge(problem, labels, region, site, following, queued)
            if not queued:
                break


@inline
def _discharge(
    problem: Problem, labels: Ints, region: Region, site: int, queue: Ints, queued: int
) -> int:
    """Cover a deficit from the neighbours' surplus, and hand the rest to the lowest of them.

    Sites that then have a deficit join the queue, whose new length is returned.
    """
    graph, sites, residuals = problem.graph, region.sites, region.residuals
    deficit, lowest = -sites[site]["unary"], UNREACHABLE
    for arc in range(graph.first[site], graph.first[site + 1]):
        if residuals[arc] <= 0:
            continue
        other = graph.heads[arc]
        if sites[other]["state"] == UNSEEN:
            visit(problem, labels, region, other, 0.0)
        amount = max(min(deficit, residuals[arc], sites[other]["unary"]), 0.0)
        deficit -= push(problem, region, arc, amount)
        if deficit <= 0:
            sites[site]["unary"], sites[site]["height"] = 0.0, max(sites[site]["height"], 1)
            return queued
        lowest = min(lowest, sites[other]["height"] if residuals[arc] > 0 else UNREACHABLE)
    for arc in range(graph.first[site], graph.first[site + 1]):
        other = graph.heads[arc]
        if (residuals[arc] > 0) & (sites[other]["height"] == lowest) & (deficit > 0):
            amount = min(deficit, residuals[arc])
            queue[queued] = other
            queued += 0 <= sites[other]["unary"] < amount
            deficit -= push(problem, region, arc, amount)
    sites[site]["unary"], sites[site]["height"] = -deficit, lowest + 1
    queue[queued] = site
    return queued + int64((deficit > 0) & (lowest < UNREACHABLE))


@inline
def push(problem: Problem, region: Region, arc: int, amount: float) -> float:
    """Hand so much of a deficit to the arc's head. The caller takes it off the tail."""
    region.sites[problem.graph.heads[arc]]["unary"] -= amount
    region.residuals[arc] -= amount
    region.residuals[problem.graph.twins[arc]] += amount
    return amount


@step
def clear(region: Region) -> None:
    move = region.move[0]
    for site in region.seen[: move["seen"]]:
        region.sites[site]["state"] = UNSEEN
    move["seen"] = 0
