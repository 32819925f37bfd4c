from typing import Any, ClassVar, cast

import numpy as np
from pydantic import PositiveInt

from segpipe import Energy, Solution, Solver
from segpipe.arrays import Floats
from segpipe.contracts.regularizer import EDGE_WEIGHTS, TANGENT_COSTS
from segpipe.contracts.tangent_term import TangentTerm
from segpipe.graphcut.checks import amounts, edge_list, one_each
from segpipe.graphcut.fusion import Fuser, PairCosts
from segpipe.graphcut.problem import EnergyParts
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
    """How many cuts it makes."""
    later_moves: PositiveInt | None = None
    """How many it makes from a start, such as stereo's at half the size. By default, as many."""

    def solve(self, energy: Energy, rng: np.random.Generator, start: Solution | None) -> Solution:
        term, sites = cast(TangentTerm, energy.term), energy.sites
        moves = self.later_moves if start and self.later_moves else self.moves
        parts = []
        for each in energy.regularizers:
            name = f"the edges of '{each.name}'"
            own = edge_list(each.edges(sites), len(sites), name)
            weights = one_each(amounts(each.edge_weights(sites, own), name), len(own), name, "edge")
            parts.append((each, own, weights))
        edges = np.vstack([np.empty((0, 2), np.uint32), *(own for _, own, _ in parts)])

        def pair_costs(tails: Floats, heads: Floats) -> Floats:
            costs = [w * each.tangent_costs(sites, own, tails, heads) for each, own, w in parts]
            return costs[0] if len(costs) == 1 else np.concatenate([np.empty(0), *costs])

        tangents = np.asarray(start.models)[start.labels] if start else term.first_tangents(rng)
        fuser = Fuser(len(sites), edges)
        history = []
        data = term.own_costs(tangents)
        smoothness = pair_costs(tangents, tangents)
        for move in range(moves):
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
        return Solution(cast(Any, tangents), np.arange(len(sites)), history)


@kernel
def _settle(edges: Any, taken: Any, pairs: PairCosts) -> None:
    """Make `neither` each edge's cost after the move."""
    for edge in range(len(edges)):
        if taken[edges[edge, 0]]:
            pairs.neither[edge] = pairs.both[edge] if taken[edges[edge, 1]] else pairs.tail[edge]
        elif taken[edges[edge, 1]]:
            pairs.neither[edge] = pairs.head[edge]
