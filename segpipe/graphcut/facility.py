"""Greedy uncapacitated facility location: label costs with no pairwise term."""

import numpy as np

from segpipe.arrays import Array, Floats, Ints
from segpipe.graphcut.graph import INDEX
from segpipe.graphcut.problem import Problem
from segpipe.jit import kernel

# Savings are updated by subtraction. Once they shrink this much, rounding could swamp them.
CANCELLATION = 1e-6


def open_greedily(problem: Problem) -> Ints:
    """Open the label that saves most, for as long as one saves anything.

    While some sites have no label that they allow, the one that serves most of them comes first.
    Each site takes its cheapest open label, and the pairwise term plays no part.
    """
    costs, label_costs = problem.costs, problem.label_costs
    labels, current = np.zeros(len(costs), INDEX), np.full(len(costs), np.inf)
    unpaid = label_costs.costs.copy()
    members = label_costs.members()
    closed = np.ones(costs.shape[1], bool)
    savings, served = np.zeros((2, len(closed)))
    peak = np.inf
    while True:
        if abs(savings).max() < CANCELLATION * peak:
            savings[:] = served[:] = 0
            _tally(costs, np.arange(len(costs)), current, 1.0, savings, served)
            peak = abs(savings).max()
        profit = savings - np.bincount(members, unpaid[label_costs.subsets], len(closed))
        profit[~closed | (served < served.max())] = -np.inf
        label = profit.argmax()
        if not served[label] and profit[label] <= 0:
            return labels
        closed[label] = False
        unpaid[label_costs.subsets[label_costs.first[label] : label_costs.first[label + 1]]] = 0
        moved = (costs[:, label] < current).nonzero()[0]
        _tally(costs, moved, current, -1.0, savings, served)
        labels[moved], current[moved] = label, costs[moved, label]
        _tally(costs, moved, current, 1.0, savings, served)


@kernel
def _tally(
    costs: Array, sites: Ints, current: Floats, sign: float, savings: Floats, served: Floats
) -> None:
    """Add or take off what each label would save these sites, and how many it would first serve."""
    for site in sites:
        now = current[site]
        if now < np.inf:
            for label in range(len(savings)):
                savings[label] += sign * max(now - costs[site, label], 0.0)
            continue
        for label in range(len(savings)):
            allowed = costs[site, label] < np.inf
            served[label] += sign * allowed
            savings[label] -= sign * costs[site, label] if allowed else 0.0
