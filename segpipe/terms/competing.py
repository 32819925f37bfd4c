"""Data terms that compete: `one_of`. A model is (the number of its kind, that kind's model)."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
from pydantic import SkipValidation

from segpipe.arrays import Floats
from segpipe.contracts.data_term import DataTerm, Model
from segpipe.errors import SegpipeError
from segpipe.sites import Sites


class OneOf(DataTerm):
    name: ClassVar[str] = "one_of"

    terms: SkipValidation[tuple[DataTerm, ...]]
    proper: tuple[int, ...]  # The kinds that are not for outliers.

    @classmethod
    def among(cls, terms: Sequence[DataTerm]) -> "OneOf":
        proper = tuple(kind for kind, term in enumerate(terms) if term.background(1) is None)
        if not proper:
            raise SegpipeError("`one_of` needs a data term beside `outliers`")
        if len({term.features for term in terms}) > 1:
            raise SegpipeError("the terms under `one_of` must have the same features")
        if len({terms[kind].coordinates() for kind in proper} - {None}) > 1:
            raise SegpipeError("the terms under `one_of` must take the same coordinates")
        return cls.model_construct(terms=tuple(terms), proper=proper, features=terms[0].features)

    def offers(self, method: str) -> bool:
        return all(self.terms[kind].offers(method) for kind in self.proper)

    def prepare(self, sites: Sites, rng: np.random.Generator) -> "OneOf":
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
            return super().fit_many(samples, weights)
        kinds = [self.proper[0]] * len(weights) if like is None else [kind for kind, _ in like]
        models: list[Model | None] = [None] * len(weights)
        for kind, rows in _by_kind(kinds).items():
            fits = self.terms[kind].fit_many(samples, weights[rows])
            for row, model in zip(rows, fits, strict=True):
                models[row] = None if model is None else (kind, model)
        return models

    def propose(self, samples: Floats, weights: Floats) -> list[Model]:
        """A model of every kind for each group."""
        return [
            (k, model) for k in self.proper for model in self.terms[k].propose(samples, weights)
        ]

    def costs(self, model: Model, samples: Floats) -> Floats:
        return self.cost_table([model], samples)[:, 0]

    def cost_table(self, models: Sequence[Model], samples: Floats) -> Floats:
        return self._each(models, len(samples), lambda term, own: term.cost_table(own, samples).T).T

    def residual_table(self, models: Sequence[Model], samples: Floats) -> Floats:
        return self._each(models, len(samples), lambda t, own: t.residual_table(own, samples).T).T

    def model_bits(self, models: Sequence[Model]) -> Floats:
        return self._each(models, 1, lambda term, own: term.model_bits(own)[:, None])[:, 0]

    def share_weight(self) -> float:
        return self.terms[self.proper[0]].share_weight()

    def loosened(self, models: Sequence[Model]) -> DataTerm | None:
        terms = list(self.terms)
        for kind, rows in _by_kind([kind for kind, _ in models]).items():
            if (term := terms[kind].loosened([models[row][1] for row in rows])) is None:
                return None
            terms[kind] = term
        return self.model_copy(update={"terms": tuple(terms)})

    def background(self, count: float) -> Model | None:
        kinds = (kind for kind in range(len(self.terms)) if kind not in self.proper)
        return next(((kind, self.terms[kind].background(count)) for kind in kinds), None)

    def is_background(self, model: Model) -> bool:
        return model[0] not in self.proper

    def kind_of(self, model: Model) -> tuple[DataTerm, Model]:
        return self.terms[model[0]], model[1]

    def coordinates(self) -> tuple[str, ...] | None:
        return next(filter(None, (term.coordinates() for term in self.terms)), None)

    def locate(self, points: Floats) -> Floats:
        return self.terms[self.proper[0]].locate(points)

    def sample_size(self) -> int:
        return max(self.terms[kind].sample_size() for kind in self.proper)

    def parameter_count(self, model: Model) -> float:
        term, own = self.kind_of(model)
        return term.parameter_count(own)

    def centre(self, model: Model) -> Floats:
        term, own = self.kind_of(model)
        return term.centre(own)

    def describe(self, model: Model) -> Any:
        return self.terms[model[0]].describe(model[1])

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
