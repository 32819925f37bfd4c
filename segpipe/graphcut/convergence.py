"""Finding out whether a labelling has converged, and going on until it has.

An exact sweep proves it, but takes several times as long as all the levels together. On a large
problem, exact moves are therefore first tried from a sample of the sites. What they gain shows how
much is left nearby. Deficits that stay uncovered show that the answer hangs on distant sites, as
it does between seeds, and then only a whole sweep can tell.

The thresholds are shares of the energy after each site's least cost is taken off. They were chosen
on the families of `benchmarks/labelling_problems.py` and on random energies with seeds under 3000.
"""

import numpy as np

from segpipe.arrays import Floats, Ints
from segpipe.graphcut.moves import Effort, Mover, Outcome
from segpipe.graphcut.problem import Problem, pair_cost
from segpipe.jit import kernel

FEW_COSTS = 1 << 19  # A table no larger than this gets the exact sweep, and no sample.
SAMPLE_FACTOR = 8  # A sample has this many times the square root of the number of sites,
PATCH = 80  # in patches of about this many.
TRIAL_ROUNDS = 20

# A first sample ends the search if it gains less than this, and leaves less than this uncovered.
NEGLIGIBLE, FEW_UNCOVERED = 0.005, 0.1
NEARBY = 0.035  # Up to this gain, a sweep with less slack may be enough,
THOROUGH = Effort(sweeps=2, slack=0.25, handicap=0.1, rounds=3, radius=5, most_nodes=0)
SETTLED = 0.008  # if it gains less than this, and a second sample promises less too.
SECOND_SAMPLE = 2  # That is so many times larger, since one lucky gain can mislead a small one.
DISTANT = 0.05  # With this share of its deficits uncovered, a sample says nothing.

FOLLOW_UP_WIDTH = 3  # Few moves that a change makes gainful start more edges away than this.
FOLLOW_UP_SHARE = 8  # A follow-up has at most one site in this many in its network.
LAST_FOLLOW_UP = 0.001
# Another exact sweep may gain too after one that gains this much, or whose follow-ups gain this.
UPHEAVAL, STIRRED = 0.035, 0.003


def converge(mover: Mover) -> None:
    """Go on until no move gains anything."""
    while any(_sweep_exactly(mover, 0.0)):
        pass


def come_close(mover: Mover, least: Floats) -> bool:
    """Go on until about 1% is the most that moves could gain. Returns whether none can."""
    problem, energies = mover.problem, np.empty(len(least))
    _site_energies(problem, mover.labels, least, energies)
    energy = float(energies.sum()) + mover.paid()
    if problem.costs.size > FEW_COSTS and _looks_close(mover, energies, energy):
        return False
    # With label costs, a change makes moves gainful far beyond the follow-ups' reach.
    calm = STIRRED if len(problem.label_costs.costs) else UPHEAVAL
    while True:
        gain, further = _sweep_exactly(mover, LAST_FOLLOW_UP * energy)
        energy -= gain + further
        if not gain or (gain < calm * energy and further < STIRRED * energy):
            return not gain


def _looks_close(mover: Mover, energies: Floats, energy: float) -> bool:
    """Judge by a sample; or, where that finds a little, by another after a thorough sweep."""

    def trial(factor: float, offset: float) -> tuple[float, float]:
        gain, deficit, uncovered = _trial(mover, energies, factor, offset)
        distant = uncovered > max(DISTANT * deficit, NEGLIGIBLE * energy)
        return np.inf if distant else gain / energy, uncovered / energy

    if not energies.any() or mover.labels.min() == mover.labels.max():  # There is no boundary.
        return False
    gain, uncovered = trial(SAMPLE_FACTOR, 0.25)
    if gain <= NEGLIGIBLE and uncovered <= FEW_UNCOVERED:
        return True
    calm = gain < NEARBY and mover.sweep(THOROUGH).gain < SETTLED * energy
    return calm and trial(SECOND_SAMPLE * SAMPLE_FACTOR, 0.75)[0] < SETTLED


def _trial(mover: Mover, energies: Floats, factor: float, offset: float) -> Outcome:
    """Make moves from patches of sites where the energy is, and scale the outcome to all sites."""
    size = round(factor * len(energies) ** 0.5)
    running, patches = energies.cumsum(), -(-size // PATCH)
    centres = np.zeros(len(energies), bool)
    centres[running.searchsorted((np.arange(patches) + offset) / patches * running[-1])] = True
    sample = mover.problem.graph.around(centres, len(energies), size)
    outcome = mover.sweep(Effort(rounds=TRIAL_ROUNDS, most_nodes=size // 4), sample=sample)
    return Outcome(*np.multiply(outcome, running[-1] / energies[sample].sum()))


def _sweep_exactly(mover: Mover, enough: float) -> tuple[float, float]:
    """Make each label's best move, and follow up around the changes while that gains `enough`.

    Returns the gain of the best moves, and that of the follow-ups.
    """
    before = mover.labels.copy()
    gains = [mover.sweep(Effort()).gain]
    while gains[-1] > max(enough, 0):
        around = mover.problem.graph.around(mover.labels != before, FOLLOW_UP_WIDTH)
        before[:] = mover.labels
        effort = Effort(most_nodes=min(len(around), len(before) // FOLLOW_UP_SHARE))
        gains.append(mover.sweep(effort, sample=around).gain)
    return gains[0], sum(gains[1:])


@kernel
def _site_energies(problem: Problem, labels: Ints, least: Floats, energies: Floats) -> None:
    """Each site's data cost above its least, and half of what its edges cost."""
    graph = problem.graph
    for site, own in enumerate(labels):
        edges = 0.0
        for arc in range(graph.first[site], graph.first[site + 1]):
            edges += pair_cost(graph.weights, problem.tables, arc, own, labels[graph.heads[arc]])
        energies[site] = (problem.costs[site, own] - least[site]) + edges / 2
