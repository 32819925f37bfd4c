"""What a data term may offer beyond `fit` and `costs`.

A term has a capability if it has that class's first method; it does not inherit from the class. A
solver asks by name, as in `Residuals(term).residuals(model, samples)`, and gets the default that is
written here for each method that the term lacks. `bool(Residuals(term))` says whether it has it.
"""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from segpipe.arrays import Floats
from segpipe.contracts.data_term import DataTerm, Model
from segpipe.errors import SegpipeError

__all__ = [
    "Background",
    "Batched",
    "Capability",
    "Coordinates",
    "HoughSpace",
    "Kinds",
    "MinimalSample",
    "NoiseLimit",
    "Outline",
    "Prior",
    "Rate",
    "Residuals",
]


class Capability:
    """A view of a term through a few methods. Subclass it for a capability of your own."""

    _methods: ClassVar[list[str]]

    def __init_subclass__(cls) -> None:
        cls._methods = [name for name in vars(cls) if not name.startswith("_")]

    def __init__(self, term: DataTerm) -> None:
        self.term = term
        vars(self).update(
            {name: getattr(term, name) for name in self._methods if term.offers(name)}
        )

    def __bool__(self) -> bool:
        return self._methods[0] in vars(self)

    def lacking(self) -> SegpipeError:
        """The error for a method that has no default."""
        return SegpipeError(f"data term '{self.term.name}' has no {self._methods[0]}()")


class Batched(Capability):
    """Fitting many models in one call, where that is quicker."""

    def fit_many(
        self, samples: Floats, weights: Floats, like: Sequence[Model] | None = None
    ) -> list[Model | None]:
        """A model for each row of weights. `like` has those that are being refitted, if any are."""
        fit = self.term.fit
        return [fit(samples[row > 0], row[row > 0]) if row.any() else None for row in weights]


class Prior(Capability):
    """A cost for each model in itself, which the energy counts as a label cost."""

    def model_bits(self, models: Sequence[Model]) -> Floats:
        """Each model's cost in bits, such as -log2 of its prior probability."""
        return np.zeros(len(models))


class Rate(Capability):
    """Costs that depend on how many sites a model has."""

    def share_weight(self) -> float:
        """How far the costs include -log2 of a model's share of the sites, from 0 to 1."""
        return 0.0


class Coordinates(Capability):
    """Fitting points and not pixels."""

    def coordinates(self) -> tuple[str, ...] | None:
        """The columns that it takes from a table. `{}` in them stands for each frame's number."""
        return None

    def locate(self, points: Floats) -> Floats:
        """Positions for the points, in which near ones are likely to share a model."""
        return points


class MinimalSample(Capability):
    """Proposals from random samples."""

    def sample_size(self) -> int:
        """The fewest samples that determine a model."""
        return 4


class Residuals(Capability):
    """Distances from a model, which RANSAC and the other solvers with a threshold need."""

    def residuals(self, model: Model, samples: Floats) -> Floats:
        """Each sample's distance from the model, in the samples' units."""
        raise self.lacking()

    def residual_table(self, models: Sequence[Model], samples: Floats) -> Floats:
        """The (samples, models) distances."""
        return np.column_stack([self.residuals(model, samples) for model in models])


class HoughSpace(Capability):
    """Voting for models, which the `hough` solver needs."""

    def hough_point(self, model: Model) -> Floats:
        """The model as a point, at about unit distance from the most unlike model."""
        raise self.lacking()


class Outline(Capability):
    """Drawing a model over its points."""

    def outline(self, model: Model) -> Floats:
        """The (x, y) corners of a line that draws the model."""
        return np.empty((0, 2))


class NoiseLimit(Capability):
    """An upper limit on the models' noise, which the `fit` task may raise."""

    def loosened(self, models: Sequence[Model]) -> DataTerm | None:
        """A term to start again with, if these models show that it allowed too little noise."""
        return None


class Background(Capability):
    """A model for the sites that belong to no other, which get label 0 and no label cost."""

    def background(self, count: float) -> Model | None:
        """The model of so many outliers."""
        return None

    def is_background(self, model: Model) -> bool:
        """Whether this is that model."""
        return False

    def beside(self, rivals: Sequence[DataTerm]) -> DataTerm:
        """The term to use under `one_of` with these others, so that their costs compare."""
        return self.term


class Kinds(Capability):
    """Models of several kinds, as under `one_of`."""

    def kind_name(self, model: Model) -> str:
        """The name of the term that the model belongs to."""
        return self.term.name
