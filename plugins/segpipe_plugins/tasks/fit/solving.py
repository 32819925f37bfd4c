"""From rows of coordinates to their models, largest first."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from segpipe import (
    Energy,
    Fitting,
    Model,
    Pipeline,
    SegpipeError,
    Sites,
    Solution,
    groups,
    in_order,
)
from segpipe.arrays import Floats
from segpipe.capabilities import Coordinates, MinimalSample, NoiseLimit, Residuals
from segpipe_plugins.tasks.fit.cleaning import joined, without_clutter

MOST_LOOSENINGS = 3


class Settings(NamedTuple):
    """The task's options of these names."""

    distinct: bool
    working_size: int | None
    join: float | None


def fitted(
    values: Floats, normals: Floats | None, pipeline: Pipeline, options: Settings
) -> Fitting:
    """An image's edge points have `normals`."""
    ordered, rows = in_order(values, options.distinct)
    term = pipeline.data_term
    if (minimal := MinimalSample(term)) and len(ordered) < (least := minimal.sample_size()):
        raise SegpipeError(
            f"a model takes at least {least} distinct points, and there are {len(ordered)}"
        )
    sample = ordered
    if (most := options.working_size) and len(ordered) > most:
        sample = ordered[np.sort(pipeline.rng().choice(len(ordered), most, replace=False))]
    energy, solution = _solved(pipeline.energy(_sites(sample, pipeline)), pipeline)
    proposals, term = solution.proposals, energy.term
    if options.join is not None and Residuals(term):
        kept = joined(solution, energy, options.join)
        solution = _extended(kept, energy) if len(kept) < len(solution.models) else solution
    if len(sample) < len(ordered):
        energy = Energy.of(_sites(ordered, pipeline), term, pipeline.regularizers)
        solution = _extended(solution.models, energy)
    can_tell = Residuals(term) and energy.samples.shape == ordered.shape
    if normals is not None and can_tell and energy.background(1) is not None:
        own = np.empty_like(ordered)
        own[rows] = normals
        solution = without_clutter(solution, energy, own)
    models, labels = solution.models, solution.labels
    counts = np.bincount(labels, minlength=len(models))
    counts[energy.are_background(models)] = 0
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    numbers = np.zeros(len(models), np.int32)
    numbers[order] = np.arange(1, len(order) + 1)
    models = [models[number] for number in order]
    return Fitting(numbers[labels[rows]], solution.history, values, models, proposals, term)


def _solved(energy: Energy, pipeline: Pipeline) -> tuple[Energy, Solution]:
    """Solved again, with more noise allowed, if every model is at the limit."""
    for turn in range(MOST_LOOSENINGS + 1):
        solution = pipeline.solve(energy)
        found = list(compress(solution.models, ~energy.are_background(solution.models)))
        looser = NoiseLimit(energy.term).loosened(found) if len(found) > 1 else None
        if looser is None or turn == MOST_LOOSENINGS:
            break
        energy = energy.with_term(looser)
    if not (found or solution.proposals or energy.propose(np.ones((1, len(energy))))):
        raise SegpipeError(
            "the data term fits no model to any sample; the points may be degenerate, or collinear"
        )
    return energy, solution


def _sites(values: Floats, pipeline: Pipeline) -> Sites:
    return Sites.of_points(values, Coordinates(pipeline.data_term).locate(values))


def _extended(models: list[Model], energy: Energy) -> Solution:
    """These models refitted to all the points, which are then labelled."""
    if not energy.are_background(models).any() and (spare := energy.background(1)):
        models = [*models, spare]
    nearest = groups.by_label(energy.table(models).argmin(axis=1), len(models))
    models = energy.refit(nearest, models)
    labels = energy.expand(models)
    return Solution(models, labels, [energy.evaluate(models, labels)])
