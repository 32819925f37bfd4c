"""The plugins that one config names, validated and ready to work."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from segpipe.contracts.codec import Codec
from segpipe.contracts.data_term import DataTerm
from segpipe.contracts.feature import Feature
from segpipe.contracts.plugin import Plugin
from segpipe.contracts.regularizer import Regularizer
from segpipe.contracts.solver import Solution, Solver
from segpipe.contracts.task import Task
from segpipe.energy import Energy
from segpipe.errors import SegpipeError
from segpipe.sites import Sites
from segpipe.terms.competing import OneOf
from segpipe.terms.summed import summed

LONGEST_LIST = 6  # That the printed energy spells out.


@dataclass(frozen=True)
class Pipeline:
    """A config's plugins, through which a task builds and solves its energy."""

    task: Task
    data_terms: tuple[DataTerm, ...]
    regularizers: tuple[Regularizer, ...]
    solver: Solver | None
    codecs: tuple[Codec, ...]
    seed: int
    features: tuple[Feature, ...] = ()

    @property
    def data_term(self) -> DataTerm:
        """The sum of the data terms."""
        return summed(self.data_terms)

    def plugins(self) -> list[Plugin]:
        """All of them, with the terms under `one_of` one by one."""
        terms = [
            each
            for term in self.data_terms
            for each in (term.terms if isinstance(term, OneOf) else [term])
        ]
        solvers = filter(None, [self.solver])
        return [self.task, *self.features, *terms, *self.regularizers, *solvers, *self.codecs]

    def energy(self, sites: Sites) -> Energy:
        """The config's energy on these sites."""
        sites.offer(self.features)
        return Energy.of(sites, self.data_term.prepare(sites, self.rng()), self.regularizers)

    def solve(
        self,
        energy: Energy,
        start: Solution | None = None,
        progress: Callable[[float], object] | None = None,
    ) -> Solution:
        """Run the solver, from an earlier solution if given. `progress` may raise to cancel it."""
        if self.solver is None:
            raise SegpipeError(f"task '{self.task.name}' needs a solver, such as `solver: pearl`")
        return self.solver.solve(
            replace(energy, progress=progress) if progress else energy, self.rng(), start
        )

    def rng(self) -> np.random.Generator:
        """A fresh generator, so that no result depends on what ran before it."""
        return np.random.default_rng(self.seed)

    def __str__(self) -> str:
        """The energy and its solver, a line for each, with the options that are in effect."""
        wanted = "solver" in self.task.needs or any(codec.uses_energy for codec in self.codecs)
        if self.solver is None or not wanted:
            codecs = ", ".join(codec.name for codec in self.codecs)
            return f"{_call(self.task)} by {codecs}" if codecs else _call(self.task)
        terms = "\n  + ".join(map(_call, (*self.data_terms, *self.regularizers)))
        return f"E = {terms}\nby {_call(self.solver)}"


def _call(plugin: Plugin) -> str:
    if isinstance(plugin, OneOf):
        return "one_of(" + ",\n           ".join(map(_call, plugin.terms)) + ")"
    options = plugin.model_dump(mode="json", by_alias=True)
    shown = (
        f"{key}={_brief(value)}"
        for key, value in options.items()
        if (value or (key in plugin.model_fields_set and value not in (None, [])))
        and value != ["rgb"]
    )
    return f"{plugin.name}({', '.join(shown)})"


def _brief(value: Any) -> str:
    if isinstance(value, list):
        short = len(value) <= LONGEST_LIST and not any(isinstance(item, dict) for item in value)
        return f"[{', '.join(map(_brief, value))}]" if short else f"[{len(value)} of them]"
    return f"{value:g}" if isinstance(value, float) else str(value)
