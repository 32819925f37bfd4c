"""Fitting models to groups of cells and evaluating them, in the quickest way that a term allows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse

from segpipe import groups
from segpipe.arrays import Floats, Ints, Matrix
from segpipe.capabilities import Batched
from segpipe.contracts.data_term import AdditiveTerm, DataTerm, Model
from segpipe.errors import SegpipeError
from segpipe.jit import kernel
from segpipe.terms.competing import OneOf

# Samples are evaluated in chunks of about this many numbers, which bounds the memory.
CHUNK = 1 << 22
KEPT_CHUNKS = 8  # Of an additive term's statistics; more are worked out afresh each time.
MOST_DENSE = 1 << 21  # Sparse statistics whose sums would have more entries stay sparse.
ROUGH_SAMPLE = 400  # The most sites of a group that `rough_costs` looks at.


def evaluator_of(term: DataTerm, samples: Floats) -> Evaluator:
    if isinstance(term, AdditiveTerm):
        return AdditiveEvaluator(term, samples)
    return (BatchEvaluator if Batched(term) else Evaluator)(term, samples)


@dataclass(frozen=True, eq=False)
class Evaluator:
    """For any term: each group's samples go to it in turn. `Energy` says what the methods give."""

    term: DataTerm
    samples: Floats
    cells: Ints | None = None  # Each site's cell, once coarsened.

    def coarsened(self, cells: Ints) -> Evaluator:
        return replace(self, cells=cells if self.cells is None else cells[self.cells])

    def for_cells_only(self) -> Evaluator:
        """Forgets each site's cell, if it can work without them. Coarsening is then quicker."""
        return self

    def fit(self, members: Matrix, like: Sequence[Model] | None = None) -> list[Model | None]:
        return [self._fit(*sample) for sample in self._samples_of(members)]

    def propose(self, members: Matrix) -> list[Model]:
        return [model for model in self.fit(members) if model is not None]

    def costs(self, members: Matrix, models: Sequence[Model]) -> Floats:
        pairs = zip(models, self._samples_of(members), strict=True)
        return np.array([self._cost(model, *sample) for model, sample in pairs])

    def rough_costs(self, members: Matrix) -> Floats:
        samples = self._samples_of(members, ROUGH_SAMPLE)
        return np.array([self._cost(self._fit(*sample), *sample) for sample in samples])

    def table(self, models: Sequence[Model]) -> Floats:
        if self.cells is None and len(self.samples) * len(models) <= CHUNK:
            return _relative(self.raw_table(models))
        if self.cells is None:
            return self.site_table(models, np.arange(len(self.samples)))
        sums = np.zeros((int(self.cells.max()) + 1, len(models)))
        for chunk in _chunks(len(self.samples), len(models)):
            costs = self.term.cost_table(models, self.samples[chunk])
            first, last = int(self.cells[chunk].min()), int(self.cells[chunk].max())
            sums[first : last + 1] += groups.by_label(self.cells[chunk] - first) @ costs
        return _relative(sums)

    def raw_table(self, models: Sequence[Model]) -> Floats:
        table = self.term.cost_table(models, self.samples)
        return table if self.cells is None else np.asarray(self.sites_of_cells @ table)

    def site_table(self, models: Sequence[Model], sites: Ints) -> Floats:
        table = np.empty((len(sites), len(models)), np.float32)
        for chunk in _chunks(len(sites), len(models)):
            samples = self.samples.take(sites[chunk], axis=0)
            _relative(self.term.cost_table(models, samples), table[chunk])
        return table

    @cached_property
    def sites_of_cells(self) -> Matrix:
        assert self.cells is not None
        return groups.by_label(self.cells).tocsr()

    def _samples_of(
        self, members: Matrix, most: int | None = None
    ) -> Iterator[tuple[Floats, Floats]]:
        """Each group's samples and their weights, thinned evenly to `most`."""
        members = sparse.csr_array(members, dtype=float)
        if self.cells is not None:
            members = members @ self.sites_of_cells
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


class BatchEvaluator(Evaluator):
    """For a term that fits many groups at once, from a row of weights for each."""

    def fit(self, members: Matrix, like: Sequence[Model] | None = None) -> list[Model | None]:
        return [
            model
            for rows, weights in self._batches(members)
            for model in Batched(self.term).fit_many(self.samples, weights, like and like[rows])
        ]

    def propose(self, members: Matrix) -> list[Model]:
        if not isinstance(self.term, OneOf):
            return super().propose(members)
        return [
            model
            for _, weights in self._batches(members)
            for model in self.term.propose(self.samples, weights)
        ]

    def costs(self, members: Matrix, models: Sequence[Model]) -> Floats:
        costs = []
        for rows, weights in self._batches(members):
            # A cost of inf would make NaN of a weight of 0.
            table = self.term.cost_table(models[rows], self.samples).clip(max=1e300)
            costs.append(np.einsum("gs,sg->g", weights, table))
        return np.concatenate(costs)

    def _batches(self, members: Matrix) -> Iterator[tuple[slice, Floats]]:
        if self.cells is not None:
            members = members @ self.sites_of_cells
        chunks = _chunks(members.shape[0], len(self.samples))
        for rows in chunks:
            part = members if len(chunks) == 1 else members[rows]
            yield rows, part.toarray() if sparse.issparse(part) else part


@dataclass(frozen=True, eq=False)
class AdditiveEvaluator(Evaluator):
    """For an additive term, which needs only each cell's summed statistics."""

    term: AdditiveTerm
    sums: Matrix | None = None  # Once coarsened.

    def coarsened(self, cells: Ints) -> AdditiveEvaluator:
        joined = cells if self.cells is None else cells[self.cells]
        members, rows = groups.by_label(cells), self._statistics
        large = rows is not None and members.shape[0] * rows.shape[1] > MOST_DENSE
        if large and sparse.issparse(rows):
            return replace(self, cells=joined, sums=members.tocsr() @ rows)
        return replace(self, cells=joined, sums=self._summed(members))

    def for_cells_only(self) -> AdditiveEvaluator:
        return self if self.sums is None else replace(self, cells=np.zeros(0, int))

    def fit(self, members: Matrix, like: Sequence[Model] | None = None) -> list[Model | None]:
        filled = members @ np.ones(members.shape[1]) > 0
        models = iter(self.term.estimate(self._summed(members)[filled]))
        return [next(models) if is_filled else None for is_filled in filled]

    def costs(self, members: Matrix, models: Sequence[Model]) -> Floats:
        costs: Floats = (self._summed(members) * self.term.coefficients(models)).sum(axis=1)
        return costs

    def rough_costs(self, members: Matrix) -> Floats:
        chunks = _chunks(members.shape[0], 1 if self.sums is None else self.sums.shape[1])
        if len(chunks) < 2:
            return self.term.least_costs(self._summed(members))
        rows = sparse.csr_array(members)
        return np.concatenate([self.term.least_costs(self._summed(rows[each])) for each in chunks])

    def table(self, models: Sequence[Model]) -> Floats:
        if self._statistics is None:
            return super().table(models)
        coefficients = self.term.coefficients(models).T
        table = np.empty((self._statistics.shape[0], len(models)), np.float32)
        for chunk in _chunks(*table.shape):
            _relative(self._statistics[chunk] @ coefficients, table[chunk])
        return table

    @cached_property
    def _statistics(self) -> Matrix | None:
        """A row for each cell, unless there are too many to keep."""
        if self.sums is not None or len(self._statistic_chunks()) > KEPT_CHUNKS:
            return self.sums
        rows = self.term.statistics(self.samples)
        # In any other order, SciPy would copy them for each product.
        return rows if sparse.issparse(rows) else np.ascontiguousarray(rows)

    def _statistic_chunks(self) -> list[slice]:
        return _chunks(len(self.samples), self.samples.shape[1] ** 2)

    def _summed(self, members: Matrix) -> Floats:
        if self._statistics is not None:
            return groups.sums(members, self._statistics)
        members = sparse.csc_array(members)
        parts = (
            groups.sums(members[:, chunk], self.term.statistics(self.samples[chunk]))
            for chunk in self._statistic_chunks()
        )
        return sum(parts, np.zeros(1))


def _chunks(rows: int, columns: int) -> list[slice]:
    step = max(1, CHUNK // max(1, columns))
    return [slice(start, start + step) for start in range(0, rows, step)]


def _relative(costs: Floats, table: Floats | None = None) -> Floats:
    """Less each row's least, in single precision; in `table` if that is given."""
    table = np.empty(costs.shape, np.float32) if table is None else table
    if not _subtract_least(np.require(costs, float, ["C", "W"]), table):
        raise SegpipeError(
            "some sites have no finite cost under any model; let the data term allow outliers"
        )
    return table


@kernel
def _subtract_least(costs: Floats, table: Floats) -> bool:
    """Returns whether every least is finite, and no cost is NaN."""
    sound = True
    for row in range(len(costs)):
        least = np.inf
        for column in range(costs.shape[1]):
            least = min(least, costs[row, column])
        for column in range(costs.shape[1]):
            table[row, column] = costs[row, column] - least
            sound &= table[row, column] >= 0
    return sound
