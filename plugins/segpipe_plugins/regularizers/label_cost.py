import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt

from segpipe import NUMBERED_LABELS, DataTerm, Model, Options, Regularizer, SegpipeError, Sites
from segpipe.arrays import Floats
from segpipe.capabilities import Kinds


class Subset(Options):
    labels: list[NonNegativeInt]
    cost: NonNegativeFloat


class LabelCost(Regularizer):
    """A cost for each model that is used at all, which keeps their number down.

    For a model with k parameters among n sites, `aic` is k nats and `bic` is k/2 ln(n) nats: half
    of the usual criteria, as the data cost is half of their deviance.
    """

    name = "label_cost"

    cost: (
        NonNegativeFloat
        | Literal["aic", "bic"]
        | list[NonNegativeFloat]
        | dict[str, NonNegativeFloat]
    ) = "bic"
    """The bits for each label; more gives fewer labels. It may also be a criterion, a list with a
    cost for each given model, or under `one_of` a cost for each kind, as in {line: 30, circle:
    45}."""
    factor: NonNegativeFloat = 1.0
    """A factor on `aic` or `bic`. More gives fewer labels."""
    subsets: tuple[Subset, ...] = ()
    """Further costs in bits, as {labels, cost}. Each is paid once if any of its labels, which are
    counted from 0, is used."""
    for_sites: NonNegativeInt = 0
    """The number of sites that `cost` is meant for; it then grows with their number. With 0, it is
    the same at every size."""

    def label_costs(self, models: Sequence[Model], term: DataTerm, sites: Sites) -> Floats:
        if isinstance(self.cost, str):
            bits = math.log2(math.e) if self.cost == "aic" else math.log2(len(sites)) / 2
            return np.array([self.factor * bits * term.parameter_count(model) for model in models])
        costs: Any = self.cost
        if isinstance(self.cost, dict):
            kinds = [Kinds(term).kind_name(model) for model in models]
            if missing := set(kinds) - {"outliers", *self.cost}:
                raise SegpipeError(f"label_cost has no cost for the kind '{min(missing)}'; add one")
            costs = [self.cost.get(kind, 0) for kind in kinds]
        return np.asarray(np.multiply(costs, len(sites) / (self.for_sites or len(sites))))

    def subset_costs(self) -> list[tuple[list[int], float]]:
        return [(subset.labels, subset.cost) for subset in self.subsets]

    def demands(self) -> set[str]:
        return super().demands() | ({NUMBERED_LABELS} if isinstance(self.cost, list) else set())
