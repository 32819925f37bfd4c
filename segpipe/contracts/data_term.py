"""Data terms: D_p(model), the bits that a site's sample costs under a model."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from segpipe.arrays import Array, Floats, Matrix
from segpipe.contracts.plugin import Plugin
from segpipe.errors import SegpipeError
from segpipe.imaging.features import Feature, Features
from segpipe.sites import Sites

Model = Any


class DataTerm(Plugin):
    """Write `fit` and `costs`; every other method has a default that builds on those two."""

    kind: ClassVar[str] = "data term"

    features: Features = (Feature.RGB,)
    """An image's samples: rgb, lab, grey, chroma, texture or position, or a list of them."""

    @abstractmethod
    def fit(self, samples: Floats, weights: Floats) -> Model | None:
        """The model for (sites, channels) samples, or None if they determine none.

        The weights are not negative, and their sum is positive.
        """

    @abstractmethod
    def costs(self, model: Model, samples: Floats) -> Floats:
        """Each sample's cost in bits. It may be `inf`, but never NaN."""

    def samples(self, sites: Sites) -> Floats:
        """The samples that this term fits and prices."""
        return sites.features(self.features)

    def prepare(self, sites: Sites, rng: np.random.Generator) -> "DataTerm":
        """A look at the whole input first. Returns the term to use on it, and leaves `self` be."""
        return self

    def knowing(self, **found: Any) -> Self:
        """For `prepare` to return: a copy with what it found in its `state`."""
        term = self.model_copy()
        vars(term)["_state"] = found
        return term

    @property
    def state(self) -> dict[str, Any]:
        state: dict[str, Any] = vars(self).get("_state", {})
        return state

    def cost_table(self, models: Sequence[Model], samples: Floats) -> Floats:
        """The (sites, models) costs. Override it where pricing models together is quicker."""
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

    def fit_many(
        self, samples: Floats, weights: Floats, like: Sequence[Model] | None = None
    ) -> list[Model | None]:
        """A model for each row of weights. Override it where fitting together is quicker.

        `like` has the models that are being refitted, if there are any.
        """
        return [self.fit(samples[row > 0], row[row > 0]) if row.any() else None for row in weights]

    def propose(self, samples: Floats, weights: Floats) -> list[Model]:
        """Any number of candidates, from (groups, sites) weights."""
        return [model for model in self.fit_many(samples, weights) if model is not None]

    def model_bits(self, models: Sequence[Model]) -> Floats:
        """What each model costs in itself, such as -log2 of its prior. It is a label cost."""
        return np.zeros(len(models))

    def share_weight(self) -> float:
        """How far its costs include -log2 of a model's share of the sites, which EM would add."""
        return 0.0

    # What a term on points may add. Solvers name what they need of these.

    def coordinates(self) -> tuple[str, ...] | None:
        """The columns that it takes from a table. `{}` in them stands for each frame's number."""
        return None

    def locate(self, points: Floats) -> Floats:
        """Positions for the points, in which near ones are likely to share a model."""
        return points

    def sample_size(self) -> int:
        """The fewest samples that determine a model."""
        return 4

    def residuals(self, model: Model, samples: Floats) -> Floats:
        """Each sample's distance from the model, in the samples' units."""
        raise NotImplementedError

    def residual_table(self, models: Sequence[Model], samples: Floats) -> Floats:
        return np.column_stack([self.residuals(model, samples) for model in models])

    def hough_point(self, model: Model) -> Floats:
        """The model as a point, at about unit distance from the most unlike model."""
        raise NotImplementedError

    def outline(self, model: Model) -> Floats:
        """The (x, y) corners of a line that draws the model."""
        raise NotImplementedError

    def loosened(self, models: Sequence[Model]) -> "DataTerm | None":
        """A term to start again with, if these models show that it allowed too little noise."""
        return None

    # For `one_of` and the outliers under it.

    def background(self, count: float) -> Model | None:
        """The model of so many outliers, if the term has one."""
        return None

    def is_background(self, model: Model) -> bool:
        return False

    def kind_of(self, model: Model) -> tuple["DataTerm", Model]:
        """The term that a model belongs to, and its form there."""
        return self, model


class AdditiveTerm(DataTerm):
    """A term whose fit and cost depend on a set of samples only through the sum of a statistic.

    Solvers then fit and price whole regions without going back to their samples. Write the three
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
