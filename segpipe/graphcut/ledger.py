"""The part that label costs play in a move."""

from typing import NamedTuple

import numpy as np

from segpipe.arrays import Array, Ints
from segpipe.graphcut.network import Network, add_arc
from segpipe.graphcut.problem import ROUNDING, LabelCosts
from segpipe.graphcut.region import Region
from segpipe.jit import inline, step

# The max-flow's time grows with the square of a node's arcs, so none serves more sites than this.
SITES_PER_NODE = 128

SUBSET = np.dtype(
    [
        ("usage", np.int64),  # The number of sites that have one of its labels,
        ("leaving", np.int64),  # and how many of them might switch.
        ("node", np.int64),  # Its first in the network, or -1.
        ("surplus", float),  # That of its sites, in this move.
    ]
)


class Ledger(NamedTuple):
    """Which label costs are being paid."""

    subsets: Array  # A SUBSET record for each.
    removable: Array  # For each label: whether this move could gain by taking all of its sites.

    @classmethod
    def of(cls, label_costs: LabelCosts, labels: Ints) -> Ledger:
        subsets = np.zeros(len(label_costs.costs), SUBSET)
        if len(subsets):
            subsets["usage"] = label_costs.usage(labels)
        return cls(subsets, np.zeros(len(label_costs.first) - 1, bool))


def network_share(label_costs: LabelCosts, sites: int) -> tuple[int, int]:
    """The most nodes and arcs that label costs add to a network."""
    memberships = int(np.diff(label_costs.first).max()) * sites
    nodes = len(label_costs.costs) + memberships // SITES_PER_NODE
    return nodes, nodes + memberships


@step
def label_gain(
    label_costs: LabelCosts, labels: Ints, ledger: Ledger, alpha: int, sites: Ints
) -> float:
    """The label costs saved if these sites switch and alpha is used. It counts `leaving`."""
    first, memberships, costs = label_costs
    subsets, gain = ledger.subsets, 0.0
    for subset in range(len(costs)):
        subsets[subset]["leaving"] = 0
    for site in sites:
        for entry in range(first[labels[site]], first[labels[site] + 1]):
            subsets[memberships[entry]]["leaving"] += 1
    for subset in memberships[first[alpha] : first[alpha + 1]]:
        subsets[subset]["leaving"] = 0
        if subsets[subset]["usage"] == 0:
            gain -= costs[subset] * (1 + ROUNDING)
    for subset in range(len(costs)):
        if 0 < subsets[subset]["leaving"] == subsets[subset]["usage"]:
            gain += costs[subset] * (1 - ROUNDING)
    return gain


@step
def connect_subsets(
    label_costs: LabelCosts,
    labels: Ints,
    ledger: Ledger,
    region: Region,
    network: Network,
    sites: Ints,
) -> float:
    """Begin the network with nodes for each subset that `label_gain` found could go out of use.

    They save the subset's cost by switching, and pay it back if any of its sites stays. `sites`
    are the ones that were counted, and they must be the first to be admitted.

    That saving is a deficit, which is spread over the sites' surplus. Returns how much that covers.
    """
    first, memberships, costs = label_costs
    sizes, covered = network.sizes[0], 0.0
    _chain_nodes(label_costs, ledger, network)
    if not sizes["subsets"]:
        return covered
    for site in sites:
        for index in memberships[first[labels[site]] : first[labels[site] + 1]]:
            ledger.subsets[index]["surplus"] += _spare(region, site, costs[index])
    for place, site in enumerate(sites):
        for index in memberships[first[labels[site]] : first[labels[site] + 1]]:
            subset, cost = ledger.subsets[index], costs[index]
            if subset["node"] < 0:
                continue
            subset["leaving"] -= 1
            node = subset["node"] + subset["leaving"] // SITES_PER_NODE
            amount = _spare(region, site, cost) * (cost / max(cost, subset["surplus"]))
            region.sites[site]["unary"] -= amount
            network.unary[node] += amount
            covered += amount
            add_arc(network, sizes["subsets"] + place, node, cost - amount, amount)
    return covered


@inline
def _chain_nodes(label_costs: LabelCosts, ledger: Ledger, network: Network) -> None:
    """Share each subset's cost among a chain of nodes that no best cut separates."""
    sizes = network.sizes[0]
    sizes["subsets"] = sizes["arcs"] = 0
    for index, cost in enumerate(label_costs.costs):
        subset = ledger.subsets[index]
        subset["node"], subset["surplus"] = -1, 0.0
        if cost > 0 and 0 < subset["leaving"] == subset["usage"]:
            subset["node"], nodes = sizes["subsets"], -(-subset["usage"] // SITES_PER_NODE)
            sizes["subsets"] += nodes
            for node in range(subset["node"], sizes["subsets"]):
                network.unary[node] = -cost / nodes
                if node > subset["node"]:
                    add_arc(network, node - 1, node, cost, cost)


@inline
def _spare(region: Region, site: int, most: float) -> float:
    record = region.sites[site]
    return float(min(max(record["unary"] - record["handicap"], 0.0), most))


@step
def record_switch(
    label_costs: LabelCosts, labels: Ints, ledger: Ledger, alpha: int, sites: Ints
) -> bool:
    """Count these sites, which still have their old labels, as alpha's.

    Returns whether a subset has come into use or gone out of it.
    """
    (first, memberships, _), toggled = label_costs, False
    for subset in memberships[first[alpha] : first[alpha + 1]]:
        toggled |= ledger.subsets[subset]["usage"] == 0
        ledger.subsets[subset]["usage"] += len(sites)
    for site in sites:
        for subset in memberships[first[labels[site]] : first[labels[site] + 1]]:
            ledger.subsets[subset]["usage"] -= 1
            toggled |= ledger.subsets[subset]["usage"] == 0
    return toggled
