from typing import Any, ClassVar, cast

import numpy as np
from pydantic import PositiveInt

from segpipe import EDGE_WEIGHTS, TANGENT_COSTS, Energy, EnergyParts, Solution, Solver, TangentTerm
from segpipe.graphcut import Fuser, PairCosts
from segpipe.jit import kernel

RECORDS = 20  # How many times the energy is recorded.


class LocalExpansion(Solver):
    """Each site has a tangent of its own, and every cell of a partition expands one, in one cut.

    After Taniai et al. The data term suggests the cells and their tangents. The energy never rises.
    """

    name = "local_expansion"
    handles: ClassVar[frozenset[str]] = frozenset({EDGE_WEIGHTS, TANGENT_COSTS})
    needs: ClassVar[tuple[str, ...]] = ("suggest",)

    moves: PositiveInt = 100
    """The number of cuts. More reach a lower energy, and take longer."""
    later_moves: PositiveInt | None = None
    """The number of cuts from a start, such as stereo's at half the size. By default it is
    `moves`."""

    def solve(self, energy: Energy, rng: np.random.Generator, start: Solution | None) -> Solution:
        term, pair_costs = cast(TangentTerm, energy.term), energy.tangent_costs
        moves = self.later_moves if start and self.later_moves else self.moves
        tangents = np.asarray(start.models)[start.labels] if start else term.first_tangents(rng)
        fuser = Fuser(len(energy), energy.tangent_edges())
        history = []
        data = term.own_costs(tangents)
        smoothness = pair_costs(tangents, tangents)
        for move in range(moves):
            energy.progress(move / moves)
            new = term.suggest(tangents, move / moves, rng)
            new_data = term.own_costs(new)
            mixed = pair_costs(new, tangents), pair_costs(tangents, new), pair_costs(new, new)
            taken = fuser.fuse(new_data - data, pairs := PairCosts(smoothness, *mixed))
            switched = np.flatnonzero(taken)
            tangents[switched], data[switched] = new[switched], new_data[switched]
            _settle(fuser.edges, taken, pairs)
            if (moves - 1 - move) % -(-moves // RECORDS) == 0:
                history.append(
                    EnergyParts(float(data.sum(dtype=float)), float(smoothness.sum()), 0)
                )
        return Solution(cast(Any, tangents), np.arange(len(energy)), history)


@kernel
def _settle(edges: Any, taken: Any, pairs: PairCosts) -> None:
    """Make `neither` each edge's cost after the move."""
    for edge in range(len(edges)):
        if taken[edges[edge, 0]]:
            pairs.neither[edge] = pairs.both[edge] if taken[edges[edge, 1]] else pairs.tail[edge]
        elif taken[edges[edge, 1]]:
            pairs.neither[edge] = pairs.head[edge]
