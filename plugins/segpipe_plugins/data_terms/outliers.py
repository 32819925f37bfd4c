import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field

from segpipe import DataTerm, Model, SegpipeError, Sites
from segpipe.arrays import Floats
from segpipe.capabilities import Rate
from segpipe.shapes import Box


class Outliers(DataTerm):
    """Under `one_of`: samples that belong to no model, spread evenly over the box that all fill.

    They get label 0, which has no label cost.
    """

    name = "outliers"

    cost: float | None = None
    """The bits for each outlier, in place of log2 of the box's volume. More gives fewer
    outliers."""
    extra: float = 0.0
    """The bits that are added for each outlier. More makes the models take doubtful points."""
    rate: float | None = Field(None, ge=0, le=1)
    """How far the outliers have their own rate of points, from 0 to 1. By default it is the `rate`
    of the term beside them, so that the costs compare."""

    _bits: float = 0.0

    def beside(self, rivals: Sequence[DataTerm]) -> DataTerm:
        if self.rate is None:
            return self.model_copy(update={"rate": Rate(rivals[0]).share_weight()})
        if self.rate and not all(map(Rate, rivals)):
            raise SegpipeError(
                "`outliers` has a rate and a term beside it has none, so every point would be an "
                "outlier; derive that term from segpipe.Shape, or remove the `rate`"
            )
        return self

    def prepare(self, sites: Sites, rng: np.random.Generator) -> Outliers:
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
        return np.full(len(samples), self._bits - (self.rate or 0) * math.log2(model))

    def model_bits(self, models: Sequence[Model]) -> Floats:
        return np.array([count * (self.rate or 0) / math.log(2) for count in models])

    def background(self, count: float) -> Model:
        return float(count)

    def is_background(self, model: Model) -> bool:
        return True

    def describe(self, model: Model) -> Any:
        return {"kind": self.name}
