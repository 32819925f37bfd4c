from typing import ClassVar, Literal

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from segpipe import Energy, Solution, Solver, groups
from segpipe.arrays import Ints
from segpipe.contracts.data_term import Model
from segpipe.contracts.regularizer import EDGE_WEIGHTS, LABEL_COSTS, MODEL_COSTS
from segpipe.graphcut.multilevel import solve
from segpipe.graphcut.problem import EnergyParts
from segpipe_plugins.solvers.cells import on_cells, polished
from segpipe_plugins.solvers.hierarchy import CELLS, Hierarchy
from segpipe_plugins.solvers.proposals import SOURCES, first_models, fitted

# With more sites than this, a table of every site's costs is too large, and cells stand in.
MOST_SITES = 1_200_000
CELLS_OF_LARGE = 200_000
# It ends when an iteration saves less than this share of all that they have saved.
SETTLED = 0.005


class Pearl(Solver):
    """Propose, expand, re-estimate (Isack and Boykov). The energy never rises.

    Each iteration adds proposals to the models in use, labels the sites by expansion, drops the
    unused models, and fits the others to their sites again.
    """

    name = "pearl"
    handles: ClassVar[frozenset[str]] = frozenset({EDGE_WEIGHTS, MODEL_COSTS, LABEL_COSTS})

    start: Literal["patches", "merging"] = "patches"
    """Where the first models come from: random patches, or region merging."""
    proposals: PositiveInt = 32
    """How many patches it starts with, and how many proposals each later iteration adds."""
    sources: tuple[Literal["patches", "pieces", "unions"], ...] = ("patches", "pieces", "unions")
    """Of later proposals: random patches, connected pieces of a label, two neighbouring labels."""
    iterations: PositiveInt = 8
    """The most that it makes."""
    cells: PositiveInt | None = None
    """Work on about this many superpixels. By default only inputs over 1.2 million sites do."""
    band: NonNegativeInt = 3
    """After working on superpixels, boundaries may move by this many sites."""

    def solve(self, energy: Energy, rng: np.random.Generator, start: Solution | None) -> Solution:
        cells = self.cells or (len(energy) if len(energy) <= MOST_SITES else CELLS_OF_LARGE)
        merges = self.start == "merging" and start is None
        hierarchy = Hierarchy.of(energy, self.cells or CELLS, rng) if merges else None
        if hierarchy and self.cells and len(energy.graph.heads):
            coarse = hierarchy.cells.scaled(energy.strength)
        else:
            coarse = on_cells(energy, cells)
        models, labels = self._start(coarse, rng, start, hierarchy)
        history = [] if labels is None else [coarse.evaluate(models, labels)]
        for _ in range(self.iterations):
            proposals = [] if labels is None else self._propose(coarse, labels, rng)
            candidates = models + proposals
            expanded = solve(coarse.problem(candidates), labels)[0]
            refits, expanded, parts = _reestimate(coarse, candidates, expanded)
            saved = float(history[-1]) - float(parts) if history else np.inf
            if not saved > 0:
                break
            models, labels, history = refits, expanded, [*history, parts]
            if len(history) > 1 and saved < SETTLED * (float(history[0]) - float(parts)):
                break
        assert labels is not None
        if coarse.cells is not None:
            labels = coarse.of_sites(labels)
            if self.band:
                refits, moved, parts = _reestimate(
                    energy, models, polished(energy, models, labels, self.band)
                )
                if float(parts) < float(history[-1]):
                    models, labels, history = refits, moved, [*history, parts]
        return Solution(models, labels, history)

    def _start(
        self,
        energy: Energy,
        rng: np.random.Generator,
        start: Solution | None,
        hierarchy: Hierarchy | None,
    ) -> tuple[list[Model], Ints | None]:
        """The first models, and their labelling if one comes with them."""
        if start is not None:
            return start.models, energy.of_cells(start.labels)
        if hierarchy is not None:
            labels = hierarchy.after(hierarchy.merges_at(energy.strength))
            models = hierarchy.cells.fit(groups.by_label(labels))
            if all(model is not None for model in models):
                return models, energy.of_cells(hierarchy.cells.of_sites(labels))
        return first_models(energy, self.proposals, rng), None

    def _propose(self, energy: Energy, labels: Ints, rng: np.random.Generator) -> list[Model]:
        count = -(-self.proposals // max(1, len(self.sources)))
        members = (SOURCES[name](energy, labels, count, rng) for name in self.sources)
        return [model for each in members for model in fitted(energy, each)]


def _reestimate(
    energy: Energy, models: list[Model], labels: Ints
) -> tuple[list[Model], Ints, EnergyParts]:
    """Drop the unused models, and refit each of the others unless that would raise the energy."""
    used, labels = groups.compact(labels)
    models, members = [models[label] for label in used], groups.by_label(labels)
    refits = [
        old if new is None else new for old, new in zip(models, energy.fit(members), strict=True)
    ]
    old_costs, new_costs = energy.costs(members, models), energy.costs(members, refits)
    refits = [
        new if gain > 0 else old
        for old, new, gain in zip(models, refits, old_costs - new_costs, strict=True)
    ]
    before = energy.evaluate(models, labels, old_costs.sum())
    after = energy.evaluate(refits, labels, np.minimum(old_costs, new_costs).sum())
    # Costs between models, and label costs, can change with the models.
    return (refits, labels, after) if float(after) <= float(before) else (models, labels, before)
