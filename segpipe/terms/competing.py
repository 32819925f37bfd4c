"""Data terms that compete: `one_of`. A model is (the number of its kind, that kind's model)."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
from pydantic import SkipValidation

from segpipe.arrays import Floats
from segpipe.capabilities import (
    Background,
    Batched,
    Coordinates,
    HoughSpace,
    Kinds,
    MinimalSample,
    NoiseLimit,
    Outline,
    Prior,
    Rate,
    Residuals,
)
from segpipe.contracts.data_term import DataTerm, Model
from segpipe.errors import SegpipeError
from segpipe.sites import Sites


def _by_its_kind(capability: Callable[[DataTerm], Any], method: str) -> Any:
    """A method of one model, which the term of that model's kind answers."""

    def answer(self: OneOf, model: Model, *arguments: Any) -> Any:
        return getattr(capability(self.terms[model[0]]), method)(model[1], *arguments)

    return answer


class OneOf(DataTerm):
    name: ClassVar[str] = "one_of"

    terms: SkipValidation[tuple[DataTerm, ...]]
    proper: tuple[int, ...]  # The kinds that are not for outliers.

    centre: ClassVar[Any] = _by_its_kind(lambda term: term, "centre")
    describe: ClassVar[Any] = _by_its_kind(lambda term: term, "describe")
    parameter_count: ClassVar[Any] = _by_its_kind(lambda term: term, "parameter_count")
    residuals: ClassVar[Any] = _by_its_kind(Residuals, "residuals")
    hough_point: ClassVar[Any] = _by_its_kind(HoughSpace, "hough_point")
    outline: ClassVar[Any] = _by_its_kind(Outline, "outline")
    kind_name: ClassVar[Any] = _by_its_kind(Kinds, "kind_name")

    @classmethod
    def among(cls, terms: Sequence[DataTerm]) -> OneOf:
        proper = tuple(kind for kind, term in enumerate(terms) if not Background(term))
        if not proper:
            raise SegpipeError("`one_of` needs a data term beside `outliers`")
        if len({term.features for term in terms}) > 1:
            raise SegpipeError("the terms under `one_of` must have the same features")
        if len({Coordinates(term).coordinates() for term in terms} - {None}) > 1:
            raise SegpipeError("the terms under `one_of` must take the same coordinates")
        terms = tuple(Background(term).beside([terms[kind] for kind in proper]) for term in terms)
        return cls.model_construct(terms=terms, proper=proper, features=terms[0].features)

    def offers(self, method: str) -> bool:
        if method in ("residuals", "hough_point"):  # These have no default.
            return all(self.terms[kind].offers(method) for kind in self.proper)
        return super().offers(method)

    def prepare(self, sites: Sites, rng: np.random.Generator) -> OneOf:
        terms = tuple(term.prepare(sites, rng) for term in self.terms)
        return self.model_copy(update={"terms": terms})

    def fit(self, samples: Floats, weights: Floats) -> Model | None:
        """Of the kind that suits the samples best."""
        models = self.propose(samples, weights[None])
        return models[(weights @ self.cost_table(models, samples)).argmin()] if models else None

    def fit_many(
        self, samples: Floats, weights: Floats, like: Sequence[Model] | None = None
    ) -> list[Model | None]:
        if like is None and len(self.proper) > 1:
            return Batched.fit_many(Batched(self), samples, weights)
        kinds = [self.proper[0]] * len(weights) if like is None else [kind for kind, _ in like]
        models: list[Model | None] = [None] * len(weights)
        for kind, rows in _by_kind(kinds).items():
            fits = Batched(self.terms[kind]).fit_many(samples, weights[rows])
            for row, model in zip(rows, fits, strict=True):
                models[row] = None if model is None else (kind, model)
        return models

    def propose(self, samples: Floats, weights: Floats) -> list[Model]:
        """A model of every kind for each group."""
        fits = {kind: Batched(self.terms[kind]).fit_many(samples, weights) for kind in self.proper}
        return [(kind, model) for kind in fits for model in fits[kind] if model is not None]

    def costs(self, model: Model, samples: Floats) -> Floats:
        return self.cost_table([model], samples)[:, 0]

    def cost_table(self, models: Sequence[Model], samples: Floats) -> Floats:
        return self._each(models, len(samples), lambda term, own: term.cost_table(own, samples).T).T

    def residual_table(self, models: Sequence[Model], samples: Floats) -> Floats:
        def rows_of(term: DataTerm, own: list[Model]) -> Floats:
            return Residuals(term).residual_table(own, samples).T

        return self._each(models, len(samples), rows_of).T

    def model_bits(self, models: Sequence[Model]) -> Floats:
        return self._each(models, 1, lambda term, own: Prior(term).model_bits(own)[:, None])[:, 0]

    def share_weight(self) -> float:
        return Rate(self.terms[self.proper[0]]).share_weight()

    def loosened(self, models: Sequence[Model]) -> DataTerm | None:
        terms = list(self.terms)
        for kind, rows in _by_kind([kind for kind, _ in models]).items():
            if (term := NoiseLimit(terms[kind]).loosened([models[row][1] for row in rows])) is None:
                return None
            terms[kind] = term
        return self.model_copy(update={"terms": tuple(terms)})

    def background(self, count: float) -> Model | None:
        kinds = (kind for kind in range(len(self.terms)) if kind not in self.proper)
        return next(((k, Background(self.terms[k]).background(count)) for k in kinds), None)

    def is_background(self, model: Model) -> bool:
        return model[0] not in self.proper

    def coordinates(self) -> tuple[str, ...] | None:
        return next(filter(None, (Coordinates(term).coordinates() for term in self.terms)), None)

    def locate(self, points: Floats) -> Floats:
        return Coordinates(self.terms[self.proper[0]]).locate(points)

    def sample_size(self) -> int:
        return max(MinimalSample(self.terms[kind]).sample_size() for kind in self.proper)

    def _each(
        self,
        models: Sequence[Model],
        width: int,
        rows_of: Callable[[DataTerm, list[Model]], Floats],
    ) -> Floats:
        """A row for each model, from one call for each kind."""
        kinds = _by_kind([kind for kind, _ in models])
        if len(kinds) == 1:
            return rows_of(self.terms[models[0][0]], [model for _, model in models])
        table = np.empty((len(models), width))
        for kind, rows in kinds.items():
            table[rows] = rows_of(self.terms[kind], [models[row][1] for row in rows])
        return table


def _by_kind(kinds: list[int]) -> dict[int, list[int]]:
    return {kind: [row for row, own in enumerate(kinds) if own == kind] for kind in set(kinds)}
