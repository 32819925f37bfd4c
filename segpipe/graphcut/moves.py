"""Expansion moves with label costs: numba reduces each one, and PyMaxflow cuts the rest.

Where the pairwise cost is no metric, a move takes sites from one donor label at a time. Such a move
each way between two labels reaches the same minimum as a swap move between them.
"""

from typing import NamedTuple

import maxflow
import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from segpipe.arrays import Array, Ints
from segpipe.graphcut.active import WORD, ActiveSet, activate, survey
from segpipe.graphcut.graph import INDEX
from segpipe.graphcut.ledger import (
    Ledger,
    connect_subsets,
    label_gain,
    network_share,
    record_switch,
)
from segpipe.graphcut.network import Network, admit, connect, cut, grow, next_size
from segpipe.graphcut.problem import ROUNDING, Problem, pair_cost
from segpipe.graphcut.proofs import Proofs, mark
from segpipe.graphcut.region import (
    ANY_LABEL,
    CHANGED,
    SWITCHES,
    UNSEEN,
    Region,
    clear,
    push_deficits,
    visit,
)
from segpipe.jit import kernel, step

# The kernel returns to Python after this many sites, so that Ctrl-C is heard.
SITES_PER_CALL = 200_000
# A large problem's active sites are taken so many sites at a time, which then stay in the cache.
STRETCH = 1 << 16


UNLIMITED = 1 << 62
DONE, PAUSED, FIRST_CUT, FURTHER_CUT = range(4)


class Effort(NamedTuple):
    """How hard moves look. With the defaults, each move is the best of its label."""

    sweeps: int = 1  # Every sweep after the first only follows up around what has changed.
    slack: float = 0.0  # The share of its uncut edges that an active site must be able to pay for.
    handicap: float = 0.0  # See `region`.
    rounds: int = 64  # Of pushes, before the first cut.
    radius: int = 2  # How many edges, one at least, the network grows by before the first cut.
    most_nodes: int = UNLIMITED  # A network of this size grows no further after its first cut.


class Outcome(NamedTuple):
    """What some moves found, in the energy's units."""

    gain: float  # The energy saved.
    deficit: float  # All that their active sites began with,
    uncovered: float  # and what the pushes left of it: the most that the moves could have saved.


SCHEDULE = np.dtype(
    [(name, type(value)) for name, value in Effort()._asdict().items()]
    + [(name, np.int64) for name in ("turn", "swaps", "first_word", "end_word")]
    + [(name, float) for name in Outcome._fields]
)


class Work(NamedTuple):
    """What the moves on one problem share."""

    schedule: Array  # One SCHEDULE record: the effort, the place in the sweeps, and the outcome.
    region: Region
    network: Network
    ledger: Ledger
    proofs: Proofs


class Mover:
    """Lowers the energy of `labels`, in place."""

    def __init__(self, problem: Problem, labels: Ints, swaps: bool) -> None:
        label_costs, arcs = problem.label_costs, len(problem.graph.heads)
        more_nodes, more_arcs = network_share(label_costs, len(labels))
        self.problem, self.labels, self.swaps = problem, labels, swaps
        self.work = Work(
            np.zeros(1, SCHEDULE),
            Region.over(len(labels), arcs),
            Network.holding(len(labels) + more_nodes, arcs // 2 + more_arcs),
            Ledger.of(label_costs, labels),
            Proofs.none(*problem.costs.shape),
        )
        self.flow = maxflow.GraphFloat()

    def sweep(
        self, effort: Effort, order: Ints | None = None, sample: Ints | None = None
    ) -> Outcome:
        """Make moves for all labels or those in `order`, from all sites or from a `sample`."""
        active = survey(self.problem, self.labels, effort.slack, sample)
        if order is None:
            exact = effort == Effort() and sample is None
            order = self.work.proofs.lapsed(active) if exact else np.arange(len(active.waiting))
        self.work.schedule[0] = *effort, 0, self.swaps, 0, 0, 0.0, 0.0, 0.0
        schedule = self.work.schedule[0]
        # A best move needs all of its active sites at once, and so does a removable label.
        whole = not effort.slack or active.removable.any()
        stretches = 1 if whole else max(1, len(self.labels) // STRETCH)
        for stretch in range(stretches):
            schedule["turn"], schedule["first_word"] = 0, schedule["end_word"]
            schedule["end_word"] = len(active.bits) * (stretch + 1) // stretches
            active.waiting[:] |= np.uint64(stretch > 0)
            self._run(active, order)
        return Outcome(*(float(schedule[name]) for name in Outcome._fields))

    def paid(self) -> float:
        """The label costs of the present labels."""
        return float(self.problem.label_costs.costs @ (self.work.ledger.subsets["usage"] > 0))

    def _run(self, active: ActiveSet, order: Ints) -> None:
        while True:
            status, nodes, arcs = _advance(self.problem, self.labels, active, order, self.work)
            if status == DONE:
                return
            if status != PAUSED:
                cut(self.flow, self.work.network, nodes, arcs, afresh=status == FIRST_CUT)


@kernel
def _advance(
    problem: Problem, labels: Ints, active: ActiveSet, order: Ints, work: Work
) -> tuple[int, int, int]:
    """Go on with the moves until one needs a cut, of so many nodes and so many new arcs."""
    schedule, region, network = work.schedule[0], work.region, work.network
    sizes, budget = network.sizes[0], SITES_PER_CALL
    while budget > 0:
        first = sizes["connected"] == 0
        if first:
            if not _take_active(problem, labels, active, order, work):
                return DONE, 0, 0
            _begin_network(problem, labels, work)
            changed = grow(problem, labels, region, network, schedule["radius"], UNLIMITED)
        else:
            most = min(next_size(network), schedule["most_nodes"])
            changed = grow(problem, labels, region, network, UNLIMITED, most)
        if sizes["sites"] and (first or changed):
            connect(problem, region, network, sizes["sites"] >= schedule["most_nodes"])
            nodes, arcs = sizes["subsets"] + sizes["sites"], sizes["arcs"]
            sizes["arcs"] = 0
            if arcs or not first:
                return FIRST_CUT if first else FURTHER_CUT, nodes, arcs
            for node in range(nodes):
                network.cut[node] = network.unary[node] < 0
        budget -= region.move[0]["seen"]
        _finish(problem, labels, active, work)
    return PAUSED, 0, 0


@step
def _take_active(
    problem: Problem, labels: Ints, active: ActiveSet, order: Ints, work: Work
) -> bool:
    """Start the move of the next label that has active sites waiting, if there is one."""
    schedule, region = work.schedule[0], work.region
    end = min(schedule["sweeps"] * len(order), schedule["turn"] + len(order))
    while schedule["turn"] < end and not active.waiting[order[schedule["turn"] % len(order)]]:
        schedule["turn"] += 1
    if schedule["turn"] == end:
        return False
    alpha = order[schedule["turn"] % len(order)]
    donor, queued = ANY_LABEL, 0
    active.waiting[alpha] = 0
    for word in range(schedule["first_word"], schedule["end_word"]):
        bits, later = active.bits[word, alpha], np.uint64(0)
        while bits:
            place = trailing_zeros(bits)
            bits ^= np.uint64(1) << place
            site = word * WORD + np.int64(place)
            if labels[site] == alpha:
                continue
            if schedule["swaps"] and donor == ANY_LABEL:
                donor = labels[site]
            if donor in (ANY_LABEL, np.int64(labels[site])):
                region.queues[0, queued] = site
                queued += 1
            else:
                later |= np.uint64(1) << place
        active.bits[word, alpha] = later
        active.waiting[alpha] |= later
    schedule["turn"] += not active.waiting[alpha]
    for label, row in enumerate(active.row):
        removable = donor in (ANY_LABEL, label) and active.removable[row, alpha]
        work.ledger.removable[label] = removable
        active.removable[row, alpha] ^= removable
    region.move[0]["alpha"], region.move[0]["donor"] = alpha, donor
    region.move[0]["handicap"] = schedule["handicap"]
    for site in region.queues[0, :queued]:
        schedule["deficit"] -= min(visit(problem, labels, region, site, -np.inf), 0.0)
    return True


@step
def _begin_network(problem: Problem, labels: Ints, work: Work) -> None:
    """Push the deficits, and admit those that are left and the sites of removable labels."""
    schedule, region = work.schedule[0], work.region
    push_deficits(problem, labels, region, schedule["rounds"])
    count, deficit = 0, 0.0
    for site in region.seen[: region.move[0]["seen"]]:
        unary = region.sites[site]["unary"]
        region.queues[0, count] = site
        count += (unary < 0) | work.ledger.removable[labels[site]]
        deficit -= min(unary, 0.0)
    sites, alpha = region.queues[0, :count], region.move[0]["alpha"]
    saved = label_gain(problem.label_costs, labels, work.ledger, alpha, sites)
    saved -= connect_subsets(problem.label_costs, labels, work.ledger, region, work.network, sites)
    schedule["uncovered"] += max(deficit + saved, 0.0)
    if deficit + saved > 0 or (schedule["slack"] > 0 and deficit > 0):  # Slack hides some deficits.
        for site in sites:
            admit(region, work.network, site)


@step
def _finish(problem: Problem, labels: Ints, active: ActiveSet, work: Work) -> None:
    """Switch the sites on the sink's side of the cut, if that saves anything."""
    schedule, region, sizes = work.schedule[0], work.region, work.network.sizes[0]
    alpha, count = region.move[0]["alpha"], 0
    for index, site in enumerate(work.network.members[: sizes["sites"]]):
        if work.network.cut[sizes["subsets"] + index]:
            region.sites[site]["state"], region.queues[0, count] = SWITCHES, site
            count += 1
    switching = region.queues[0, :count]
    gain = label_gain(problem.label_costs, labels, work.ledger, alpha, switching)
    gain += _local_gain(problem, labels, region, switching)
    mark(work.proofs.seen[alpha], region.seen[: region.move[0]["seen"]])
    clear(region)
    sizes["sites"] = sizes["connected"] = 0
    if gain > 0:
        schedule["gain"] += gain
        if record_switch(problem.label_costs, labels, work.ledger, alpha, switching):
            for word in range(len(work.proofs.changed)):
                work.proofs.changed[word] = ~np.uint64(0)
        changed = region.queues[1, : _relabel(problem, labels, region, switching)]
        mark(work.proofs.changed, changed)
        activate(problem, labels, active, schedule["slack"], changed)


@step
def _local_gain(problem: Problem, labels: Ints, region: Region, switching: Ints) -> float:
    """The data and pairwise costs that switching these sites is sure to save."""
    graph, alpha = problem.graph, INDEX(region.move[0]["alpha"])
    gain = size = 0.0
    for site in switching:
        own = labels[site]
        saved = np.float64(problem.costs[site, own]) - problem.costs[site, alpha]
        gain += saved
        size += abs(saved)
        for arc in range(graph.first[site], graph.first[site + 1]):
            other = graph.heads[arc]
            now = pair_cost(graph.weights, problem.tables, arc, own, labels[other])
            then = pair_cost(graph.weights, problem.tables, arc, alpha, labels[other])
            gain += now / 2 if region.sites[other]["state"] == SWITCHES else now - then
            size += now
    return gain - ROUNDING * size


@step
def _relabel(problem: Problem, labels: Ints, region: Region, switching: Ints) -> int:
    """Switch the sites. List them and their neighbours in the second queue, and count those."""
    graph, changed, count = problem.graph, region.queues[1], 0
    for site in switching:
        labels[site] = region.move[0]["alpha"]
        region.sites[site]["state"], changed[count] = CHANGED, site
        count += 1
    for site in switching:
        for other in graph.heads[graph.first[site] : graph.first[site + 1]]:
            changed[count] = other
            count += region.sites[other]["state"] != CHANGED
            region.sites[other]["state"] = CHANGED
    for site in changed[:count]:
        region.sites[site]["state"] = UNSEEN
    return count
