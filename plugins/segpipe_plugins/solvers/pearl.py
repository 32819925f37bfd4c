from typing import ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from segpipe import (
    EDGE_WEIGHTS,
    LABEL_COSTS,
    MODEL_COSTS,
    SITE_COSTS,
    Energy,
    EnergyParts,
    Model,
    Solution,
    Solver,
    groups,
)
from segpipe.arrays import Ints
from segpipe.capabilities import Prior
from segpipe_plugins.solvers.cells import on_cells
from segpipe_plugins.solvers.extension import extensions
from segpipe_plugins.solvers.hierarchy import CELLS, Hierarchy
from segpipe_plugins.solvers.proposals import (
    OUTLIER_ODDS,
    SOURCES,
    first_models,
    grown,
    pinned_models,
)

# With more sites than this, a table of every site's costs is too large, and cells stand in.
MOST_SITES = 1_200_000
CELLS_OF_LARGE = 200_000
# It ends when an iteration saves less than this share of all that they have saved.
SETTLED = 0.005
FRESH = "patches", "samples", "neighbourhoods"  # The sources that need no labels to go by.

SourceName = Literal[
    "patches", "samples", "neighbourhoods", "colours", "halves", "pieces", "unions", "pairs"
]


class Pearl(Solver):
    """Propose, expand, re-estimate (Isack and Boykov). The energy never rises.

    Each iteration adds proposals to the models in use, labels the sites by expansion, drops the
    unused models, and fits the others to their sites again.
    """

    name = "pearl"
    handles: ClassVar[frozenset[str]] = frozenset(
        {EDGE_WEIGHTS, MODEL_COSTS, LABEL_COSTS, SITE_COSTS}
    )

    start: Literal["patches", "merging"] = "patches"
    """Where the first models come from: random patches, or region merging. With an outlier model,
    all sites start as outliers, and the first proposals come from the `sources` too."""
    proposals: PositiveInt = 32
    """The number of proposals in each iteration. More find smaller models, and take longer."""
    sources: tuple[SourceName, ...] = ("patches", "pieces", "unions")
    """Where later proposals come from: random patches, minimal samples, small neighbourhoods of
    points, clusters of the whole input's colours while it has one label, halves of a label, its
    connected pieces, unions of two labels that touch, or pairs of any two."""
    refits: NonNegativeInt = 0
    """How often each proposal is first refitted to the sites that it would take. More lets a small
    sample grow into a large model."""
    extensions: NonNegativeInt = 0
    """For a shape that takes more than four points, the number of further samples that extend a
    promising proposal by one outlier. More find fainter shapes, and take longer."""
    probation: float = Field(0.0, ge=0, le=1)
    """The share that proposals first get off their label costs, before they are refitted with the
    rest. More lets a model split, which no one move can do."""
    iterations: PositiveInt = 8
    """The largest number of iterations. It ends sooner once it has settled."""
    patience: PositiveInt = 1
    """It ends after so many iterations in a row that save under `least_saving`. More searches
    longer."""
    least_saving: PositiveFloat | None = None
    """The bits that an iteration must save to count; by default, 0.5% of all that has been saved.
    Less searches longer."""
    cells: PositiveInt | None = None
    """The number of superpixels to work on. Fewer are quicker and lose small things. By default,
    only inputs of over 1.2 million sites use them."""
    band: NonNegativeInt = 3
    """How many sites a boundary may move after the work on superpixels. With 0 it does not move."""

    def first_cells(self) -> int | None:
        return self.cells

    def solve(self, energy: Energy, rng: np.random.Generator, start: Solution | None) -> Solution:
        coarse, hierarchy = self._coarsened(energy, rng, start is None)
        models, labels = self._start(coarse, rng, start, hierarchy)
        history = [] if labels is None else [coarse.evaluate(models, labels)]
        first_proposals = [] if history else models
        idle = 0
        for iteration in range(self.iterations):
            energy.progress(iteration / self.iterations)
            proposals = [] if labels is None else self._propose(coarse, models, labels, rng)
            first_proposals = first_proposals or proposals
            if self.refits and labels is not None:
                proposals = grown(coarse, proposals, models, labels, self.refits, rng)
            extended = []
            if self.extensions and labels is not None:
                settings = self.extensions, self.refits, rng
                extended = extensions(coarse, proposals, models, labels, *settings)
            candidates = models + proposals + extended + _fallbacks(coarse, models)
            starts = [labels]
            if self.probation and labels is not None:
                survivors, starts[0] = self._on_probation(coarse, candidates, labels)
                candidates = survivors + models
            if extended:  # No one move replaces two arcs and their stray points by the whole shape.
                starts.append(None)
            tried = [_reestimate(coarse, candidates, coarse.expand(candidates, s)) for s in starts]
            refits, expanded, parts = min(tried, key=lambda each: float(each[2]))
            saved = float(history[-1]) - float(parts) if history else np.inf
            if saved > 0:
                models, labels, history = refits, expanded, [*history, parts]
            enough = self.least_saving or SETTLED * (float(history[0]) - float(parts))
            idle = 0 if saved > enough else idle + 1
            if idle == self.patience:
                break
        assert labels is not None
        labels = labels if coarse.cells is None else coarse.of_sites(labels)
        if coarse.cells is not None and self.band:
            moved = energy.expand_near_boundaries(models, labels, self.band)
            refits, moved, parts = _reestimate(energy, models, moved)
            if float(parts) < float(history[-1]):
                models, labels, history = refits, moved, [*history, parts]
        return Solution(
            models, labels, history, numbered=energy.pinned > 0, proposals=first_proposals
        )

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
        if energy.pinned:
            return pinned_models(energy), None
        if hierarchy is not None:
            labels = hierarchy.after(hierarchy.merges_at(energy.strength))
            models = hierarchy.cells.fit(groups.by_label(labels))
            if all(model is not None for model in models):
                return models, energy.of_cells(hierarchy.cells.of_sites(labels))
        if (background := energy.background(len(energy.sites))) is not None:
            return [background], np.zeros(len(energy), np.uint32)
        return first_models(energy, self.proposals, rng), None

    def _on_probation(
        self, energy: Energy, candidates: list[Model], labels: Ints
    ) -> tuple[list[Model], Ints]:
        """The models that survive at a discount, refitted; and a labelling by them."""
        used, labels = groups.compact(
            energy.expand(candidates, labels, self.probation), energy.pinned
        )
        members = groups.by_label(labels, len(used))
        return energy.refit(members, [candidates[label] for label in used]), labels

    def _propose(
        self, energy: Energy, models: list[Model], labels: Ints, rng: np.random.Generator
    ) -> list[Model]:
        outlying = energy.are_background(models)
        odds = np.where(outlying, OUTLIER_ODDS, 1.0)[labels] if outlying.any() else None
        names: list[str] = list(self.sources)
        if outlying.all():
            names = [name for name in names if name in FRESH] or ["patches"]
        count = -(-self.proposals // max(1, len(names)))
        members = [SOURCES[name](energy, labels, count, odds, rng) for name in names]
        return energy.propose(groups.stacked(members)) if members else []


def _fallbacks(energy: Energy, models: list[Model]) -> list[Model]:
    """The outlier model, if it has dropped out; or beside few others, one model for all sites."""
    if not energy.are_background(models).any():
        background = energy.background(1)
        return [] if background is None else [background]
    return energy.propose(np.ones((1, len(energy)))) if len(models) < 3 else []


def _reestimate(
    energy: Energy, models: list[Model], labels: Ints
) -> tuple[list[Model], Ints, EnergyParts]:
    """Drop the unused models, and refit each of the others unless that would raise the energy."""
    used, labels = groups.compact(labels, energy.pinned)
    models = [models[label] for label in used]
    members = groups.by_label(labels, len(used))
    refits = energy.refit(members, models)
    old_costs, new_costs = energy.costs(members, models), energy.costs(members, refits)
    prior = Prior(energy.term)
    gains = old_costs - new_costs + prior.model_bits(models) - prior.model_bits(refits)
    refits = [
        new if gain > 0 else old for old, new, gain in zip(models, refits, gains, strict=True)
    ]
    before = energy.evaluate(models, labels, float(old_costs.sum()))
    after = energy.evaluate(refits, labels, np.where(gains > 0, new_costs, old_costs).sum())
    # Costs between models, and label costs, can change with the models.
    return (refits, labels, after) if float(after) <= float(before) else (models, labels, before)
