"""The part of a move that goes to the max-flow: the sites around the deficits that are left.

The network is first cut as if its arcs to other sites cost nothing. That can only overrate a set,
so if no switching site has such an arc, the cut is the best move. Otherwise the network grows
around those sites, and the max-flow goes on from the flow that it has.
"""

from typing import NamedTuple

import maxflow
import numpy as np

from segpipe.arrays import Array, Bools, Floats, Ints
from segpipe.graphcut.graph import INDEX
from segpipe.graphcut.problem import Problem
from segpipe.graphcut.region import UNSEEN, Region, push, visit
from segpipe.jit import inline, int64, step

# Between two cuts, the network grows by this multiple of its switching nodes, and so many more.
GROWTH, LEAST_GROWTH = 1.5, 100
# Where more than this share switches, the network holds next to no surplus, and grows faster.
FLOODED, FLOOD_GROWTH = 0.6, 8.0
LARGE = 10  # With one site in this many new, reading every site's state costs little beside them.

SIZES = np.dtype(
    [
        ("sites", np.int64),  # The sites in the network,
        ("connected", np.int64),  # and how many of them the max-flow has.
        ("subsets", np.int64),  # The first nodes stand for label costs; the others for sites.
        ("arcs", np.int64),  # Those that the max-flow does not have yet.
    ]
)


class Network(NamedTuple):
    """Nodes and arcs, as PyMaxflow takes them. The sink's side of the cut switches."""

    sizes: Array  # One SIZES record.
    members: Ints  # The sites, in the order of their nodes.
    unary: Floats  # For each node, what is still to be added to its unary term.
    ends: Ints  # (2, arcs): tails and heads
    capacities: Floats  # (2, arcs): forward and backward
    cut: Bools

    @classmethod
    def holding(cls, nodes: int, arcs: int) -> Network:
        ends, capacities = np.empty((2, arcs + 1), INDEX), np.empty((2, arcs + 1))
        members, cut = np.empty(nodes, INDEX), np.empty(nodes, bool)
        return cls(np.zeros(1, SIZES), members, np.empty(nodes), ends, capacities, cut)


def cut(flow: maxflow.GraphFloat, network: Network, nodes: int, arcs: int, afresh: bool) -> None:
    """Give the max-flow what is new in the network, and read its cut."""
    if afresh:
        flow.reset()
    flow.add_nodes(nodes - flow.get_node_count())
    numbers, ends, capacities = np.arange(nodes), network.ends, network.capacities
    if arcs:
        flow.add_edges(ends[0, :arcs], ends[1, :arcs], capacities[0, :arcs], capacities[1, :arcs])
    flow.add_grid_tedges(numbers, network.unary[:nodes], 0)
    network.unary[:nodes] = 0
    flow.maxflow()
    network.cut[:nodes] = flow.get_grid_segments(numbers)


@inline
def admit(region: Region, network: Network, site: int) -> None:
    """Give a node to a site that has been seen."""
    sizes = network.sizes[0]
    node = sizes["subsets"] + sizes["sites"]
    record = region.sites[site]
    record["state"], network.unary[node] = node, record["unary"] - record["handicap"]
    network.members[sizes["sites"]] = site
    sizes["sites"] += 1


@inline
def add_arc(network: Network, tail: int, head: int, forward: float, backward: float) -> None:
    """`forward` is paid if the tail stays and the head switches."""
    arc = network.sizes[0]["arcs"]
    network.ends[0, arc], network.ends[1, arc] = tail, head
    network.capacities[0, arc], network.capacities[1, arc] = forward, backward
    network.sizes[0]["arcs"] = arc + 1


@inline
def next_size(network: Network) -> int:
    """How many sites the network should have for its next cut."""
    sizes, switching = network.sizes[0], 0
    for node in range(sizes["subsets"] + sizes["sites"]):
        switching += network.cut[node]
    growth = FLOOD_GROWTH if switching > FLOODED * sizes["sites"] else GROWTH
    return int(sizes["sites"] + growth * switching + LEAST_GROWTH)


@step
def grow(
    problem: Problem, labels: Ints, region: Region, network: Network, radius: int, most: int
) -> bool:
    """Take in the sites near a switching member or a new one, until there are `most` members.

    A neighbour whose surplus can saturate its arc does that instead, and stays outside. Returns
    whether the network has changed.
    """
    graph, sizes, sites = problem.graph, network.sizes[0], region.sites
    start, changed = int64(0), False
    for _ in range(radius):
        if not start < sizes["sites"] < most:
            break
        ring, start = range(start, sizes["sites"]), sizes["sites"]
        for index in ring:
            site, node = network.members[index], sizes["subsets"] + index
            if index < sizes["connected"] and not network.cut[node]:
                continue
            for arc in range(graph.first[site], graph.first[site + 1]):
                other, residual = graph.heads[arc], region.residuals[arc]
                if (residual <= 0) | (sites[other]["state"] >= 0):
                    continue
                changed = True
                if sites[other]["state"] == UNSEEN:
                    visit(problem, labels, region, other, 0.0)
                if sites[other]["unary"] >= residual:
                    network.unary[node] += push(problem, region, arc, residual)
                else:
                    admit(region, network, other)
    return changed


@step
def _sort_new_members(region: Region, network: Network) -> None:
    """Number them in the order of the sites, which keeps neighbours near each other in memory."""
    sizes = network.sizes[0]
    new, sizes["sites"] = sizes["subsets"] + sizes["connected"], sizes["connected"]
    for site in range(len(region.sites)):
        if region.sites[site]["state"] >= new:
            region.sites[site]["unary"] = network.unary[region.sites[site]["state"]]
            region.sites[site]["handicap"] = 0.0
    for site in range(len(region.sites)):
        if region.sites[site]["state"] >= new:
            admit(region, network, site)


@step
def connect(problem: Problem, region: Region, network: Network, last: bool) -> None:
    """List the arcs of the new members. Before the `last` cut, all other sites are held still."""
    graph, sizes, residuals = problem.graph, network.sizes[0], region.residuals
    # The arcs from subsets, which come before the first cut, hold their sites' numbers.
    if not sizes["arcs"] and (sizes["sites"] - sizes["connected"]) * LARGE > len(region.sites):
        _sort_new_members(region, network)
    arcs, connected = sizes["arcs"], sizes["connected"]
    for index in range(0 if last else connected, sizes["sites"]):
        site, node, held = network.members[index], sizes["subsets"] + index, 0.0
        for arc in range(graph.first[site], graph.first[site + 1]):
            other = region.sites[graph.heads[arc]]["state"]
            held += residuals[arc] * (other < 0)
            network.ends[0, arcs], network.ends[1, arcs] = other, node
            network.capacities[0, arcs] = residuals[arc]
            network.capacities[1, arcs] = residuals[graph.twins[arc]]
            arcs += (index >= connected) & (other >= 0) & (other < node)
        network.unary[node] += held * last
    sizes["arcs"], sizes["connected"] = arcs, sizes["sites"]
