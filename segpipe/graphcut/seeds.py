"""Where moves start: for each label, the sites at which taking it might lower the energy.

A set of sites that gains by taking label alpha either holds a *seed*, a site whose data cost rises
by less than its cut edges could save, or holds all the sites of a *fragile* label, one whose label
cost could pay for their move. Both tests read the cost table row by row, for all labels at once.

With `doubt` above zero, a seed must gain even after paying that share of its uncut edges.
"""

from typing import NamedTuple

import numpy as np

from segpipe.arrays import Array, Bools, Floats, Ints
from segpipe.graphcut.problem import INDEX, Problem, Tables, pair_cost
from segpipe.jit import inline, kernel

WORD = 64
# From this doubt up, a label is fragile only if the boundary with its taker makes it so.
NO_TRUST = 0.25

OUTLOOK = np.dtype(
    [
        ("cost", float),  # The site's data cost now.
        ("allowance", float, 2),  # What its edges could save: for a far label, and a near one.
        ("near", np.uint64),  # Its neighbours' labels, as bits modulo WORD.
    ]
)


class Seeds(NamedTuple):
    """The sites that wait for each label's next move."""

    outlooks: Array  # An OUTLOOK for each site.
    bits: Array  # (sites / WORD, labels): one bit for each site and label
    waiting: Array  # (labels,): not zero where any of the label's bits is set
    fragile: Bools  # [row[a], alpha]: label a might vanish when alpha expands
    row: Ints  # Row 0 is all False, for the labels that are unused or free.
    cheapest: Tables  # See `Problem.extreme_tables`.


def survey(problem: Problem, labels: Ints, fees: Floats, doubt: float) -> Seeds:
    """Find the seeds of every move. With no `doubt`, every gainful move has one."""
    count = len(fees)
    cheapest, dearest = problem.extreme_tables()
    row, fragile = np.zeros(count, INDEX), np.zeros((1, count), bool)
    if len(problem.label_costs.costs):
        used = (np.bincount(labels, minlength=count) * fees).nonzero()[0]
        row[used] = np.arange(1, len(used) + 1)
        margins = np.zeros((len(used) + 1, count))
        margins[1:] = -fees[used, None]
        trust = max(0.0, 1 - doubt / NO_TRUST)
        _sum_margins(problem._replace(tables=dearest), labels, row, trust, margins)
        fragile = margins < 0
    bits = np.zeros((len(labels) // WORD + 1, count), np.uint64)
    waiting = np.zeros(count, np.uint64)
    seeds = Seeds(np.empty(len(labels), OUTLOOK), bits, waiting, fragile, row, cheapest)
    flag(problem, labels, seeds, doubt, np.arange(len(labels), dtype=INDEX))
    return seeds


@inline
def shortfall(costs: Array, outlooks: Array, site: int, alpha: int) -> float:
    """How far a site is from being a seed of alpha; it is one below zero."""
    outlook = outlooks[site]
    near = (outlook["near"] >> np.uint64(alpha % WORD)) & np.uint64(1)
    return float((costs[site, alpha] - outlook["cost"]) - outlook["allowance"][near])


@kernel
def flag(problem: Problem, labels: Ints, seeds: Seeds, doubt: float, sites: Ints) -> None:
    """Renew each site's outlook, and put it in the queue of every label that it might gain by.

    A cut edge saves at most its cost. Under Potts, unless alpha is at its other end, it saves that
    only if both ends switch, so each can claim half.
    """
    (first, heads, weights), costs = problem.graph, problem.costs
    for site in sites:
        own = labels[site]
        cut, potts, uncut = 0.0, 0.0, 0.0
        near = np.uint64(0)
        for arc in range(first[site], first[site + 1]):
            other = labels[heads[arc]]
            cut += pair_cost(weights, problem.tables, arc, own, other)
            potts += weights[arc, 0] * (own != other)
            uncut += pair_cost(weights, seeds.cheapest, arc, 0, 1) * (own == other)
            near |= np.uint64(1) << np.uint64(other % WORD)
        current = np.float64(costs[site, own])
        allowance = cut - doubt * uncut
        far = allowance - (1 + doubt) * potts / 2
        outlook = seeds.outlooks[site]
        outlook["cost"], outlook["near"] = current, near
        outlook["allowance"][0], outlook["allowance"][1] = far, allowance
        word = site // WORD
        place = np.uint64(site % WORD)
        row = seeds.row[own]
        for label in range(len(seeds.waiting)):
            is_near = (near >> np.uint64(label % WORD)) & np.uint64(1)
            cheap = costs[site, label] - current < (allowance if is_near else far)
            bit = np.uint64((cheap | seeds.fragile[row, label]) & (label != own)) << place
            seeds.bits[word, label] |= bit
            seeds.waiting[label] |= bit


@kernel
def _sum_margins(problem: Problem, labels: Ints, row: Ints, trust: float, margins: Floats) -> None:
    """Add up the least that handing all of one label's sites to another adds to the energy.

    That is the rise in data cost, less the label's fee and the most that its boundary can cost.
    Where it is not negative, any move does as well by leaving those sites alone. Only a `trust`
    share of the boundary counts where the other label is not across it.
    """
    first, heads, weights = problem.graph
    for site in range(len(labels)):
        own, boundary = labels[site], 0.0
        mine = row[own]
        if not mine:
            continue
        for arc in range(first[site], first[site + 1]):
            if labels[heads[arc]] != own:
                cost = pair_cost(weights, problem.tables, arc, 0, 1)
                boundary += trust * cost
                margins[mine, labels[heads[arc]]] -= (1 - trust) * cost
        current = np.float64(problem.costs[site, own])
        for label in range(len(row)):
            margins[mine, label] += (problem.costs[site, label] - current) - boundary
