"""The region of one move: the sites that its seeds can carry along, as a flow network.

In a move, each site keeps its label or switches to alpha. Switching a set S changes the energy by

    sum of rise[p] over p in S  +  sum of capacity(p, q) over the edges that leave S.

The region starts as the seeds, and takes in each site that could gain if the whole region switched.
A site left outside cannot gain whatever the region does, so some best move leaves it alone. Inside,
a site whose rise outweighs its undecided edges stays, and one whose fall does switches; that may
decide its neighbours in turn. Only the rest needs a cut.

A move with `doubt`, or with few `rings` of growth, has a far smaller region. It may miss a gain
that is spread thinly over many sites.
"""

from typing import NamedTuple

import numpy as np

from segpipe.arrays import Array, Bools, Floats, Ints
from segpipe.graphcut.problem import INDEX, Problem, pair_cost
from segpipe.graphcut.seeds import shortfall
from segpipe.jit import inline, step

# A site's state. Those in the network have their node's number instead.
UNSEEN, OUTSIDE, STAYS, SWITCHES, UNDECIDED = -5, -4, -3, -2, -1
ANY_LABEL = -1
# A region is large with one site in this many: reading every state then costs little beside it.
LARGE_SHARE = 40

MOVE = np.dtype(
    [
        ("alpha", np.int64),
        ("donor", np.int64),  # The one label whose sites may switch, or ANY_LABEL.
        ("doubt", float),
        ("pull", float),
        ("rings", np.int64),
        ("seen", np.int64),  # The lengths in use of Region.seen and .members,
        ("members", np.int64),
        ("nodes", np.int64),  # and of the network's nodes and arcs.
        ("arcs", np.int64),
    ]
)


class Region(NamedTuple):
    """Work space that the moves on one problem share."""

    move: Array  # One MOVE record.
    seen: Ints
    members: Ints
    stack: Ints
    state: Ints
    rise: Floats  # Outside, what is left of a site's shortfall.
    reach: Floats  # The capacity of a member's undecided edges.

    @classmethod
    def over(cls, count: int) -> "Region":
        seen, members, stack = np.empty((3, count + 1), INDEX)  # Kernels write one past the end.
        rise, reach = np.empty((2, count))
        state = np.full(count, UNSEEN, np.int32)
        return cls(np.zeros(1, MOVE), seen, members, stack, state, rise, reach)


class Network(NamedTuple):
    """The undecided sites, as PyMaxflow takes them. The sink's side of the cut switches."""

    rise: Floats
    ends: Ints  # (2, arcs): tails and heads
    capacities: Floats  # (2, arcs): forward and backward
    cut: Bools

    @classmethod
    def holding(cls, nodes: int, arcs: int) -> "Network":
        ends, capacities = np.empty((2, arcs + 1), INDEX), np.empty((2, arcs + 1))
        return cls(np.empty(nodes), ends, capacities, np.empty(nodes, bool))


@inline
def _capacity(problem: Problem, arc: int, a: int, b: int, alpha: int) -> float:
    """Of an edge whose ends may both switch. By the triangle inequality it is not negative."""
    weights, tables = problem.graph.weights, problem.tables
    apart = pair_cost(weights, tables, arc, alpha, b) + pair_cost(weights, tables, arc, a, alpha)
    return max(apart - pair_cost(weights, tables, arc, a, b), 0.0) / 2


@step
def grow(problem: Problem, labels: Ints, outlooks: Array, region: Region) -> None:
    """Let the members pull on their neighbours, ring by ring, and take in those that follow."""
    first, heads, _ = problem.graph
    move = region.move[0]
    state = region.state
    alpha = INDEX(move["alpha"])
    donor, pull = move["donor"], move["pull"]
    seen, members, pulled = move["seen"], move["members"], 0
    for _ring in range(move["rings"]):
        ring = region.members[pulled:members]
        known, pulled = seen, members
        if not len(ring):
            break
        for site in ring:
            for arc in range(first[site], first[site + 1]):
                other = heads[arc]
                free = (labels[other] != alpha) & ((donor == ANY_LABEL) | (labels[other] == donor))
                fresh = free & (state[other] == UNSEEN)
                state[other] += fresh  # From UNSEEN to OUTSIDE, with no branch to mispredict.
                region.seen[seen] = other
                seen += fresh
        for site in region.seen[known:seen]:  # A loop of its own, so that cache misses overlap.
            region.rise[site] = shortfall(problem.costs, outlooks, site, alpha)
        for site in ring:
            for arc in range(first[site], first[site + 1]):
                other = heads[arc]
                capacity = _capacity(problem, arc, labels[site], labels[other], alpha)
                region.rise[other] -= pull * capacity
                follows = (state[other] == OUTSIDE) & (region.rise[other] < 0)
                state[other] += follows * (UNDECIDED - OUTSIDE)
                region.members[members] = other
                members += follows
    move["seen"], move["members"] = seen, members
    if members * LARGE_SHARE > len(state):  # In order, neighbours are near each other in memory.
        members = 0
        for index in range(len(state)):
            region.members[members] = index
            members += state[index] == UNDECIDED


@inline
def _verdict(rise: float, reach: float, stake: float) -> int:
    stays, switches = rise >= reach + stake, rise < -reach
    return UNDECIDED + stays * (STAYS - UNDECIDED) + (switches & ~stays) * (SWITCHES - UNDECIDED)


@step
def decide(problem: Problem, labels: Ints, outlooks: Array, stakes: Floats, region: Region) -> None:
    """Decide the members that need no cut. A label's stake is what its vanishing would save."""
    first, heads, weights = problem.graph
    tables = problem.tables
    state, rises, reaches, stack = region.state, region.rise, region.reach, region.stack
    members = region.members[: region.move[0]["members"]]
    alpha, height = INDEX(region.move[0]["alpha"]), 0
    for site in members:
        rises[site] = problem.costs[site, alpha] - outlooks[site]["cost"]
    for site in members:
        own, rise, reach = labels[site], rises[site], 0.0
        for arc in range(first[site], first[site + 1]):
            other = labels[heads[arc]]
            capacity = _capacity(problem, arc, own, other, alpha) * (state[heads[arc]] > OUTSIDE)
            now = pair_cost(weights, tables, arc, own, other)
            rise += pair_cost(weights, tables, arc, alpha, other) - now - capacity
            reach += capacity
        rises[site], reaches[site], stack[height] = rise, reach, site
        state[site] = _verdict(rise, reach, stakes[own])
        height += state[site] != UNDECIDED
    while height:
        height -= 1
        site = stack[height]
        sign = 1.0 if state[site] == STAYS else -1.0
        for arc in range(first[site], first[site + 1]):
            other = heads[arc]
            if state[other] == UNDECIDED:
                capacity = _capacity(problem, arc, labels[site], labels[other], alpha)
                rises[other] += sign * capacity
                reaches[other] -= capacity
                stack[height] = other
                state[other] = _verdict(rises[other], reaches[other], stakes[labels[other]])
                height += state[other] != UNDECIDED


@step
def connect(problem: Problem, labels: Ints, region: Region, network: Network) -> None:
    """Give a node to each undecided site, and an arc to each edge between two of them."""
    first, heads, _ = problem.graph
    move = region.move[0]
    state = region.state
    alpha, nodes, arcs = INDEX(move["alpha"]), 0, 0
    for site in region.members[: move["members"]]:
        if state[site] != UNDECIDED:
            continue
        for arc in range(first[site], first[site + 1]):
            other = heads[arc]
            capacity = _capacity(problem, arc, labels[site], labels[other], alpha)
            network.ends[0, arcs] = nodes
            network.ends[1, arcs] = state[other]
            network.capacities[0, arcs] = network.capacities[1, arcs] = capacity
            arcs += state[other] >= 0
        state[site] = nodes
        network.rise[nodes] = region.rise[site]
        network.cut[nodes] = False
        nodes += 1
    move["nodes"], move["arcs"] = nodes, arcs
