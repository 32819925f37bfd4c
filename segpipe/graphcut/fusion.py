"""A move in which each site has a proposal of its own, and keeps its label or takes that.

Any such move is a Potts problem with two labels, so the usual moves reduce it and cut it.
"""

from typing import NamedTuple

import numpy as np

from segpipe.arrays import Bools, Floats, Ints
from segpipe.graphcut.graph import INDEX, Graph
from segpipe.graphcut.moves import Effort, Mover
from segpipe.graphcut.problem import LabelCosts, Problem
from segpipe.jit import kernel

EFFORT = Effort(slack=0.15, rounds=0, radius=8, handicap=0.15, most_nodes=0)


class PairCosts(NamedTuple):
    """Each edge's cost, by which of its ends take their proposals."""

    neither: Floats
    tail: Floats
    head: Floats
    both: Floats


class Fuser:
    """Makes fusion moves over these (edges, 2) pairs of sites."""

    def __init__(self, sites: int, edges: Ints) -> None:
        self.edges = np.require(edges, INDEX, ["C"])
        graph = Graph.from_edges(sites, edges, np.arange(1.0, len(edges) + 1)[:, None])
        self.arcs = graph.weights[:, 0].astype(INDEX) - 1
        self.capacities = np.empty(len(edges))
        self.problem = Problem(np.zeros((sites, 2)), graph, None, LabelCosts.of(np.zeros(2)))
        self.mover = Mover(self.problem, np.zeros(sites, INDEX), swaps=False)

    def fuse(self, changes: Floats, pairs: PairCosts) -> Bools:
        """The sites that switch, given the change in each one's data cost. No energy is added."""
        costs, graph = self.problem.costs, self.problem.graph
        costs[:, 1], self.mover.labels[:] = changes, 0
        _as_potts(self.edges, pairs, costs, self.capacities)
        self.capacities.take(self.arcs, out=graph.weights[:, 0], mode="clip")
        self.mover.sweep(EFFORT, np.ones(1, np.int64))
        return np.asarray(self.mover.labels > 0)


@kernel
def _as_potts(edges: Ints, pairs: PairCosts, costs: Floats, capacities: Floats) -> None:
    """An edge that no cut can stand for is taken to cost more, where just one end switches."""
    for edge in range(len(edges)):
        together = pairs.both[edge] - pairs.neither[edge]
        lean = pairs.tail[edge] - pairs.head[edge]
        costs[edges[edge, 0], 1] += (together + lean) / 2
        costs[edges[edge, 1], 1] += (together - lean) / 2
        apart = pairs.tail[edge] + pairs.head[edge] - pairs.neither[edge] - pairs.both[edge]
        capacities[edge] = max(apart, 0) / 2
