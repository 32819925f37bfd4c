"""A problem over a fixed set of labels, as plain arrays, and the energy of a labelling."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np

from segpipe.arrays import Array, Floats, Ints
from segpipe.errors import SegpipeError
from segpipe.graphcut.graph import INDEX, Graph
from segpipe.jit import inline, kernel

# A difference below this share of the terms that were summed for it may be rounding.
ROUNDING = 1e-13

# Costs between labels: (tables, labels, labels), each symmetric with a zero diagonal. Potts alone
# has None, for which numba compiles kernels without the look-up.
Tables = Floats | None


class LabelCosts(NamedTuple):
    """Subsets of labels, each paid for once if any of its labels is used.

    Label l is in `subsets[first[l]:first[l + 1]]`. A label's own cost is a subset of one.
    """

    first: Ints
    subsets: Ints
    costs: Floats

    @classmethod
    def of(cls, each: Floats, shared: Sequence[tuple[Ints, float]] = ()) -> LabelCosts:
        """Take a cost for each label, and (distinct labels, cost) for each further subset."""
        own = np.flatnonzero(each)
        labels = np.concatenate([own, *(members for members, _ in shared)])
        sizes = [1] * len(own) + [len(members) for members, _ in shared]
        order = labels.argsort(kind="stable")
        return cls(
            labels[order].searchsorted(np.arange(len(each) + 1)),
            np.arange(len(sizes)).repeat(sizes)[order],
            np.append(each[own], [cost for _, cost in shared]).astype(float),
        )

    def members(self) -> Ints:
        """The label that each entry of `subsets` belongs to."""
        return np.arange(len(self.first) - 1).repeat(np.diff(self.first))

    def usage(self, labels: Ints) -> Ints:
        """For each subset, how many sites have one of its labels."""
        counts = np.bincount(labels, minlength=len(self.first) - 1)[self.members()]
        return np.bincount(self.subsets, counts, len(self.costs)).astype(np.int64)

    def totals(self) -> Floats:
        """For each label, the cost of all the subsets that hold it."""
        totals = np.bincount(self.members(), self.costs[self.subsets], len(self.first) - 1)
        return totals.astype(float)

    def free_labels(self, labels: Ints) -> Ints:
        """The labels that could be used at no further cost."""
        unpaid = (self.usage(labels) == 0)[self.subsets]
        return np.flatnonzero(np.bincount(self.members(), unpaid, len(self.first) - 1) == 0)

    def paid(self, labels: Ints) -> float:
        return float(self.costs[self.usage(labels) > 0].sum()) if len(self.costs) else 0.0


class Problem(NamedTuple):
    """E(L) = sum_p costs[p, L_p] + sum_pq V_pq(L_p, L_q) + the label costs; see `pair_cost`."""

    costs: Array  # (sites, labels), C-contiguous
    graph: Graph
    tables: Tables
    label_costs: LabelCosts

    def costs_of(self, labels: Ints) -> Array:
        rows: Ints = np.arange(0, self.costs.size, self.costs.shape[1])
        return self.costs.take(rows + labels)

    def cheapest_labels(self) -> Ints:
        """Each site's cheapest label. This also checks the costs, since argmin stops at a NaN."""
        labels: Ints = self.costs.argmin(axis=1).astype(INDEX)
        if self.costs.dtype.kind != "f" or (finite := np.isfinite(self.costs_of(labels))).all():
            return labels
        site = finite.argmin()
        least = self.costs[site, labels[site]]
        cause = "forbid every label (inf)" if least > 0 else f"hold {least}".replace("nan", "NaN")
        raise SegpipeError(f"the costs of site {site} {cause}")

    def is_metric(self) -> bool:
        """Whether every table obeys the triangle inequality, which expansion moves need."""
        return self.tables is None or _obey_triangle_inequality(self.tables)

    def extreme_tables(self) -> tuple[Tables, Tables]:
        """Tables in which the pair (0, 1) costs what the cheapest pair does, and the dearest."""
        if self.tables is None:
            return None, None
        pairs = self.tables[:, ~np.eye(self.costs.shape[1], dtype=bool)]
        cheapest = pairs.min(axis=1, initial=pairs.max(initial=0))[:, None, None]
        dearest = pairs.max(axis=1, initial=0)[:, None, None]
        return cheapest.repeat(2, axis=2), dearest.repeat(2, axis=2)


@dataclass(frozen=True)
class EnergyParts:
    """An energy by term, in bits. `float(parts)` is the total."""

    data: float
    smoothness: float
    label_cost: float

    def __float__(self) -> float:
        return self.data + self.smoothness + self.label_cost

    def columns(self) -> dict[str, float]:
        """The total and the parts, for a row of a table."""
        return {"energy": float(self)} | asdict(self)

    def __str__(self) -> str:
        return (
            f"{float(self):,.1f} bits = {self.data:,.1f} data + "
            f"{self.smoothness:,.1f} smoothness + {self.label_cost:,.1f} label costs"
        )


def evaluate(problem: Problem, labels: Ints) -> EnergyParts:
    """The energy of a labelling, by term."""
    data = problem.costs_of(labels).sum(dtype=float)
    return energy_of(float(data), problem.graph, problem.tables, problem.label_costs, labels)


def energy_of(
    data: float, graph: Graph, tables: Tables, label_costs: LabelCosts, labels: Ints
) -> EnergyParts:
    """The energy of a labelling whose data cost is known."""
    return EnergyParts(data, _smoothness(graph, tables, labels), label_costs.paid(labels))


@inline
def pair_cost(weights: Floats, tables: Tables, arc: int, a: int, b: int) -> float:
    """What an edge costs when its two sites have the labels a and b."""
    cost: float = weights[arc, 0] * (a != b)
    if tables is not None:
        for table in range(len(tables)):
            cost += weights[arc, table + 1] * tables[table, a, b]
    return cost


@kernel
def _obey_triangle_inequality(tables: Floats) -> bool:
    for table in tables:
        for a in range(len(table)):
            for via in range(len(table)):
                obeyed = True
                for b in range(len(table)):
                    obeyed &= table[a, b] <= (table[a, via] + table[via, b]) * (1 + ROUNDING)
                if not obeyed:
                    return False
    return True


@kernel
def _smoothness(graph: Graph, tables: Tables, labels: Ints) -> float:
    total = 0.0
    for site in range(len(labels)):
        for arc in range(graph.first[site], graph.first[site + 1]):
            a, b = labels[site], labels[graph.heads[arc]]
            if a < b:
                total += pair_cost(graph.weights, tables, arc, a, b)
    return total
