"""The energy of one input: all that a solver needs, whichever terms make it up."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse

from segpipe import groups
from segpipe.arrays import Floats, Ints, Matrix
from segpipe.competing import OneOf
from segpipe.contracts.data_term import AdditiveTerm, DataTerm, Model
from segpipe.contracts.regularizer import EDGE_WEIGHTS, MODEL_COSTS, Regularizer
from segpipe.errors import SegpipeError
from segpipe.graphcut.checks import amounts, edge_list, one_each, pair_table, subset_of
from segpipe.graphcut.coarsen import contract_graph
from segpipe.graphcut.problem import (
    INDEX,
    EnergyParts,
    Graph,
    LabelCosts,
    Problem,
    Tables,
    energy_of,
)
from segpipe.sites import Sites

# Samples are priced in chunks of about this many numbers, so memory does not grow with the input.
CHUNK = 1 << 22
KEPT_CHUNKS = 8  # Of an additive term's statistics; more are worked out afresh each time.
# `rough_costs` of a term that is not additive looks at no more than this many of a group's sites.
ROUGH_SAMPLE = 400


@dataclass(frozen=True, eq=False)
class Energy:
    """E(L) = data costs + pairwise costs + label costs, in bits.

    It is over *cells*: the sites themselves at first, and sets of them after `coarsen`. Models are
    fitted to *groups* of cells, which are the rows of a matrix of weights (see `segpipe.groups`).
    """

    sites: Sites
    term: DataTerm
    samples: Floats
    regularizers: tuple[Regularizer, ...]
    graph: Graph  # Between cells.
    strength: float = 1.0  # Multiplies every regularizer; `graph` has it already.
    cells: Ints | None = None  # Each site's cell, once coarsened.
    sums: Floats | None = None  # Each cell's statistics, once coarsened, if the term is additive.

    @classmethod
    def of(cls, sites: Sites, term: DataTerm, regularizers: Sequence[Regularizer]) -> "Energy":
        """The energy of a term that has been through `prepare`."""
        return cls(
            sites, term, term.samples(sites), tuple(regularizers), _graph(sites, regularizers)
        )

    def with_term(self, term: DataTerm) -> "Energy":
        """The same regularizers on the same sites, not coarsened, with another data term."""
        return replace(self, term=term, samples=term.samples(self.sites))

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
        count = int(cells.max()) + 1
        additive = isinstance(self.term, AdditiveTerm)
        return replace(
            self,
            graph=contract_graph(self.graph, cells, count),
            cells=cells if self.cells is None else cells[self.cells],
            sums=self._summed(groups.by_label(cells, count)) if additive else None,
        )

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
        return (
            groups.sums(self._sites_of_cells, self.sites.positions)
            / np.bincount(self.cells)[:, None]
        )

    def propose(self, members: Matrix) -> list[Model]:
        """Candidates from these groups: one of each kind for each, where it determines one."""
        if self._batched:
            batches = self._batches(members)
            return [m for _, weights in batches for m in self.term.propose(self.samples, weights)]
        return [model for model in self.fit(members) if model is not None]

    def refit(self, members: Matrix, models: Sequence[Model]) -> list[Model]:
        """Each model fitted to its group, or as it is if the group determines none."""
        pairs = zip(models, self.fit(members, models), strict=True)
        return [old if new is None else new for old, new in pairs]

    def fit(self, members: Matrix, like: Sequence[Model] | None = None) -> list[Model | None]:
        """A model for each group, of the kinds in `like`; or None where it determines none."""
        if self._batched:
            return [
                model
                for rows, weights in self._batches(members)
                for model in self.term.fit_many(self.samples, weights, like and like[rows])
            ]
        if not isinstance(self.term, AdditiveTerm):
            return [self._fit(*sample) for sample in self._samples_of(members)]
        filled = members @ np.ones(len(self)) > 0
        models = iter(self.term.estimate(self._summed(members)[filled]))
        return [next(models) if is_filled else None for is_filled in filled]

    def costs(self, members: Matrix, models: Sequence[Model]) -> Floats:
        """Each group's data cost under its own model."""
        if isinstance(self.term, AdditiveTerm):
            costs: Floats = (self._summed(members) * self.term.coefficients(models)).sum(axis=1)
            return costs
        if self._batched:
            return np.concatenate(
                [
                    np.einsum("gs,sg->g", weights, self.raw_table(models[rows]).clip(max=1e300))
                    for rows, weights in self._batches(members)
                ]
            )
        pairs = zip(models, self._samples_of(members), strict=True)
        return np.array([self._cost(model, *sample) for model, sample in pairs])

    def rough_costs(self, members: Matrix) -> Floats:
        """Each group's data cost under the model fitted to it; exact if the term is additive."""
        if isinstance(self.term, AdditiveTerm):
            return self.term.least_costs(self._summed(members))
        samples = self._samples_of(members, ROUGH_SAMPLE)
        return np.array([self._cost(self._fit(*sample), *sample) for sample in samples])

    def table(self, models: Sequence[Model]) -> Floats:
        """The (cells, models) data costs, less each cell's least, in single precision."""
        if isinstance(self.term, AdditiveTerm) and self._statistics is not None:
            coefficients, table = (
                self.term.coefficients(models).T,
                np.empty((len(self), len(models)), np.float32),
            )
            for chunk in _chunks(len(self), len(models)):
                table[chunk] = _relative(self._statistics[chunk] @ coefficients)
            return table
        if self.cells is None and len(self) * len(models) <= CHUNK:
            return _relative(self.raw_table(models))
        if self.cells is None:
            return self.site_table(models, np.arange(len(self)))
        sums = np.zeros((len(self), len(models)))
        for chunk in _chunks(len(self.samples), len(models)):
            costs = self.term.cost_table(models, self.samples[chunk])
            first, last = int(self.cells[chunk].min()), int(self.cells[chunk].max())
            sums[first : last + 1] += groups.by_label(self.cells[chunk] - first) @ costs
        return _relative(sums)

    def raw_table(self, models: Sequence[Model]) -> Floats:
        """The (cells, models) data costs as they are, for a small problem."""
        table = self.term.cost_table(models, self.samples)
        return table if self.cells is None else np.asarray(self._sites_of_cells @ table)

    def site_table(self, models: Sequence[Model], sites: Ints) -> Floats:
        """As `table`, for some of the sites."""
        table = np.empty((len(sites), len(models)), np.float32)
        for chunk in _chunks(len(sites), len(models)):
            samples = self.samples.take(sites[chunk], axis=0)
            table[chunk] = _relative(self.term.cost_table(models, samples))
        return table

    def problem(self, models: Sequence[Model]) -> Problem:
        """The labelling problem over these models, but for a constant."""
        return Problem(
            self.table(models), self.graph, self.tables(models), self.label_costs(models)
        )

    def tables(self, models: Sequence[Model]) -> Tables:
        tables = [
            pair_table(
                each.model_costs(models, self.term), len(models), _named(each, "model_costs")
            )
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
        tables, label_costs = self.tables(models), self.label_costs(models)
        return energy_of(float(data), self.graph, tables, label_costs, labels.astype(INDEX))

    @cached_property
    def _batched(self) -> bool:
        """Whether the term fits many groups at once, from a row of weights for each."""
        return self.term.offers("fit_many") or isinstance(self.term, OneOf)

    def _batches(self, members: Matrix) -> Iterator[tuple[slice, Floats]]:
        if self.cells is not None:
            members = members @ self._sites_of_cells
        chunks = _chunks(members.shape[0], len(self.samples))
        for rows in chunks:
            part = members if len(chunks) == 1 else members[rows]
            yield rows, part.toarray() if sparse.issparse(part) else part

    @cached_property
    def _sites_of_cells(self) -> Matrix:
        assert self.cells is not None
        return groups.by_label(self.cells).tocsr()

    @cached_property
    def _statistics(self) -> Matrix | None:
        """A row for each cell, unless there are too many to keep."""
        assert isinstance(self.term, AdditiveTerm)
        if self.sums is not None or len(self._statistic_chunks()) > KEPT_CHUNKS:
            return self.sums
        return self.term.statistics(self.samples)

    def _statistic_chunks(self) -> list[slice]:
        return _chunks(len(self.samples), self.samples.shape[1] ** 2)

    def _summed(self, members: Matrix) -> Floats:
        assert isinstance(self.term, AdditiveTerm)
        if self._statistics is not None:
            return groups.sums(members, self._statistics)
        members, statistics = sparse.csc_array(members), self.term.statistics
        parts = (
            groups.sums(members[:, chunk], statistics(self.samples[chunk]))
            for chunk in self._statistic_chunks()
        )
        return sum(parts, np.zeros(1))

    def _samples_of(
        self, members: Matrix, most: int | None = None
    ) -> Iterator[tuple[Floats, Floats]]:
        """Each group's samples and their weights, thinned evenly to `most`."""
        members = sparse.csr_array(members, dtype=float)
        if self.cells is not None:
            members = members @ self._sites_of_cells
        for start, end in pairwise(members.indptr.tolist()):
            kept = slice(start, end, 1 + (end - start) // most if most else 1)
            weights = members.data[kept]
            if len(weights) < end - start:
                weights = weights * (members.data[start:end].sum() / weights.sum())
            yield self.samples.take(members.indices[kept], axis=0), weights

    def _fit(self, samples: Floats, weights: Floats) -> Model | None:
        return self.term.fit(samples, weights) if weights.sum() > 0 else None

    def _cost(self, model: Model | None, samples: Floats, weights: Floats) -> float:
        if not len(samples):
            return 0.0
        if model is None:
            return np.inf
        return float(weights @ self.term.cost_table([model], samples)[:, 0])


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


def _chunks(rows: int, columns: int) -> list[slice]:
    step = max(1, CHUNK // max(1, columns))
    return [slice(start, start + step) for start in range(0, rows, step)]


def _relative(costs: Floats) -> Floats:
    least = np.take_along_axis(costs, costs.argmin(axis=1, keepdims=True), axis=1)
    if not np.isfinite(least).all():
        raise SegpipeError(
            "some sites have no finite cost under any model; let the data term allow outliers"
        )
    return np.subtract(costs, least, out=np.empty(costs.shape, np.float32))
