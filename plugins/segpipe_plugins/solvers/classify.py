from typing import ClassVar

import numpy as np
from pydantic import PositiveInt

from segpipe import EDGE_WEIGHTS, LABEL_COSTS, Energy, Model, Solution, Solver
from segpipe.arrays import Floats, Ints
from segpipe.graphcut import Graph
from segpipe.jit import float32, inline, kernel
from segpipe_plugins.data_terms.shading.classes import Classes, label_bits

COOLING = 0.8  # The share of the sweeps over which the temperature falls to 1.
# Where a site's costs follow its neighbours, it takes only a share of each step, as they all move at
# once. That share falls from the first sweep to the last.
STEPS = 0.8, 0.3
CERTAIN = 7.0  # A class that is so many bits dearer than a site's best gets no share of it.
STILL = 0.01  # A site whose shares would change by less stays as it is.
USUAL_LABELLINGS = 9  # For the progress bar.


class Classify(Solver):
    """Mean field over a few classes, in turns with the data term's refit of them.

    The label cost decides the number of classes, on a sample. A site's label then depends only on
    its surroundings, so a large image can be labelled in blocks.
    """

    name = "classify"
    handles: ClassVar[frozenset[str]] = frozenset({EDGE_WEIGHTS, LABEL_COSTS})
    needs = ("fit_classes",)

    sweeps: PositiveInt = 10
    """The number of passes over the sites in each labelling. More undo a wider blur, and take
    longer."""

    def solve(self, energy: Energy, rng: np.random.Generator, start: Solution | None) -> Solution:
        found: list[Solution] = []
        history = []

        def labelling(models: list[Model]) -> Ints:
            energy.progress(min(len(history) / USUAL_LABELLINGS, 1))
            models, costs, labels = self._mean_field(energy, models)
            data = np.take_along_axis(costs, labels[:, None], axis=1).sum(dtype=float)
            history.append(energy.evaluate(models, labels, data))
            found[:] = [Solution(models, labels, history, numbered=True)]
            return labels

        labelling(Classes(energy.term).fit_classes(labelling, label_bits(energy), rng))
        return found[0]

    def _mean_field(self, energy: Energy, models: list[Model]) -> tuple[list[Model], Floats, Ints]:
        """The models beside the last neighbours, their costs, and each site's likeliest class."""
        term = Classes(energy.term)
        costs, hottest = term.class_costs(models), term.first_temperature(models)
        shares, votes = np.zeros((2, *costs.shape), np.float32)
        odds, labels = np.empty(len(models), np.float32), np.empty(len(costs), np.intp)
        _begin(energy.graph, costs, 1 / hottest, shares, votes, odds)
        for sweep, step in enumerate(np.geomspace(*STEPS, self.sweeps), 1):
            if hottest > 1:
                models = term.beside_neighbours(models, shares)
                costs = term.class_costs(models)
            scale = hottest ** min(sweep / (COOLING * self.sweeps) - 1, 0)
            _sweep(energy.graph, costs, scale, step if hottest > 1 else 1.0, shares, votes, odds)
        _likeliest(shares, labels)
        return models, costs, labels


@inline
def _as_probabilities(odds: Floats) -> None:
    """In place, from log2 of the odds."""
    best, total = odds[0], float32(0)
    for label in range(1, len(odds)):
        best = max(best, odds[label])
    for label in range(len(odds)):
        # (1 - x / n)^4 falls nearly as 2^-x does, reaches 0, and is several times quicker.
        odds[label] = max(float32(1) - (best - odds[label]) * float32(1 / CERTAIN), float32(0))
        odds[label] *= odds[label]
        odds[label] *= odds[label]
        total += odds[label]
    for label in range(len(odds)):
        odds[label] *= float32(1) / total


@inline
def _move(graph: Graph, site: int, changes: Floats, shares: Floats, votes: Floats) -> None:
    """`votes` is the sum of each site's neighbours' shares, by the weights of their edges."""
    for label in range(len(changes)):
        if change := changes[label]:
            shares[site, label] += change
            for arc in range(graph.first[site], graph.first[site + 1]):
                votes[graph.heads[arc], label] += float32(graph.weights[arc, 0]) * change


@kernel
def _begin(
    graph: Graph, costs: Floats, scale: float, shares: Floats, votes: Floats, odds: Floats
) -> None:
    """Give each site its shares by its own costs alone."""
    for site in range(len(costs)):
        for label in range(len(odds)):
            odds[label] = -float32(scale) * costs[site, label]
        _as_probabilities(odds)
        _move(graph, site, odds, shares, votes)


@kernel
def _sweep(
    graph: Graph,
    costs: Floats,
    scale: float,
    step: float,
    shares: Floats,
    votes: Floats,
    odds: Floats,
) -> None:
    """Move each site's shares a `step` towards those that its costs and its neighbours give."""
    for site in range(len(costs)):
        for label in range(len(odds)):
            odds[label] = votes[site, label] - float32(scale) * costs[site, label]
        _as_probabilities(odds)
        largest = float32(0)
        for label in range(len(odds)):
            odds[label] = float32(step) * (odds[label] - shares[site, label])
            largest = max(largest, odds[label])
        if largest > STILL:
            _move(graph, site, odds, shares, votes)


@kernel
def _likeliest(shares: Floats, labels: Ints) -> None:
    for site in range(len(shares)):
        best = 0
        for label in range(1, shares.shape[1]):
            best = label if shares[site, label] > shares[site, best] else best
        labels[site] = best
