"""From rows of coordinates to their models, largest first."""

import numpy as np

from segpipe import Energy, Pipeline, SegpipeError, Sites, Solution, groups
from segpipe.arrays import Floats, Ints
from segpipe.contracts.data_term import Model
from segpipe.files.points import in_order
from segpipe.graphcut.multilevel import solve
from segpipe_plugins.tasks.fit.result import Fitting

MOST_LOOSENINGS = 3
ALONG = 0.9  # An edge runs along a model where the cosine between their normals is above this.
LEAST_ALONG = 0.6  # The share of a model's edge points that must. By chance, 0.29 do.
NUDGE = 1e-3  # In pixels.


def fitted(
    values: Floats, normals: Floats | None, pipeline: Pipeline, distinct: bool, most: int | None
) -> Fitting:
    """The models are found among at `most` so many points. An image's edges have `normals`."""
    ordered, rows = in_order(values, distinct)
    term = pipeline.data_term
    if term.offers("sample_size") and len(ordered) < (least := term.sample_size()):
        raise SegpipeError(
            f"a model takes at least {least} distinct points, and there are {len(ordered)}"
        )
    sample = ordered
    if most and len(ordered) > most:
        sample = ordered[np.sort(pipeline.rng().choice(len(ordered), most, replace=False))]
    energy, solution = _solved(pipeline.energy(_sites(sample, pipeline)), pipeline)
    proposals, term = solution.proposals, energy.term
    if len(sample) < len(ordered):
        energy = Energy.of(_sites(ordered, pipeline), term, pipeline.regularizers)
        solution = _extended(solution, energy)
    if normals is not None and term.offers("residuals") and term.background(1) is not None:
        own = np.empty_like(ordered)
        own[rows] = normals
        solution = _without_clutter(solution, energy, own)
    models, labels = solution.models, solution.labels
    counts = np.bincount(labels, minlength=len(models))
    counts[list(map(term.is_background, models))] = 0
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    numbers = np.zeros(len(models), np.int32)
    numbers[order] = np.arange(1, len(order) + 1)
    models = [models[number] for number in order]
    return Fitting(numbers[labels[rows]], solution.history, values, models, proposals, term)


def _solved(energy: Energy, pipeline: Pipeline) -> tuple[Energy, Solution]:
    """Solved again, with more noise allowed, if every model is at the limit."""
    for turn in range(MOST_LOOSENINGS + 1):
        solution = pipeline.solve(energy)
        found = [model for model in solution.models if not energy.term.is_background(model)]
        looser = energy.term.loosened(found) if len(found) > 1 else None
        if looser is None or turn == MOST_LOOSENINGS:
            break
        energy = energy.with_term(looser)
    if not (found or solution.proposals or energy.propose(np.ones((1, len(energy))))):
        raise SegpipeError("the points are degenerate, as collinear ones are: no model fits them")
    return energy, solution


def _sites(values: Floats, pipeline: Pipeline) -> Sites:
    return Sites.of_points(values, pipeline.data_term.locate(values))


def _extended(solution: Solution, energy: Energy) -> Solution:
    """A sample's models refitted to all the points, which are then labelled."""
    models = solution.models
    if not any(map(energy.term.is_background, models)) and (spare := energy.term.background(1)):
        models = [*models, spare]
    nearest = groups.by_label(energy.table(models).argmin(axis=1), len(models))
    models = energy.refit(nearest, models)
    labels = solve(energy.problem(models))[0]
    return Solution(models, labels, [energy.evaluate(models, labels)])


def _without_clutter(solution: Solution, energy: Energy, normals: Floats) -> Solution:
    """Edges that cross their model become outliers, as do all of a model that is mostly such.

    Texture has edges too close together for chance, so by position alone it passes for wide models.
    """
    term, labels = energy.term, np.full(len(energy), -1)
    models: list[Model] = []
    for label, model in enumerate(solution.models):
        own: Ints = np.flatnonzero(solution.labels == label)
        if term.is_background(model) or not len(own):
            continue
        points, nudges = energy.samples[own], NUDGE * normals[own]
        near, far = (term.residual_table([model], points + n * nudges)[:, 0] for n in (0, 1))
        along = (abs(far - near) > ALONG * NUDGE) | (near < NUDGE)
        if along.mean() >= LEAST_ALONG:
            labels[own[along]] = len(models)
            models.append(model)
    labels[labels < 0] = len(models)
    models = energy.refit(groups.by_label(labels, len(models) + 1), [*models, term.background(1)])
    return Solution(models, labels, [energy.evaluate(models, labels)])
