"""Coarse to fine: large moves are made on groups of sites, where they are cheap.

Each level starts from the solution of a coarser one, so its own moves can afford doubt: what they
miss is spread over many sites, and a coarser level has seen that. The constants come from a search
for the most speed within 1% of plain expansion's energy, on `benchmarks/minimize.py`.
"""

import numpy as np

from segpipe.arrays import Floats, Ints
from segpipe.graphcut.coarsen import coarsen
from segpipe.graphcut.facility import open_greedily
from segpipe.graphcut.moves import Effort, Mover
from segpipe.graphcut.problem import INDEX, Problem, evaluate

SMALL = 300  # With no more sites than this, exact moves cost less than coarsening does.
SHRINK = 2.7  # A level has at most 1 / SHRINK of the sites of the next.
STALLED = 0.62  # Coarsening that keeps more than this share of the sites has run out of likes.
# Where sites stand for fewer than this many, a label that costs something no longer comes into use.
OPENING_SCALE = 5.5
# A level with no coarser one makes the large moves itself, with the effort of this scale at least.
UNPREPARED_SCALE = 30
UNSETTLED = Effort(sweeps=2)


def solve(
    problem: Problem,
    start: Ints | None = None,
    exact: bool = False,
    cheapest: Ints | None = None,
    settle: bool = True,
) -> tuple[Ints, bool]:
    """Labels that are no worse than `start`, and whether it is proven that no move improves them.

    `cheapest` is `problem.cheapest_labels()`, if the caller has it. A small problem is solved
    exactly, unless a caller that will come back to it turns `settle` off.
    """
    cheapest = problem.cheapest_labels() if cheapest is None else cheapest
    if not len(problem.graph.heads) and not len(problem.label_costs.costs):
        return cheapest, True
    swaps = not problem.is_metric()
    start = None if start is None else _allowed(problem, start)
    if len(cheapest) <= SMALL:
        labels = _first_guess(problem) if start is None else start
        if not (exact or settle):
            Mover(problem, labels, swaps).descend(UNSETTLED)
            return labels, False
    else:
        least = problem.costs_of(cheapest).astype(float)
        labels = _descend(problem, least, start, swaps, len(least))
        # Coarse costs are rounded, which could pass off a slightly worse labelling as better.
        if start is not None and float(evaluate(problem, labels)) > float(evaluate(problem, start)):
            labels = start
        if not exact:
            return labels, False
    Mover(problem, labels, swaps).converge()
    return labels, True


def _descend(problem: Problem, least: Floats, start: Ints | None, swaps: bool, sites: int) -> Ints:
    """Solve one level of a problem that has `sites` sites at its finest."""
    scale, order = sites / len(least), None
    if level := _next_level(problem, least, start, sites):
        coarse, groups, coarse_start = level
        labels = _descend(coarse, np.zeros(len(coarse.costs)), coarse_start, swaps, sites)[groups]
        del level, coarse, groups
        if scale < OPENING_SCALE and len(problem.label_costs.costs):
            order = problem.label_costs.free_labels(labels)
    else:
        labels = _first_guess(problem) if start is None else start.copy()
        scale = max(scale, UNPREPARED_SCALE)
    Mover(problem, labels, swaps).descend(_effort(scale), order)
    return labels


def _effort(scale: float) -> Effort:
    """The more sites each of a level's stands for, the more its moves can afford."""
    doubt = 0.39 / scale**0.23
    return Effort(round(1.7 * scale**0.14), doubt, 0.52 + doubt, round(7 * scale**0.48))


def _next_level(
    problem: Problem, least: Floats, start: Ints | None, sites: int
) -> tuple[Problem, Ints, Ints | None] | None:
    """A coarser problem, each site's group in it, and `start` for the groups."""
    count, groups = len(least), None
    labels = np.zeros(count, INDEX) if start is None else start
    while len(least) > max(SMALL, count / SHRINK) and len(problem.graph.heads):
        # Single sites are noisy, so the finest level forgives the most.
        coarse, joined = coarsen(problem, least, labels, 1.15 * (len(least) / sites) ** 0.4)
        if len(coarse.costs) > STALLED * len(least):
            break
        coarse_labels = np.empty(len(coarse.costs), INDEX)
        coarse_labels[joined] = labels
        problem = coarse
        least = np.zeros(len(coarse_labels))
        labels = coarse_labels
        groups = joined if groups is None else joined[groups]
    if groups is None:
        return None
    return problem, groups, None if start is None else _allowed(problem, labels)


def _first_guess(problem: Problem) -> Ints:
    return open_greedily(problem) if len(problem.label_costs.costs) else problem.cheapest_labels()


def _allowed(problem: Problem, labels: Ints) -> Ints:
    """A copy in which sites with a forbidden label have their cheapest instead."""
    labels, forbidden = labels.astype(INDEX), problem.costs_of(labels) == np.inf
    labels[forbidden] = problem.costs[forbidden].argmin(axis=1)
    return labels
