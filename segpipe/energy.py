"""The energy of one input: all that a solver needs, whichever terms make it up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from segpipe import groups
from segpipe.arrays import Floats, Ints, Matrix
from segpipe.contracts.data_term import DataTerm, Model
from segpipe.contracts.regularizer import EDGE_WEIGHTS, MODEL_COSTS, Regularizer
from segpipe.graphcut.checks import amounts, edge_list, one_each, pair_table, subset_of
from segpipe.graphcut.graph import INDEX, Graph
from segpipe.graphcut.problem import EnergyParts, LabelCosts, Problem, Tables, energy_of
from segpipe.sites import Sites
from segpipe.terms.pricing import Pricing, pricing_of


@dataclass(frozen=True, eq=False)
class Energy:
    """E(L) = data costs + pairwise costs + label costs, in bits.

    It is over *cells*: the sites themselves at first, and sets of them after `coarsen`. Models are
    fitted to *groups* of cells, which are the rows of a matrix of weights (see `segpipe.groups`).
    """

    sites: Sites
    pricing: Pricing
    regularizers: tuple[Regularizer, ...]
    graph: Graph  # Between cells.
    strength: float = 1.0  # Multiplies every regularizer; `graph` has it already.

    @classmethod
    def of(cls, sites: Sites, term: DataTerm, regularizers: Sequence[Regularizer]) -> "Energy":
        """The energy of a term that has been through `prepare`."""
        pricing = pricing_of(term, term.samples(sites))
        return cls(sites, pricing, tuple(regularizers), _graph(sites, regularizers))

    def with_term(self, term: DataTerm) -> "Energy":
        """The same regularizers on the same sites, not coarsened, with another data term."""
        return replace(self, pricing=pricing_of(term, term.samples(self.sites)))

    @property
    def term(self) -> DataTerm:
        return self.pricing.term

    @property
    def samples(self) -> Floats:
        """The term's, for each site."""
        return self.pricing.samples

    @property
    def cells(self) -> Ints | None:
        """Each site's cell, once coarsened."""
        return self.pricing.cells

    def __len__(self) -> int:
        return len(self.graph.first) - 1

    def scaled(self, factor: float) -> "Energy":
        """The same energy with its regularizers so many times stronger."""
        if factor == 1:
            return self
        graph = self.graph._replace(weights=self.graph.weights * factor)
        return replace(self, graph=graph, strength=self.strength * factor)

    def coarsen(self, cells: Ints) -> "Energy":
        """The same energy, for labellings that agree within each of these sets of present cells."""
        graph = self.graph.contracted(cells, int(cells.max()) + 1)
        return replace(self, graph=graph, pricing=self.pricing.coarsened(cells))

    def of_sites(self, labels: Ints) -> Ints:
        """A label for each site, from one for each cell."""
        return (labels if self.cells is None else labels[self.cells]).astype(INDEX)

    def of_cells(self, labels: Ints) -> Ints:
        """A label for each cell: that of its last site."""
        result = np.empty(len(self), INDEX)
        result[slice(None) if self.cells is None else self.cells] = labels
        return result

    @cached_property
    def positions(self) -> Floats:
        """Where each cell is."""
        if self.cells is None:
            return self.sites.positions
        sums = groups.sums(self.pricing.sites_of_cells, self.sites.positions)
        return sums / np.bincount(self.cells)[:, None]

    def propose(self, members: Matrix) -> list[Model]:
        """Candidates from these groups: one of each kind for each, where it determines one."""
        return self.pricing.propose(members)

    def refit(self, members: Matrix, models: Sequence[Model]) -> list[Model]:
        """Each model fitted to its group, or as it is if the group determines none."""
        pairs = zip(models, self.fit(members, models), strict=True)
        return [old if new is None else new for old, new in pairs]

    def fit(self, members: Matrix, like: Sequence[Model] | None = None) -> list[Model | None]:
        """A model for each group, of the kinds in `like`; or None where it determines none."""
        return self.pricing.fit(members, like)

    def costs(self, members: Matrix, models: Sequence[Model]) -> Floats:
        """Each group's data cost under its own model."""
        return self.pricing.costs(members, models)

    def rough_costs(self, members: Matrix) -> Floats:
        """Each group's data cost under the model fitted to it; exact if the term is additive."""
        return self.pricing.rough_costs(members)

    def table(self, models: Sequence[Model]) -> Floats:
        """The (cells, models) data costs, less each cell's least, in single precision."""
        return self.pricing.table(models)

    def raw_table(self, models: Sequence[Model]) -> Floats:
        """The (cells, models) data costs as they are, for a small problem."""
        return self.pricing.raw_table(models)

    def site_table(self, models: Sequence[Model], sites: Ints) -> Floats:
        """As `table`, for some of the sites."""
        return self.pricing.site_table(models, sites)

    def problem(self, models: Sequence[Model]) -> Problem:
        """The labelling problem over these models, but for a constant."""
        return Problem(
            self.table(models), self.graph, self.tables(models), self.label_costs(models)
        )

    def tables(self, models: Sequence[Model]) -> Tables:
        count = len(models)
        tables = [
            pair_table(each.model_costs(models, self.term), count, _named(each, "model_costs"))
            for each in self.regularizers
            if MODEL_COSTS in each.demands()
        ]
        return np.stack(tables) if tables else None

    def label_costs(self, models: Sequence[Model]) -> LabelCosts:
        own, shared = np.zeros(len(models)), []
        for each in self.regularizers:
            name = _named(each, "label costs")
            costs = amounts(each.label_costs(models, self.term, self.sites), name)
            own += one_each(costs, len(models), name, "label")
            shared += [subset_of(subset, len(models), name) for subset in each.subset_costs()]
        own *= [self.strength * (not self.term.is_background(model)) for model in models]
        own += amounts(self.term.model_bits(models), f"the model_bits of '{self.term.name}'")
        return LabelCosts.of(own, [(labels, cost * self.strength) for labels, cost in shared])

    def evaluate(
        self, models: Sequence[Model], labels: Ints, data: float | None = None
    ) -> EnergyParts:
        """The energy of a label for each cell. `data` is its data cost, if the caller has that."""
        if data is None:
            data = self.costs(groups.by_label(labels, len(models)), models).sum()
        tables = self.tables(models)
        label_costs = self.label_costs(models)
        return energy_of(float(data), self.graph, tables, label_costs, labels.astype(INDEX))


def _graph(sites: Sites, regularizers: Sequence[Regularizer]) -> Graph:
    """One column of weights for all the Potts terms, then one for each term with model costs."""
    pairwise_terms = [each for each in regularizers if EDGE_WEIGHTS in each.demands()]
    tabled = [each for each in pairwise_terms if MODEL_COSTS in each.demands()]
    edges: list[Ints] = [np.empty((0, 2), INDEX)]
    weights = [np.empty((0, 1 + len(tabled)))]
    column = 0
    for each in pairwise_terms:
        edges.append(edge_list(each.edges(sites), len(sites), _named(each, "edges")))
        name = _named(each, "edge_weights")
        weights.append(np.zeros((len(edges[-1]), 1 + len(tabled))))
        given = amounts(each.edge_weights(sites, edges[-1]), name)
        is_tabled = MODEL_COSTS in each.demands()
        column += is_tabled
        weights[-1][:, column * is_tabled] = one_each(given, len(edges[-1]), name, "edge")
    return Graph.from_edges(len(sites), np.concatenate(edges), np.concatenate(weights))


def _named(regularizer: Regularizer, what: str) -> str:
    return f"the {what} of '{regularizer.name}'"
