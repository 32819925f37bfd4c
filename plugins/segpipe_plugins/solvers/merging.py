from typing import ClassVar

import numpy as np
from pydantic import PositiveInt

from segpipe import EDGE_WEIGHTS, LABEL_COSTS, Energy, SegpipeError, Solution, Solver, groups
from segpipe_plugins.solvers.hierarchy import CELLS, Hierarchy

STAGES = 5  # How many points of the merging the energy is recorded at.


class Merging(Solver):
    """Zhu and Yuille's heuristic: merge neighbouring regions for as long as the energy falls.

    It starts from superpixels. The pairs go first that add the least data cost for each bit of
    boundary and label cost that they save.
    """

    name = "merging"
    handles: ClassVar[frozenset[str]] = frozenset({EDGE_WEIGHTS, LABEL_COSTS})

    cells: PositiveInt = CELLS
    """The number of superpixels that it starts from. More keep smaller things, and take longer."""

    def first_cells(self) -> int:
        return self.cells

    def solve(self, energy: Energy, rng: np.random.Generator, start: Solution | None) -> Solution:
        hierarchy = Hierarchy.of(energy, self.cells, rng)
        coarse, history = hierarchy.cells.scaled(energy.strength), []
        stages = np.linspace(0, hierarchy.merges_at(energy.strength), STAGES)
        for merges in np.unique(stages.round()):
            regions = hierarchy.after(int(merges))
            models = coarse.fit(groups.by_label(regions))
            if determined := all(model is not None for model in models):
                history.append(coarse.evaluate(models, regions))
        if not determined:
            raise SegpipeError(f"data term '{energy.term.name}' fitted no model to a whole region")
        return Solution(models, coarse.of_sites(regions), history)
