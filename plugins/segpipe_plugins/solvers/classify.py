from collections.abc import Sized
from typing import ClassVar, NamedTuple

import numpy as np
from pydantic import PositiveInt

from segpipe import (
    EDGE_WEIGHTS,
    LABEL_COSTS,
    MODEL_COSTS,
    Energy,
    EnergyParts,
    Model,
    Solution,
    Solver,
    parallel,
)
from segpipe.arrays import Floats, Ints
from segpipe.jit import float32, inline, kernel
from segpipe_plugins.data_terms.shading.classes import Classes, label_bits

COOLING = 0.8  # The share of the sweeps over which the temperature falls to 1.
# Where a site's costs follow its neighbours, it takes only a share of each step, as they all move
# at once. That share falls from the first sweep to the last.
STEPS = 0.8, 0.3
CERTAIN = 7.0  # A class that is so many bits dearer than a site's best gets no share of it.
STILL = 0.01  # A site whose shares would change by less stays as it is.
UNROLLED = 2, 3, 4  # Each of these numbers of classes gets a kernel of its own.
USUAL_LABELLINGS = 9  # For the progress bar.


class Beliefs(NamedTuple):
    """How much of each class every site is thought to be, and what its neighbours make of that."""

    first: Ints  # As in `Graph`.
    heads: Ints
    weights: Floats  # (pairwise terms, arcs)
    tables: Floats  # (pairwise terms, classes, classes)
    shares: Floats  # (sites, classes)
    votes: Floats  # (pairwise terms, sites, classes): the neighbours' shares, summed by weight.
    own: Floats  # (classes): work space for one site.
    # Only their lengths count. A tuple's is compiled in, so the loops over it are unrolled.
    classes: Sized
    terms: Sized

    @classmethod
    def of(cls, energy: Energy, models: list[Model]) -> Beliefs:
        count, graph, between = len(models), energy.graph, energy.tables(models)
        tables = np.array([1 - np.eye(count), *(() if between is None else between)], np.float32)
        used = [term for term, weights in enumerate(graph.weights.T) if weights.any()]
        weights = np.empty((len(used), len(graph.heads)), np.float32)
        for row, term in zip(weights, used, strict=True):
            row[:] = graph.weights[:, term]
        zeros = np.zeros((1 + len(used), len(energy), count), np.float32)
        own = np.empty(count, np.float32)
        is_usual = count in UNROLLED and len(used) == 1
        lengths = ((0,) * count, (0,)) if is_usual else (own, np.empty(len(used)))
        return cls(
            graph.first, graph.heads, weights, tables[used], zeros[0], zeros[1:], own, *lengths
        )


class Classify(Solver):
    """Mean field over a few classes, in turns with the data term's refit of them.

    The label cost decides the number of classes, on a sample. A site's label then depends only on
    its surroundings, so a large image can be labelled in blocks.
    """

    name = "classify"
    handles: ClassVar[frozenset[str]] = frozenset({EDGE_WEIGHTS, MODEL_COSTS, LABEL_COSTS})
    needs = ("fit_classes",)

    sweeps: PositiveInt = 10
    """The number of passes over the sites in each labelling. More undo a wider blur, and take
    longer."""

    @parallel.single_threaded_blas()
    def solve(self, energy: Energy, rng: np.random.Generator, start: Solution | None) -> Solution:
        found: list[Solution] = []
        history: list[EnergyParts] = []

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
        beliefs = Beliefs.of(energy, models)
        alone = beliefs._replace(tables=np.zeros_like(beliefs.tables))
        _sweep(alone, costs, 1 / hottest, 1.0)
        for sweep, step in enumerate(np.geomspace(*STEPS, self.sweeps), 1):
            if hottest > 1:
                models = term.beside_neighbours(models, beliefs.shares)
                costs = term.class_costs(models)
            scale = hottest ** min(sweep / (COOLING * self.sweeps) - 1, 0)
            _sweep(beliefs, costs, scale, step if hottest > 1 else 1.0)
        return models, costs, beliefs.shares.argmax(axis=1)


@inline
def _as_probabilities(odds: Floats, classes: Sized) -> None:
    """In place, from log2 of the odds."""
    best, total = odds[0], float32(0)
    for label in range(1, len(classes)):
        best = max(best, odds[label])
    for label in range(len(classes)):
        # (1 - x / 7)^4 falls nearly as 2^-x does, reaches 0, and is several times quicker.
        odds[label] = max(float32(1) - (best - odds[label]) * float32(1 / CERTAIN), float32(0))
        odds[label] *= odds[label]
        odds[label] *= odds[label]
        total += odds[label]
    for label in range(len(classes)):
        odds[label] *= float32(1) / total


@inline
def _move(beliefs: Beliefs, site: int, changes: Floats) -> None:
    """Add these to a site's shares, and so to its neighbours' votes."""
    for label in range(len(beliefs.classes)):
        change = changes[label]
        if change != 0:
            beliefs.shares[site, label] += change
            for term in range(len(beliefs.terms)):
                for arc in range(beliefs.first[site], beliefs.first[site + 1]):
                    vote = beliefs.weights[term, arc] * change
                    beliefs.votes[term, beliefs.heads[arc], label] += vote


@kernel
def _sweep(beliefs: Beliefs, costs: Floats, scale: float, step: float) -> None:
    """Move each site's shares a `step` towards those that its costs and its neighbours give."""
    own, tables, classes = beliefs.own, beliefs.tables, beliefs.classes
    for site in range(len(costs)):
        for label in range(len(classes)):
            bits = float32(scale) * costs[site, label]
            for term in range(len(beliefs.terms)):
                for other in range(len(classes)):
                    bits += tables[term, label, other] * beliefs.votes[term, site, other]
            own[label] = -bits
        _as_probabilities(own, classes)
        largest = float32(0)
        for label in range(len(classes)):
            own[label] = float32(step) * (own[label] - beliefs.shares[site, label])
            largest = max(largest, own[label])
        if largest > STILL:
            _move(beliefs, site, own)
