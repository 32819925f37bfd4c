"""Data terms: D_p(model), the bits that a site's sample costs under a model."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from segpipe.arrays import Array, Floats, Matrix
from segpipe.contracts.feature import Features
from segpipe.contracts.plugin import Plugin
from segpipe.errors import SegpipeError
from segpipe.sites import Sites

Model = Any
"""Whatever a data term's `fit` returns."""


class DataTerm(Plugin):
    """Write `fit` and `costs`; the other methods have defaults that build on those two.

    A term may add any of the methods in `segpipe.capabilities`, which some solvers need.
    """

    kind: ClassVar[str] = "data term"

    features: Features = ("rgb",)
    """What a pixel's sample is made of: the name of a feature or a layer, or a list of them. Each
    has its own units: `rgb` runs from 0 to 255, and `grey` is L* from 0 to 100."""

    @abstractmethod
    def fit(self, samples: Floats, weights: Floats) -> Model | None:
        """The model for (sites, channels) samples, or None if they determine none.

        The weights are not negative, and their sum is positive.
        """

    @abstractmethod
    def costs(self, model: Model, samples: Floats) -> Floats:
        """Each sample's cost in bits. It may be `inf`, but never NaN."""

    def samples(self, sites: Sites) -> Floats:
        """The samples that this term fits and evaluates."""
        return sites.features(self.features)

    def prepare(self, sites: Sites, rng: np.random.Generator) -> DataTerm:
        """The term to use on this input, after a look at all of it.

        Leave `self` as it is: return `self.model_copy()`, with what you found in typed attributes
        whose names start with an underscore.
        """
        return self

    def cost_table(self, models: Sequence[Model], samples: Floats) -> Floats:
        """The (sites, models) costs. Override it where evaluating models together is quicker."""
        table = np.empty((len(models), len(samples)))
        for row, model in zip(table, models, strict=True):
            costs = np.asarray(self.costs(model, samples))
            if costs.shape != row.shape or not (costs > -np.inf).all():
                raise SegpipeError(
                    f"data term '{self.name}': costs() must return one number for each of the "
                    f"{len(samples)} samples, none NaN or -inf, but gave shape {costs.shape} "
                    f"with least value {costs.min(initial=np.inf)}"
                )
            row[:] = costs
        return table.T

    def parameter_count(self, model: Model) -> float:
        """How many free numbers a model has, for `aic` and `bic`."""
        return len(_numbers(model))

    def centre(self, model: Model) -> Floats:
        """The point that stands for a model in costs between models."""
        return _numbers(model)

    def describe(self, model: Model) -> Any:
        """The model as `models.json` shows it. Arrays, records and dataclasses need no help."""
        return model


class AdditiveTerm(DataTerm):
    """A term whose fit and cost depend on a set of samples only through the sum of a statistic.

    Solvers then fit and evaluate whole regions without going back to their samples. Write the three
    methods below in place of `fit` and `costs`. Each works on many rows at once.
    """

    @abstractmethod
    def statistics(self, samples: Floats) -> Matrix:
        """A row for each sample, dense or sparse."""

    @abstractmethod
    def estimate(self, sums: Floats) -> Sequence[Model] | Array:
        """The model for each row of summed statistics."""

    @abstractmethod
    def coefficients(self, models: Sequence[Model] | Array) -> Floats:
        """A row for each model, whose dot product with statistics is their cost in bits."""

    def least_costs(self, sums: Floats) -> Floats:
        """What each row of summed statistics costs under its own model."""
        costs: Floats = np.einsum("ij,ij->i", sums, self.coefficients(self.estimate(sums)))
        return costs

    def fit(self, samples: Floats, weights: Floats) -> Model | None:
        return self.estimate((weights @ self.statistics(samples))[None])[0]

    def costs(self, model: Model, samples: Floats) -> Floats:
        return self.cost_table([model], samples)[:, 0]

    def cost_table(self, models: Sequence[Model], samples: Floats) -> Floats:
        table: Floats = self.statistics(samples) @ self.coefficients(models).T
        return table


def _numbers(model: Model) -> Floats:
    """Every number in a model made of arrays, tuples, mappings and plain objects."""
    if isinstance(model, dict):
        model = list(model.values())
    elif hasattr(model, "__dict__") and not isinstance(model, np.ndarray | tuple):
        model = list(vars(model).values())
    if isinstance(model, list | tuple):
        return np.concatenate([np.empty(0), *map(_numbers, model)])
    return np.asarray(model, float).ravel()
