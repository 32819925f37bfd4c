"""The energy of one input: all that a solver needs, whichever terms make it up."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from segpipe import groups
from segpipe.arrays import Bools, Floats, Ints, Matrix
from segpipe.capabilities import Background, Prior
from segpipe.contracts.data_term import DataTerm, Model
from segpipe.contracts.regularizer import MODEL_COSTS, TANGENT_COSTS, Regularizer
from segpipe.contracts.tangent_term import TangentTerm
from segpipe.errors import SegpipeError
from segpipe.graphcut import band, multilevel
from segpipe.graphcut.checks import amounts, one_each, pair_table, subset_of
from segpipe.graphcut.graph import INDEX, Graph
from segpipe.graphcut.problem import EnergyParts, LabelCosts, Problem, Tables, energy_of
from segpipe.sites import Sites
from segpipe.terms.evaluation import Evaluator, evaluator_of
from segpipe.terms.regularizing import Pairwise, graph_of, named, site_costs_of


@dataclass(frozen=True, eq=False)
class Energy:
    """E(L) = data costs + pairwise costs + label costs, in bits.

    It is over *cells*: the sites themselves at first, and sets of them after `coarsen`. Models are
    fitted to *groups* of cells, which are the rows of a matrix of weights (see `segpipe.groups`).
    """

    sites: Sites
    evaluator: Evaluator
    regularizers: tuple[Regularizer, ...]
    graph: Graph  # Between cells.
    strength: float = 1.0  # Multiplies the pairwise and label costs; `graph` has it already.
    site_costs: Floats | None = None  # (cells, pinned + 1); the last is for any other label.
    progress: Callable[[float], object] = float  # Takes the share that is done; raises to cancel.
    _between_tangents: Sequence[Pairwise] = ()
    _memo: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, sites: Sites, term: DataTerm, regularizers: Sequence[Regularizer]) -> Energy:
        """The energy of a term that has been through `prepare`."""
        evaluator = evaluator_of(term, term.samples(sites))
        pairwise, between_tangents = Pairwise.each(sites, regularizers), []
        if isinstance(term, TangentTerm):
            between_tangents = [each for each in pairwise if not each.has_table]
        elif any(TANGENT_COSTS in each.demands() for each in regularizers):
            raise SegpipeError(f"{TANGENT_COSTS} need tangents, and '{term.name}' has none")
        return cls(
            sites,
            evaluator,
            tuple(regularizers),
            graph_of(len(sites), pairwise),
            site_costs=site_costs_of(sites, regularizers),
            _between_tangents=between_tangents,
        )

    def with_term(self, term: DataTerm) -> Energy:
        """The same regularizers on the same sites, not coarsened, with another data term."""
        return replace(self, evaluator=evaluator_of(term, term.samples(self.sites)), _memo={})

    def with_new_site_costs(self) -> Energy:
        """The same energy, not coarsened, after a layer that its site costs read has changed."""
        return replace(self, site_costs=site_costs_of(self.sites, self.regularizers), _memo={})

    def remember[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute something about this energy once, at whatever strengths it is solved."""
        if key not in self._memo:
            self._memo[key] = compute()
        return cast(T, self._memo[key])

    @property
    def term(self) -> DataTerm:
        """The data term, as `prepare` returned it."""
        return self.evaluator.term

    @property
    def samples(self) -> Floats:
        """The data term's (sites, channels) samples."""
        return self.evaluator.samples

    @property
    def cells(self) -> Ints | None:
        """Each site's cell, once coarsened."""
        return self.evaluator.cells

    @property
    def pinned(self) -> int:
        """How many labels, from the first, have site costs. They must keep their numbers."""
        return 0 if self.site_costs is None else self.site_costs.shape[1] - 1

    def __len__(self) -> int:
        return len(self.graph.first) - 1

    def scaled(self, factor: float) -> Energy:
        """The same energy with its regularizers so many times stronger."""
        if factor == 1:
            return self
        graph = self.graph._replace(weights=self.graph.weights * factor)
        return replace(self, graph=graph, strength=self.strength * factor)

    def coarsen(self, cells: Ints) -> Energy:
        """The same energy, for labellings that agree within each of these sets of present cells."""
        graph = self.graph.contracted(cells, int(cells.max()) + 1)
        costs = None if self.site_costs is None else groups.by_label(cells) @ self.site_costs
        evaluator = self.evaluator.coarsened(cells)
        return replace(self, graph=graph, evaluator=evaluator, site_costs=costs, _memo={})

    def for_cells_only(self) -> Energy:
        """The same, but quicker to coarsen; `of_sites` and `of_cells` may no longer work."""
        return replace(self, evaluator=self.evaluator.for_cells_only())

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
        sums = groups.sums(self.evaluator.sites_of_cells, self.sites.positions)
        return sums / np.bincount(self.cells)[:, None]

    def propose(self, members: Matrix) -> list[Model]:
        """Candidates from these groups: one of each kind for each, where it determines one."""
        return self.evaluator.propose(members)

    def refit(self, members: Matrix, models: Sequence[Model]) -> list[Model]:
        """Each model fitted to its group, or as it is if the group determines none."""
        pairs = zip(models, self.fit(members, models), strict=True)
        return [old if new is None else new for old, new in pairs]

    def fit(self, members: Matrix, like: Sequence[Model] | None = None) -> list[Model | None]:
        """A model for each group, of the kinds in `like`; or None where it determines none."""
        return self.evaluator.fit(members, like)

    def costs(self, members: Matrix, models: Sequence[Model]) -> Floats:
        """Each group's data cost under its own model."""
        return self.evaluator.costs(members, models)

    def rough_costs(self, members: Matrix) -> Floats:
        """Each group's data cost under the model fitted to it; exact if the term is additive."""
        return self.evaluator.rough_costs(members)

    def table(self, models: Sequence[Model]) -> Floats:
        """The (cells, models) data costs, less each cell's least, in single precision."""
        return self.evaluator.table(models)

    def raw_table(self, models: Sequence[Model]) -> Floats:
        """The (cells, models) data costs as they are, for a small problem."""
        return self.evaluator.raw_table(models)

    def site_table(self, models: Sequence[Model], sites: Ints) -> Floats:
        """As `table`, for some of the sites."""
        return self.evaluator.site_table(models, sites)

    def problem(self, models: Sequence[Model]) -> Problem:
        """The labelling problem over these models, but for a constant."""
        costs = self._with_site_costs(self.table(models), slice(None))
        return Problem(costs, self.graph, self.tables(models), self.label_costs(models))

    def expand(
        self, models: Sequence[Model], labels: Ints | None = None, discount: float = 0.0
    ) -> Ints:
        """A label for each cell by alpha-expansion, no worse than `labels` if those are given.

        `discount` is a share that is taken off the label costs, for this call only.
        """
        problem = self.problem(models)
        problem.label_costs.costs[:] *= 1 - discount
        return multilevel.solve(problem, labels)[0]

    def expand_near_boundaries(self, models: Sequence[Model], labels: Ints, width: int) -> Ints:
        """As `expand` on the sites within `width` of a boundary, with no table for the others."""
        labels, sites = labels.astype(INDEX), np.arange(len(self))
        near = band.near_boundaries(self.graph, labels, width) if len(self.graph.heads) else sites

        def costs_of(some: Ints) -> Floats:
            return self._with_site_costs(self.site_table(models, some), some)

        band.improve_band(self.graph, self.tables(models), labels, len(models), near, costs_of)
        return labels

    def _with_site_costs(self, table: Floats, cells: Ints | slice) -> Floats:
        if self.site_costs is not None:
            table += self.site_costs[cells][:, np.minimum(range(table.shape[1]), self.pinned)]
        return table

    def background(self, count: float) -> Model | None:
        """The model of so many outliers, if the data term has one."""
        return Background(self.term).background(count)

    def are_background(self, models: Sequence[Model]) -> Bools:
        """Which of the models stand for outliers."""
        return np.fromiter(map(Background(self.term).is_background, models), bool, len(models))

    def tangent_edges(self) -> Ints:
        """The (edges, 2) sites between which `tangent_costs` are."""
        return np.vstack(
            [np.empty((0, 2), INDEX), *(each.edges for each in self._between_tangents)]
        )

    def tangent_costs(self, tails: Floats, heads: Floats) -> Floats:
        """Each such edge's cost, from each site's tangent as a first end and as a second."""
        costs = [
            weights * regularizer.tangent_costs(self.sites, edges, tails, heads)
            for regularizer, edges, weights in self._between_tangents
        ]
        joined = costs[0] if len(costs) == 1 else np.concatenate([np.empty(0), *costs])
        return joined if self.strength == 1 else joined * self.strength

    def tables(self, models: Sequence[Model]) -> Tables:
        """The (regularizers, models, models) costs between models, or None if all are Potts."""
        count = len(models)
        tables = [
            pair_table(each.model_costs(models, self.term), count, named(each, "model_costs"))
            for each in self.regularizers
            if MODEL_COSTS in each.demands()
        ]
        return np.stack(tables) if tables else None

    def label_costs(self, models: Sequence[Model]) -> LabelCosts:
        """What it costs to use each model at all, and each subset of them."""
        own, shared = np.zeros(len(models)), []
        for each in self.regularizers:
            name = named(each, "label costs")
            costs = amounts(each.label_costs(models, self.term, self.sites), name)
            own += one_each(costs, len(models), name, "label")
            shared += [subset_of(subset, len(models), name) for subset in each.subset_costs()]
        own *= self.strength * ~self.are_background(models)
        own += amounts(Prior(self.term).model_bits(models), f"the model_bits of '{self.term.name}'")
        return LabelCosts.of(own, [(labels, cost * self.strength) for labels, cost in shared])

    def evaluate(
        self, models: Sequence[Model], labels: Ints, data: float | None = None
    ) -> EnergyParts:
        """The energy of a label for each cell. `data` is its data cost, if the caller has that."""
        graph, bending = self.graph, 0.0
        if isinstance(self.term, TangentTerm):
            tangents = np.asarray(cast(Floats, models))[self.of_sites(labels)]
            data = float(self.term.own_costs(tangents).sum(dtype=float))
            bending = float(self.tangent_costs(tangents, tangents).sum())
            has_table = np.arange(graph.weights.shape[1]) > 0
            graph = graph._replace(weights=graph.weights * has_table)
        elif data is None:
            data = float(self.costs(groups.by_label(labels, len(models)), models).sum())
        if self.site_costs is not None:
            columns = np.minimum(labels, self.pinned)
            data += float(self.site_costs[np.arange(len(labels)), columns].sum())
        tables, label_costs = self.tables(models), self.label_costs(models)
        parts = energy_of(float(data), graph, tables, label_costs, labels.astype(INDEX))
        return replace(parts, smoothness=parts.smoothness + bending)
