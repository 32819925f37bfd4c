"""Expansion moves with label costs: numba reduces each one, and PyMaxflow cuts the rest.

Where the pairwise cost is no metric, a move takes sites from one donor label at a time. Such a move
each way between two labels reaches the same minimum as a swap move between them.
"""

from typing import NamedTuple

import maxflow
import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from segpipe.arrays import Array, Floats, Ints
from segpipe.graphcut.ledger import PROGRESS, SUBSET, Ledger, connect_subsets, label_gain
from segpipe.graphcut.problem import INDEX, ROUNDING, Graph, LabelCosts, Problem, pair_cost
from segpipe.graphcut.region import (
    ANY_LABEL,
    SWITCHES,
    UNDECIDED,
    UNSEEN,
    Network,
    Region,
    connect,
    decide,
    grow,
)
from segpipe.graphcut.seeds import WORD, Seeds, flag, shortfall, survey
from segpipe.jit import kernel, step

# The kernel returns to Python after this many sites, so that Ctrl-C is heard.
SITES_PER_CALL = 200_000

# A large problem's ordinary seeds are taken so many sites at a time, which then stay in the cache.
STRETCH = 1 << 16

DONE, PAUSED, NEEDS_CUT = range(3)


class Effort(NamedTuple):
    """How hard moves look. With the defaults, each move is the best of its label."""

    sweeps: int = 1  # Every sweep after the first only follows up around what has changed.
    doubt: float = 0.0  # The share of its uncut edges that a seed must be able to pay for.
    pull: float = 1.0  # The share of its edges to the region that tempts a site to join it.
    rings: int = np.iinfo(np.int64).max  # How far from its seeds a region may grow.


# Between two exact sweeps, this settles most of what the first one stirred up.
FOLLOW_UP = Effort(sweeps=8, rings=8)


class Mover:
    """Lowers the energy of `labels`, in place."""

    def __init__(self, problem: Problem, labels: Ints, swaps: bool) -> None:
        label_costs = problem.label_costs
        count = problem.costs.shape[1]
        subsets = np.zeros(len(label_costs.costs), SUBSET)
        fees: Floats = np.zeros(count)
        arcs = len(problem.graph.heads) // 2
        if len(subsets):
            subsets["usage"] = label_costs.usage(labels)
            fees = label_costs.fees()
            arcs += int(np.diff(label_costs.first).max()) * len(labels)
        self.problem, self.labels = problem, labels
        self.region = Region.over(len(labels))
        self.network = Network.holding(len(labels) + len(subsets), arcs)
        progress = np.array([(0, 0, swaps, 0, len(labels) // WORD + 1, 0)], PROGRESS)
        self.ledger = Ledger(progress, np.arange(count), fees, np.zeros(count), subsets)
        self.flow = maxflow.GraphFloat()

    def descend(self, effort: Effort, order: Ints | None = None) -> None:
        """Make moves for the labels in `order`, or for all."""
        seeds = survey(self.problem, self.labels, self.ledger.fees, effort.doubt)
        progress, words = self.ledger.progress[0], len(seeds.bits)
        # A fragile label's sites have to move together.
        stretches = 1 if seeds.fragile.any() else max(1, len(self.labels) // STRETCH)
        for stretch in range(stretches):
            progress["first_word"] = words * stretch // stretches
            progress["end_word"] = words * (stretch + 1) // stretches
            seeds.waiting[:] |= np.uint64(stretch > 0)
            self._sweep(seeds, effort, order)

    def converge(self) -> None:
        """Make moves until a whole sweep of best moves saves nothing."""
        while True:
            seeds = survey(self.problem, self.labels, self.ledger.fees, 0.0)
            if not self._sweep(seeds, Effort()):
                return
            self._sweep(seeds, FOLLOW_UP)

    def _sweep(self, seeds: Seeds, effort: Effort, order: Ints | None = None) -> float:
        """Returns the energy saved."""
        ledger = self.ledger if order is None else self.ledger._replace(order=order)
        progress, move = ledger.progress[0], self.region.move[0]
        progress["turn"], progress["gain"] = 0, 0
        progress["turns"] = effort.sweeps * len(ledger.order)
        move["doubt"], move["pull"], move["rings"] = effort.doubt, effort.pull, effort.rings
        arguments = self.problem, self.labels, seeds, self.region, self.network, ledger
        while True:
            status, nodes, arcs = _advance(*arguments)
            if status == DONE:
                return float(progress["gain"])
            if status == NEEDS_CUT:
                self._cut(nodes, arcs)

    def _cut(self, nodes: int, arcs: int) -> None:
        flow, (rise, ends, capacities, cut) = self.flow, self.network
        flow.reset()
        numbers = flow.add_nodes(nodes)
        if arcs:
            flow.add_edges(
                ends[0, :arcs], ends[1, :arcs], capacities[0, :arcs], capacities[1, :arcs]
            )
        flow.add_grid_tedges(numbers, rise[:nodes], 0)
        flow.maxflow()
        cut[:nodes] = flow.get_grid_segments(numbers)


@kernel
def _advance(
    problem: Problem, labels: Ints, seeds: Seeds, region: Region, network: Network, ledger: Ledger
) -> tuple[int, int, int]:
    """Finish the move that was cut, and go on until one needs a cut of so many nodes and arcs."""
    graph, move = problem.graph, region.move[0]
    budget = SITES_PER_CALL
    while True:
        switching = region.members[: _read_cut(region, network)]
        gain = label_gain(problem.label_costs, labels, region, ledger, switching)
        gain += _local_gain(problem, labels, region, switching)
        if gain > 0:
            ledger.progress[0]["gain"] += gain
            changed = _relabel(graph, problem.label_costs, labels, region, ledger, switching)
            flag(problem, labels, seeds, move["doubt"], region.stack[:changed])
        budget -= move["seen"]
        _clear(region)
        if budget < 0:
            return PAUSED, 0, 0
        if not _take_seeds(problem.costs, labels, seeds, region, ledger):
            return DONE, 0, 0
        grow(problem, labels, seeds.outlooks, region)
        decide(problem, labels, seeds.outlooks, ledger.stakes, region)
        connect(problem, labels, region, network)
        connect_subsets(problem.label_costs, labels, region, network, ledger)
        for node in range(move["nodes"]):
            if network.rise[node] < 0:  # With no such node, the best cut switches none.
                return NEEDS_CUT, move["nodes"], move["arcs"]


@step
def _take_seeds(costs: Array, labels: Ints, seeds: Seeds, region: Region, ledger: Ledger) -> bool:
    """Start the move of the next label that has seeds waiting, if there is one."""
    move, progress = region.move[0], ledger.progress[0]
    order = ledger.order
    end = min(progress["turns"], progress["turn"] + len(order))
    while progress["turn"] < end and not seeds.waiting[order[progress["turn"] % len(order)]]:
        progress["turn"] += 1
    if progress["turn"] == end:
        return False
    alpha = order[progress["turn"] % len(order)]
    donor, queued = ANY_LABEL, 0
    seeds.waiting[alpha] = 0
    for word in range(progress["first_word"], progress["end_word"]):
        bits, later = seeds.bits[word, alpha], np.uint64(0)
        while bits:
            place = trailing_zeros(bits)
            bits ^= np.uint64(1) << place
            site = word * WORD + np.int64(place)
            if labels[site] == alpha:
                continue
            if progress["swaps"] and donor == ANY_LABEL:
                donor = labels[site]
            if donor in (ANY_LABEL, np.int64(labels[site])):
                region.stack[queued] = site
                queued += 1
            else:
                later |= np.uint64(1) << place
        seeds.bits[word, alpha] = later
        seeds.waiting[alpha] |= later
    progress["turn"] += not seeds.waiting[alpha]
    for label in range(len(ledger.stakes)):
        ledger.stakes[label] = 0.0
        if donor in (ANY_LABEL, label) and seeds.fragile[seeds.row[label], alpha]:
            ledger.stakes[label] = ledger.fees[label]
            seeds.fragile[seeds.row[label], alpha] = False
    count = 0
    for site in region.stack[:queued]:  # Some were queued before a neighbour changed.
        is_seed = shortfall(costs, seeds.outlooks, site, alpha) < 0
        is_seed |= ledger.stakes[labels[site]] > 0
        region.seen[count] = region.members[count] = site
        region.state[site] = UNDECIDED if is_seed else UNSEEN
        count += is_seed
    move["alpha"], move["donor"], move["seen"], move["members"] = alpha, donor, count, count
    return True


@step
def _read_cut(region: Region, network: Network) -> int:
    """Keep only the members that switch, and count them."""
    count = 0
    for site in region.members[: region.move[0]["members"]]:
        state = region.state[site]
        if state == SWITCHES or (state >= 0 and network.cut[state]):
            region.state[site], region.members[count] = SWITCHES, site
            count += 1
    return count


@step
def _local_gain(problem: Problem, labels: Ints, region: Region, switching: Ints) -> float:
    """The data and pairwise costs that switching these sites is sure to save."""
    first, heads, weights = problem.graph
    alpha = INDEX(region.move[0]["alpha"])
    gain = size = 0.0
    for site in switching:
        own = labels[site]
        saved = np.float64(problem.costs[site, own]) - problem.costs[site, alpha]
        gain += saved
        size += abs(saved)
        for arc in range(first[site], first[site + 1]):
            other = heads[arc]
            now = pair_cost(weights, problem.tables, arc, own, labels[other])
            then = pair_cost(weights, problem.tables, arc, alpha, labels[other])
            gain += now / 2 if region.state[other] == SWITCHES else now - then
            size += now
    return gain - ROUNDING * size


@step
def _relabel(
    graph: Graph,
    label_costs: LabelCosts,
    labels: Ints,
    region: Region,
    ledger: Ledger,
    switching: Ints,
) -> int:
    """Switch the sites, and stack them and their neighbours. Returns how many those are."""
    alpha, count = region.move[0]["alpha"], 0
    first, memberships, _ = label_costs
    for entry in range(first[alpha], first[alpha + 1]):
        ledger.subsets[memberships[entry]]["usage"] += len(switching)
    for site in switching:
        for entry in range(first[labels[site]], first[labels[site] + 1]):
            ledger.subsets[memberships[entry]]["usage"] -= 1
        labels[site], region.stack[count] = alpha, site
        count += 1
        for arc in range(graph.first[site], graph.first[site + 1]):
            other = graph.heads[arc]
            if region.state[other] not in (SWITCHES, UNDECIDED):  # Which now marks the stacked.
                region.state[other], region.stack[count] = UNDECIDED, other
                count += 1
    for site in region.stack[:count]:
        region.state[site] = UNSEEN
    return count


@step
def _clear(region: Region) -> None:
    move = region.move[0]
    for site in region.seen[: move["seen"]]:
        region.state[site] = UNSEEN
    move["seen"] = move["members"] = 0
