import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field, PrivateAttr

from segpipe import DataTerm, Sites
from segpipe.arrays import Floats
from segpipe.contracts.data_term import Model
from segpipe_plugins.data_terms.shapes.cloud import Box


class Outliers(DataTerm):
    """Under `one_of`: samples that belong to no model, spread evenly over the box that all fill.

    They get label 0, which has no label cost.
    """

    name = "outliers"

    cost: float | None = None
    """Bits for each, in place of log2 of the box's volume."""
    extra: float = 0.0
    """Bits added for each. More makes models keener to take doubtful points."""
    rate: float = Field(0.0, ge=0, le=1)
    """How far they have their own rate, as under the other terms' `rate`."""

    _bits: float = PrivateAttr(0.0)

    def prepare(self, sites: Sites, rng: np.random.Generator) -> "Outliers":
        term = self.model_copy()
        own = sites if sites.image is None else Sites.of_points(self.samples(sites))
        term._bits = (Box.of(own).bits if self.cost is None else self.cost) + self.extra
        return term

    def fit(self, samples: Floats, weights: Floats) -> Model:
        """A model is how many there are."""
        return float(weights.sum())

    def fit_many(
        self, samples: Floats, weights: Floats, like: Sequence[Model] | None = None
    ) -> list[Model | None]:
        return [count or None for count in weights.sum(axis=1).tolist()]

    def costs(self, model: Model, samples: Floats) -> Floats:
        return np.full(len(samples), self._bits - self.rate * math.log2(model))

    def model_bits(self, models: Sequence[Model]) -> Floats:
        return np.array([count * self.rate / math.log(2) for count in models])

    def background(self, count: float) -> Model:
        return float(count)

    def is_background(self, model: Model) -> bool:
        return True

    def describe(self, model: Model) -> Any:
        return {"kind": self.name}
