"""What the regularizers add to an energy, checked and in the form that solvers take."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segpipe.arrays import Floats, Ints
from segpipe.contracts.regularizer import EDGE_WEIGHTS, MODEL_COSTS, SITE_COSTS, Regularizer
from segpipe.errors import SegpipeError
from segpipe.graphcut.checks import amounts, edge_list, one_each
from segpipe.graphcut.graph import INDEX, Graph
from segpipe.sites import Sites


class Pairwise(NamedTuple):
    """One regularizer's edges, and their weights."""

    regularizer: Regularizer
    edges: Ints
    weights: Floats

    @classmethod
    def each(cls, sites: Sites, regularizers: Sequence[Regularizer]) -> list[Pairwise]:
        found = []
        for each in regularizers:
            if EDGE_WEIGHTS in each.demands():
                edges = edge_list(each.edges(sites), len(sites), named(each, "edges"))
                name = named(each, "edge_weights")
                weights = amounts(each.edge_weights(sites, edges), name)
                found.append(cls(each, edges, one_each(weights, len(edges), name, "edge")))
        return found

    @property
    def has_table(self) -> bool:
        return MODEL_COSTS in self.regularizer.demands()


def graph_of(count: int, terms: Sequence[Pairwise]) -> Graph:
    """One column of weights for all the Potts terms, then one for each term with model costs."""
    edges = np.concatenate([np.empty((0, 2), INDEX), *(term.edges for term in terms)])
    weights = np.zeros((len(edges), 1 + sum(term.has_table for term in terms)))
    row = column = 0
    for term in terms:
        column += term.has_table
        weights[row : row + len(term.edges), column * term.has_table] = term.weights
        row += len(term.edges)
    return Graph.from_edges(count, edges, weights)


def site_costs_of(sites: Sites, regularizers: Sequence[Regularizer]) -> Floats | None:
    """The sum of the (sites, K + 1) costs of K pinned labels and of any other, if there are any."""
    tables = []
    for each in regularizers:
        if SITE_COSTS in each.demands():
            costs = np.asarray(each.site_costs(sites), float)
            if costs.ndim != 2 or len(costs) != len(sites) or not (costs >= 0).all():
                raise SegpipeError(
                    f"{named(each, 'site_costs')} must have shape ({len(sites)}, labels), and be "
                    f"neither negative nor NaN; they have shape {costs.shape}"
                )
            tables.append(costs)
    if not (pinned := max((costs.shape[1] for costs in tables), default=0)):
        return None
    total = np.zeros((len(sites), pinned + 1))
    for costs in tables:
        total[:, : costs.shape[1]] += costs
        total[:, costs.shape[1] :] += costs.max(axis=1, keepdims=True, initial=0)
    return total


def named(regularizer: Regularizer, what: str) -> str:
    return f"the {what} of '{regularizer.name}'"
