"""Solvers: find models, and a label for each site, that make an energy low."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from segpipe.arrays import Floats, Ints
from segpipe.contracts.data_term import Model
from segpipe.contracts.plugin import Plugin
from segpipe.energy import Energy
from segpipe.graphcut.problem import EnergyParts


@dataclass(frozen=True)
class Solution:
    """What a solver found."""

    models: list[Model]
    labels: Ints  # For each site, an index into `models`.
    history: list[EnergyParts]  # The energy after each iteration; the last is this solution's.
    confidence: Floats | None = None  # For each site, the probability of its label.
    numbered: bool = False  # The labels are listed or pinned, so unused ones keep their places.
    facts: dict[str, float | bool] = field(default_factory=dict)  # More columns for results.csv.
    proposals: list[Model] = field(default_factory=list)  # Those that it began with, to draw.

    @property
    def energy(self) -> EnergyParts:
        return self.history[-1]


class Solver(Plugin):
    """Write `solve`, and say what it handles. Configs that ask for more are refused."""

    kind: ClassVar[str] = "solver"

    handles: ClassVar[frozenset[str]] = frozenset()
    """The regularizers' demands that it meets, such as `segpipe.EDGE_WEIGHTS`."""
    needs: ClassVar[tuple[str, ...]] = ()
    """Methods of `segpipe.capabilities` that the data term must have."""

    @abstractmethod
    def solve(self, energy: Energy, rng: np.random.Generator, start: Solution | None) -> Solution:
        """Minimise `energy`, taking all randomness from `rng`.

        `start` is a solution to a nearby energy on the same sites, which a solver may ignore.
        """

    def first_cells(self) -> int | None:
        """How many superpixels it starts from, if any. A task that needs some then shares them."""
        return None
