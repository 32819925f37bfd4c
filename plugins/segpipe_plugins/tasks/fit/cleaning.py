"""Two faults of a solution that the energy cannot see, and their cures."""

from itertools import combinations

import numpy as np

from segpipe import Energy, Model, Solution, groups
from segpipe.arrays import Floats, Ints
from segpipe.capabilities import Background, Residuals

ALONG = 0.9  # An edge runs along a model where the cosine between their normals is above this.
LEAST_ALONG = 0.6  # The share of a model's edge points that must. By chance, 0.29 do.
NUDGE = 1e-3  # In pixels.


def joined(solution: Solution, energy: Energy, limit: float) -> list[Model]:
    """The models, with any two as one where their mean log2 residual rises by under `limit`.

    A term's `extent` tells close models apart by where their points lie. By the same means it
    splits one whose points come in clumps, but then the parts fit no better than the whole.
    """
    term, labels = Residuals(energy.term), solution.labels.copy()
    models = {label: solution.models[label] for label in np.unique(labels)}
    outliers = [
        models.pop(label)
        for label in list(models)
        if Background(energy.term).is_background(models[label])
    ]
    own = np.full(len(labels), np.nan)
    for label, model in models.items():
        np.copyto(own, term.residual_table([model], energy.samples)[:, 0], where=labels == label)
    while pairs := list(combinations(models, 2)):
        members = np.array([(labels == a) | (labels == b) for a, b in pairs])
        unions = energy.refit(members, [models[a] for a, _ in pairs])
        residuals = term.residual_table(unions, energy.samples).T
        usual = np.nanmedian(own) + 1e-300  # Below this, a smaller residual means little.
        rises = np.log2((residuals + usual) / (own + usual)).mean(axis=1, where=members)
        if not rises[best := rises.argmin()] < limit:
            break
        kept, gone = pairs[best]
        labels[members[best]], own[members[best]] = kept, residuals[best, members[best]]
        models[kept] = unions[best]
        del models[gone]
    return [*models.values(), *outliers]


def without_clutter(solution: Solution, energy: Energy, normals: Floats) -> Solution:
    """Edges that cross their model become outliers, as do all of a model that is mostly such.

    Texture has edges too close together for chance, so by position alone it passes for wide models.
    """
    term, labels = Residuals(energy.term), np.full(len(energy), -1)
    models: list[Model] = []
    for label, model in enumerate(solution.models):
        own: Ints = np.flatnonzero(solution.labels == label)
        if Background(energy.term).is_background(model) or not len(own):
            continue
        points, nudges = energy.samples[own], NUDGE * normals[own]
        # A step along the normal changes the distance from the model by the cosine between the two.
        near, far = (term.residual_table([model], points + n * nudges)[:, 0] for n in (0, 1))
        along = (abs(far - near) > ALONG * NUDGE) | (near < NUDGE)
        if along.mean() >= LEAST_ALONG:
            labels[own[along]] = len(models)
            models.append(model)
    labels[labels < 0] = len(models)
    members = groups.by_label(labels, len(models) + 1).tocsr()[: len(models)]
    models = energy.refit(members, models) if models else []
    models.append(energy.background(max(int(np.sum(labels == len(models))), 1)))
    return Solution(models, labels, [energy.evaluate(models, labels)])
