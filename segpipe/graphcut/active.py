"""Where moves start: for each label, the *active* sites, at which taking it might gain.

A set of sites that gains by taking label alpha either holds a site whose data cost rises by less
than its cut edges could save, or holds all the sites of a *removable* label, one whose label cost
could pay for their move. Both tests read the cost table row by row, for all labels at once.

With a pruning `slack` above zero, a site is active only if it would gain even after paying that
share of its uncut edges. Far fewer are, but a gain that is spread thinly may be missed.
"""

from typing import NamedTuple

import numpy as np

from segpipe.arrays import Array, Bools, Floats, Ints
from segpipe.graphcut.graph import INDEX
from segpipe.graphcut.problem import Problem, Tables, pair_cost
from segpipe.jit import kernel

WORD = 64
# From this slack up, a label is removable only if its boundary with alpha makes it so.
LOCAL_SLACK = 0.25


class ActiveSet(NamedTuple):
    """The sites that wait for each label's next move."""

    bits: Array  # (sites / WORD, labels): one bit for each site and label
    waiting: Array  # (labels,): not zero where any of the label's bits is set
    removable: Bools  # [row[a], alpha]: label a might vanish when alpha expands
    row: Ints  # Row 0 is all False, for the labels that are unused or free.
    cheapest: Tables  # See `Problem.extreme_tables`.


def survey(problem: Problem, labels: Ints, slack: float, sample: Ints | None = None) -> ActiveSet:
    """Find the active sites of every move, among all sites or among a `sample` of them."""
    count = problem.costs.shape[1]
    cheapest, dearest = problem.extreme_tables()
    row, removable = np.zeros(count, INDEX), np.zeros((1, count), bool)
    if len(problem.label_costs.costs) and sample is None:
        totals = problem.label_costs.totals()
        used = (np.bincount(labels, minlength=count) * totals).nonzero()[0]
        row[used] = np.arange(1, len(used) + 1)
        margins = np.zeros((len(used) + 1, count))
        margins[1:] = -totals[used, None]
        distant = max(0.0, 1 - slack / LOCAL_SLACK)
        _sum_margins(problem._replace(tables=dearest), labels, row, distant, margins)
        removable = margins < 0
    bits = np.zeros((len(labels) // WORD + 1, count), np.uint64)
    active = ActiveSet(bits, np.zeros(count, np.uint64), removable, row, cheapest)
    sites = np.arange(len(labels), dtype=INDEX) if sample is None else sample
    activate(problem, labels, active, slack, sites)
    return active


@kernel
def activate(problem: Problem, labels: Ints, active: ActiveSet, slack: float, sites: Ints) -> None:
    """Put each site in the queue of every label that it might gain by.

    A cut edge saves at most its cost. Under Potts, unless alpha is at its other end, it saves that
    only if both ends switch, so each can claim half.
    """
    graph, costs = problem.graph, problem.costs
    for site in sites:
        own = labels[site]
        cut, potts, uncut = 0.0, 0.0, 0.0
        near = np.uint64(0)  # The neighbours' labels, as bits modulo WORD.
        for arc in range(graph.first[site], graph.first[site + 1]):
            other = labels[graph.heads[arc]]
            cut += pair_cost(graph.weights, problem.tables, arc, own, other)
            potts += graph.weights[arc, 0] * (own != other)
            uncut += pair_cost(graph.weights, active.cheapest, arc, 0, 1) * (own == other)
            near |= np.uint64(1) << np.uint64(other % WORD)
        current = np.float64(costs[site, own])
        near_saving = cut - slack * uncut
        far_saving = near_saving - (1 + slack) * potts / 2
        word, place, row = site // WORD, np.uint64(site % WORD), active.row[own]
        for label in range(len(active.waiting)):
            is_near = (near >> np.uint64(label % WORD)) & np.uint64(1)
            cheap = costs[site, label] - current < (near_saving if is_near else far_saving)
            bit = np.uint64((cheap | active.removable[row, label]) & (label != own)) << place
            active.bits[word, label] |= bit
            active.waiting[label] |= bit


@kernel
def _sum_margins(
    problem: Problem, labels: Ints, row: Ints, distant: float, margins: Floats
) -> None:
    """Add up the least that handing all of one label's sites to another adds to the energy.

    That is the rise in data cost, less the label's cost and the most that its boundary can cost.
    Where it is not negative, any move does as well by leaving those sites alone. Only the share
    `distant` of the boundary counts where the other label is not across it.
    """
    graph = problem.graph
    for site in range(len(labels)):
        own, boundary = labels[site], 0.0
        mine = row[own]
        if not mine:
            continue
        for arc in range(graph.first[site], graph.first[site + 1]):
            if labels[graph.heads[arc]] != own:
                cost = pair_cost(graph.weights, problem.tables, arc, 0, 1)
                boundary += distant * cost
                margins[mine, labels[graph.heads[arc]]] -= (1 - distant) * cost
        current = np.float64(problem.costs[site, own])
        for label in range(len(row)):
            margins[mine, label] += (problem.costs[site, label] - current) - boundary
