from typing import ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from segpipe import Energy, Solution, Solver, groups
from segpipe.arrays import Ints
from segpipe.contracts.data_term import Model
from segpipe.contracts.regularizer import EDGE_WEIGHTS, LABEL_COSTS, MODEL_COSTS
from segpipe.graphcut.graph import INDEX
from segpipe.graphcut.multilevel import solve
from segpipe.graphcut.problem import EnergyParts
from segpipe_plugins.solvers.cells import on_cells, polished
from segpipe_plugins.solvers.hierarchy import CELLS, Hierarchy
from segpipe_plugins.solvers.proposals import OUTLIER_CLAIM, SOURCES, first_models, grown

# With more sites than this, a table of every site's costs is too large, and cells stand in.
MOST_SITES = 1_200_000
CELLS_OF_LARGE = 200_000
# It ends when an iteration saves less than this share of all that they have saved.
SETTLED = 0.005
FRESH = "patches", "samples", "neighbourhoods"  # The sources that need no labels to go by.

SourceName = Literal["patches", "samples", "neighbourhoods", "colours", "halves", "pieces", "unions", "pairs"]


class Pearl(Solver):
    """Propose, expand, re-estimate (Isack and Boykov). The energy never rises.

    Each iteration adds proposals to the models in use, labels the sites by expansion, drops the
    unused models, and fits the others to their sites again.
    """

    name = "pearl"
    handles: ClassVar[frozenset[str]] = frozenset({EDGE_WEIGHTS, MODEL_COSTS, LABEL_COSTS})

    start: Literal["patches", "merging"] = "patches"
    """Where the first models come from: random patches, or region merging. With an outlier model,
    all sites start as outliers, and the first proposals come from the `sources` too."""
    proposals: PositiveInt = 32
    """How many patches it starts with, and how many proposals each later iteration adds."""
    sources: tuple[SourceName, ...] = ("patches", "pieces", "unions")
    """Of later proposals: random patches; minimal samples; small neighbourhoods of points; halves
    of a label; its connected pieces; unions of two labels that touch; pairs of any two labels."""
    refits: NonNegativeInt = 0
    """How often each proposal is first refitted to the sites that it would take."""
    probation: float = Field(0.0, ge=0, le=1)
    """Proposals first get this share off their label costs, and are refitted with the rest. That
    lets a model split, which no one move can."""
    iterations: PositiveInt = 8
    """The most that it makes."""
    patience: PositiveInt = 1
    """It ends after so many iterations in a row that save next to nothing."""
    least_saving: PositiveFloat | None = None
    """What next to nothing is, in bits. By default, 0.5% of all that has been saved."""
    cells: PositiveInt | None = None
    """Work on about this many superpixels. By default only inputs over 1.2 million sites do."""
    band: NonNegativeInt = 3
    """After working on superpixels, boundaries may move by this many sites."""

    def solve(self, energy: Energy, rng: np.random.Generator, start: Solution | None) -> Solution:
        coarse, hierarchy = self._coarsened(energy, rng, start is None)
        models, labels = self._start(coarse, rng, start, hierarchy)
        history = [] if labels is None else [coarse.evaluate(models, labels)]
        first, idle = [] if history else models, 0
        for _ in range(self.iterations):
            proposals = [] if labels is None else self._propose(coarse, models, labels, rng)
            first = first or proposals
            if self.refits and labels is not None:
                proposals = grown(coarse, proposals, models, labels, self.refits, rng)
            proposals += _fallbacks(coarse, models)
            candidates = models + proposals
            trial = labels
            if self.probation and labels is not None:
                candidates, trial = self._on_probation(coarse, models, proposals, labels)
            expanded = solve(coarse.problem(candidates), trial)[0]
            refits, expanded, parts = _reestimate(coarse, candidates, expanded)
            saved = float(history[-1]) - float(parts) if history else np.inf
            if saved > 0:
                models, labels, history = refits, expanded, [*history, parts]
            enough = self.least_saving or SETTLED * (float(history[0]) - float(parts))
            idle = 0 if saved > enough else idle + 1
            if idle == self.patience:
                break
        assert labels is not None
        if coarse.cells is not None:
            labels = coarse.of_sites(labels)
            if self.band:
                moved = polished(energy, models, labels, self.band)
                refits, moved, parts = _reestimate(energy, models, moved)
                if float(parts) < float(history[-1]):
                    models, labels, history = refits, moved, [*history, parts]
        return Solution(models, labels, history, proposals=first)

    def _coarsened(
        self, energy: Energy, rng: np.random.Generator, afresh: bool
    ) -> tuple[Energy, Hierarchy | None]:
        """The energy that it works on, and the merging that it starts from, if any."""
        merges = afresh and self.start == "merging"
        hierarchy = Hierarchy.of(energy, self.cells or CELLS, rng) if merges else None
        if hierarchy and self.cells and len(energy.graph.heads):
            return hierarchy.cells.scaled(energy.strength), hierarchy
        usual = len(energy) if len(energy) <= MOST_SITES else CELLS_OF_LARGE
        return on_cells(energy, self.cells or usual), hierarchy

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
        if (background := energy.term.background(len(energy.sites))) is not None:
            return [background], np.zeros(len(energy), INDEX)
        return first_models(energy, self.proposals, rng), None

    def _on_probation(
        self, energy: Energy, models: list[Model], proposals: list[Model], labels: Ints
    ) -> tuple[list[Model], Ints]:
        """The survivors, refitted, and then the old models; and a labelling by the survivors."""
        candidates = models + proposals
        problem = energy.problem(candidates)
        problem.label_costs.costs[:] *= 1 - self.probation
        used, labels = groups.compact(solve(problem, labels)[0])
        survivors = energy.refit(groups.by_label(labels), [candidates[label] for label in used])
        return survivors + models, labels

    def _propose(
        self, energy: Energy, models: list[Model], labels: Ints, rng: np.random.Generator
    ) -> list[Model]:
        outlying = np.array([energy.term.is_background(model) for model in models])
        claims = np.where(outlying, OUTLIER_CLAIM, 1.0)[labels] if outlying.any() else None
        names: list[str] = list(self.sources)
        if outlying.all():
            names = [name for name in names if name in FRESH] or ["patches"]
        count = -(-self.proposals // max(1, len(names)))
        members = [SOURCES[name](energy, labels, count, claims, rng) for name in names]
        return energy.propose(groups.stacked(members)) if members else []


def _fallbacks(energy: Energy, models: list[Model]) -> list[Model]:
    """The outlier model, if it has dropped out; or beside few others, one model for all sites."""
    if not any(map(energy.term.is_background, models)):
        background = energy.term.background(1)
        return [] if background is None else [background]
    return energy.propose(np.ones((1, len(energy)))) if len(models) < 3 else []


def _reestimate(
    energy: Energy, models: list[Model], labels: Ints
) -> tuple[list[Model], Ints, EnergyParts]:
    """Drop the unused models, and refit each of the others unless that would raise the energy."""
    used, labels = groups.compact(labels)
    models = [models[label] for label in used]
    members = groups.by_label(labels)
    refits = energy.refit(members, models)
    old_costs, new_costs = energy.costs(members, models), energy.costs(members, refits)
    gains = old_costs - new_costs + energy.term.model_bits(models) - energy.term.model_bits(refits)
    refits = [
        new if gain > 0 else old for old, new, gain in zip(models, refits, gains, strict=True)
    ]
    before = energy.evaluate(models, labels, old_costs.sum())
    after = energy.evaluate(refits, labels, np.where(gains > 0, new_costs, old_costs).sum())
    # Costs between models, and label costs, can change with the models.
    return (refits, labels, after) if float(after) <= float(before) else (models, labels, before)
