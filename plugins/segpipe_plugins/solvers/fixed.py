"""Solvers that choose labels for a fixed set of models."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from pydantic import Field, PositiveInt

from segpipe import (
    EDGE_WEIGHTS,
    LABEL_COSTS,
    MODEL_COSTS,
    NUMBERED_LABELS,
    SITE_COSTS,
    Energy,
    Model,
    SegpipeError,
    Solution,
    Solver,
    groups,
)
from segpipe.arrays import Ints
from segpipe.graphcut import Problem, evaluate, open_greedily, solve
from segpipe_plugins.solvers.proposals import first_models, pinned_models

Facts = dict[str, float | bool]


class FixedModels(Solver):
    handles: ClassVar[frozenset[str]] = frozenset(
        {EDGE_WEIGHTS, MODEL_COSTS, LABEL_COSTS, NUMBERED_LABELS, SITE_COSTS}
    )

    models: tuple[float | tuple[float, ...], ...] = ()
    """A sample for each label in the features' units, such as a grey level or [r, g, b]. The
    label's model is fitted to that."""
    levels: int | None = Field(None, ge=2, le=4096)
    """A number of grey levels, spread evenly from 0 to 255, in place of `models`. More are
    finer."""
    proposals: PositiveInt = 32
    """With neither of those, the number of random patches whose models it uses. More take
    longer."""

    @abstractmethod
    def label(self, problem: Problem) -> tuple[Ints, Facts]:
        """The labels, and any facts. A `lower_bound` is on the problem's own energy."""

    def solve(self, energy: Energy, rng: np.random.Generator, start: Solution | None) -> Solution:
        given = self._given_models(energy) or (pinned_models(energy) if energy.pinned else [])
        models = given or first_models(energy, self.proposals, rng)
        problem = energy.problem(models)
        labels, facts = self.label(problem)
        parts = energy.evaluate(models, labels)
        if "lower_bound" in facts:
            facts["lower_bound"] += float(parts) - float(evaluate(problem, labels))
        if not given:
            used, labels = groups.compact(labels)
            models = [models[label] for label in used]
        return Solution(models, labels, [parts], numbered=bool(given), facts=facts)

    def _given_models(self, energy: Energy) -> list[Model]:
        channels, models = energy.samples.shape[1], []
        for sample in self.models or np.linspace(0, 255, self.levels or 0).tolist():
            if np.size(sample) not in (1, channels):
                raise SegpipeError(
                    f"the model {sample} does not have the samples' {channels} channels"
                )
            models.append(energy.term.fit(np.full((1, channels), sample, float), np.ones(1)))
            if models[-1] is None:
                raise SegpipeError(f"data term '{energy.term.name}' fits no model to one sample")
        return models


class Expansion(FixedModels):
    """Alpha-expansion with the label costs inside each cut, over a fixed set of models.

    Where the cost between models is no metric, it makes swap moves instead.
    """

    name = "expansion"

    exact: bool = False
    """Whether to go on until no move lowers the energy, which takes several times as long."""

    def label(self, problem: Problem) -> tuple[Ints, Facts]:
        labels, converged = solve(problem, exact=self.exact)
        return labels, {"converged": converged}


class Ufl(FixedModels):
    """Greedy facility location: open the model that saves most, while one saves anything."""

    name = "ufl"
    handles: ClassVar[frozenset[str]] = frozenset({LABEL_COSTS, NUMBERED_LABELS, SITE_COSTS})

    def label(self, problem: Problem) -> tuple[Ints, Facts]:
        return open_greedily(problem), {}


class Lp(FixedModels):
    """The linear relaxation of a small problem, rounded. It also gives a lower bound."""

    name = "lp"

    def label(self, problem: Problem) -> tuple[Ints, Facts]:
        from segpipe.graphcut import relax

        labels, bound = relax(problem)
        return labels, {"lower_bound": bound}
