"""What a run of moves keeps count of, and the part that label costs play in each move."""

from typing import NamedTuple

import numpy as np

from segpipe.arrays import Array, Floats, Ints
from segpipe.graphcut.problem import ROUNDING, LabelCosts
from segpipe.graphcut.region import STAYS, Network, Region
from segpipe.jit import step

PROGRESS = np.dtype(
    [(name, np.int64) for name in ("turn", "turns", "swaps", "first_word", "end_word")]
    + [("gain", float)]
)
SUBSET = np.dtype([("usage", np.int64), ("leaving", np.int64), ("node", np.int64)])


class Ledger(NamedTuple):
    """Where the moves stand."""

    progress: Array  # One PROGRESS record.
    order: Ints  # Labels, in the order of their turns.
    fees: Floats  # For each label, the most that its going out of use saves.
    stakes: Floats  # The same in this move: zero unless the label is fragile.
    subsets: Array  # For each subset: its sites, those that may leave it now, and its node.


@step
def label_gain(
    label_costs: LabelCosts, labels: Ints, region: Region, ledger: Ledger, sites: Ints
) -> float:
    """The label costs saved if those of the sites that may switch do, counted in `leaving`."""
    first, memberships, costs = label_costs
    subsets = ledger.subsets
    alpha, gain = region.move[0]["alpha"], 0.0
    for subset in range(len(costs)):
        subsets[subset]["leaving"] = 0
    for site in sites:
        for entry in range(first[labels[site]], first[labels[site] + 1]):
            subsets[memberships[entry]]["leaving"] += region.state[site] != STAYS
    for subset in memberships[first[alpha] : first[alpha + 1]]:
        subsets[subset]["leaving"] = 0
        if len(sites) and subsets[subset]["usage"] == 0:
            gain -= costs[subset] * (1 + ROUNDING)
    for subset in range(len(costs)):
        if 0 < subsets[subset]["leaving"] == subsets[subset]["usage"]:
            gain += costs[subset] * (1 - ROUNDING)
    return gain


@step
def connect_subsets(
    label_costs: LabelCosts, labels: Ints, region: Region, network: Network, ledger: Ledger
) -> None:
    """Add a node for each subset that may go out of use.

    The node saves the subset's cost by switching, and pays it back if any of its sites stays.
    """
    first, memberships, costs = label_costs
    move = region.move[0]
    members = region.members[: move["members"]]
    label_gain(label_costs, labels, region, ledger, members)
    for index in range(len(costs)):
        subset = ledger.subsets[index]
        subset["node"] = move["nodes"] if 0 < subset["leaving"] == subset["usage"] else -1
        if subset["node"] >= 0:
            network.rise[move["nodes"]] = -costs[index]
            move["nodes"] += 1
    for site in members:
        for entry in range(first[labels[site]], first[labels[site] + 1]):
            tail = region.state[site]
            head = ledger.subsets[memberships[entry]]["node"]
            if tail >= 0 and head >= 0:
                arc = move["arcs"]
                network.ends[0, arc], network.ends[1, arc] = tail, head
                network.capacities[0, arc] = costs[memberships[entry]]
                network.capacities[1, arc] = 0
                move["arcs"] += 1
