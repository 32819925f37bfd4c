"""Coarse to fine: large moves are made on groups of sites, where they are cheap.

Each level starts from the solution of a coarser one, so its own moves can afford some slack: what
they miss is spread over many sites, and a coarser level has seen that. Where this fails,
`convergence` notices and goes on with exact moves.

The constants come from a search for the most speed within 1% of plain expansion's energy, on the
`main` problems of `benchmarks/minimize.py`.
"""

import numpy as np

from segpipe.arrays import Floats, Ints
from segpipe.graphcut.coarsen import coarsen
from segpipe.graphcut.convergence import come_close, converge
from segpipe.graphcut.facility import open_greedily
from segpipe.graphcut.graph import INDEX
from segpipe.graphcut.icm import move_singly
from segpipe.graphcut.moves import UNLIMITED, Effort, Mover
from segpipe.graphcut.problem import Problem, evaluate

SMALL = 300  # With no more sites than this, exact moves cost less than coarsening does.
SHRINK = 4.4  # Coarsening aims at a level with so many times fewer sites than the next,
LEAST_SHRINK = 1.4  # and gives up on one that falls short of this.
STALLED = 0.8  # A pass that keeps more than this share of the sites has run out of likes.
# Single sites are noisy, so their coarsening forgives the most. It falls with this power of scale.
TOLERANCE, TOLERANCE_DECAY = 1.4, 0.26

# A level's scale is the mean number of sites that each of its own stands for.
OPENING_SCALE = 8  # Below this, a label that costs something no longer comes into use.
COARSE_SCALE = 30  # From this up, and on the coarsest level, the first sweep is exact.
COARSE = Effort(sweeps=2, rounds=14)
MIDDLE = Effort(slack=0.4, handicap=0.15, rounds=2, radius=7, most_nodes=0)
FINEST = Effort(slack=0.5, handicap=0.4, rounds=0, radius=8, most_nodes=0)
ONE_CUT = Effort(rounds=0, radius=UNLIMITED)


def solve(
    problem: Problem, start: Ints | None = None, exact: bool = False, cheapest: Ints | None = None
) -> tuple[Ints, bool]:
    """Labels that are no worse than `start`, and whether it is proven that no move improves them.

    `cheapest` is `problem.cheapest_labels()`, if the caller has it.
    """
    cheapest = problem.cheapest_labels() if cheapest is None else cheapest
    if not len(problem.graph.heads) and not len(problem.label_costs.costs):
        return cheapest, True
    if problem.costs.shape[1] == 2:
        return _optimum_of_two(problem), True
    start = None if start is None else _allowed(problem, start)
    least = problem.costs_of(cheapest).astype(float)
    mover = _descend(problem, least, start, not problem.is_metric(), len(least))
    # Coarse costs are rounded, which could pass off a slightly worse labelling as better.
    if start is not None and _energy(problem, mover.labels) > _energy(problem, start):
        mover = Mover(problem, start, mover.swaps)
    if not exact and len(least) > SMALL:
        return mover.labels, come_close(mover, least)
    converge(mover)
    return mover.labels, True


def refine(problem: Problem, labels: Ints) -> None:
    """Improve, in place, labels whose large moves have been made already."""
    least = problem.costs_of(problem.cheapest_labels()).astype(float)
    come_close(_moved(problem, labels, not problem.is_metric(), FINEST), least)


def _optimum_of_two(problem: Problem) -> Ints:
    """Every labelling is one move from that in which all sites have the first label."""
    labels = _allowed(problem, np.zeros(len(problem.costs), INDEX))
    Mover(problem, labels, swaps=False).sweep(ONE_CUT, np.ones(1, np.int64))
    return labels


def _descend(problem: Problem, least: Floats, start: Ints | None, swaps: bool, sites: int) -> Mover:
    """Solve one level of a problem that has `sites` sites at its finest."""
    level = _next_level(problem, least, start, sites)
    if level is None:
        labels = _first_guess(problem) if start is None else start.copy()
        return _moved(problem, labels, swaps, COARSE)
    coarse, groups, coarse_start = level
    labels = _descend(coarse, np.zeros(len(coarse.costs)), coarse_start, swaps, sites).labels[
        groups
    ]
    del level, coarse, groups
    scale, order = sites / len(labels), None
    if scale < OPENING_SCALE and len(problem.label_costs.costs):
        order = problem.label_costs.free_labels(labels)
    effort = COARSE if scale >= COARSE_SCALE else MIDDLE if scale > 1 else FINEST
    return _moved(problem, labels, swaps, effort, order)


def _moved(
    problem: Problem, labels: Ints, swaps: bool, effort: Effort, order: Ints | None = None
) -> Mover:
    """A mover that has made one level's moves."""
    move_singly(problem, labels)
    mover = Mover(problem, labels, swaps)
    while True:
        paid = mover.paid()
        mover.sweep(effort, order)
        # Only the next sweep can see whether a label that has come into use is removable.
        if effort != COARSE or mover.paid() == paid:
            return mover


def _next_level(
    problem: Problem, least: Floats, start: Ints | None, sites: int
) -> tuple[Problem, Ints, Ints | None] | None:
    """A coarser problem, each site's group in it, and `start` for the groups."""
    count, groups = len(least), None
    labels = np.zeros(count, INDEX) if start is None else start
    while len(least) > max(SMALL, count / SHRINK) and len(problem.graph.heads):
        tolerance = TOLERANCE * (len(least) / sites) ** TOLERANCE_DECAY
        coarse, joined = coarsen(problem, least, labels, tolerance)
        if len(coarse.costs) > STALLED * len(least):
            break
        coarse_labels = np.empty(len(coarse.costs), INDEX)
        coarse_labels[joined] = labels
        problem = coarse
        least = np.zeros(len(coarse_labels))
        labels = coarse_labels
        groups = joined if groups is None else joined[groups]
    if groups is None or len(least) * LEAST_SHRINK > count:
        return None
    return problem, groups, None if start is None else _allowed(problem, labels)


def _energy(problem: Problem, labels: Ints) -> float:
    return float(evaluate(problem, labels))


def _first_guess(problem: Problem) -> Ints:
    return open_greedily(problem) if len(problem.label_costs.costs) else problem.cheapest_labels()


def _allowed(problem: Problem, labels: Ints) -> Ints:
    """A copy in which sites with a forbidden label have their cheapest instead."""
    labels, forbidden = labels.astype(INDEX), problem.costs_of(labels) == np.inf
    labels[forbidden] = problem.costs[forbidden].argmin(axis=1)
    return labels
