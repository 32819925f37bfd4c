"""Several data terms as one. A model of the sum is a tuple with a model for each term."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, cast

import numpy as np
from pydantic import SkipValidation
from scipy import sparse

from segpipe.arrays import Array, Floats, Matrix
from segpipe.capabilities import Coordinates, MinimalSample, Prior, Rate
from segpipe.contracts.data_term import AdditiveTerm, DataTerm, Model
from segpipe.errors import SegpipeError
from segpipe.sites import Sites


def summed(terms: Sequence[DataTerm]) -> DataTerm:
    """The sum of the terms, which is additive if all of them are."""
    if len(terms) == 1:
        return terms[0]
    if len({Coordinates(term).coordinates() for term in terms} - {None}) > 1:
        raise SegpipeError("data terms that add up must take the same coordinates")
    additive = all(isinstance(term, AdditiveTerm) for term in terms)
    return (AdditiveSum if additive else Sum).model_construct(terms=tuple(terms))


class Sum(DataTerm):
    """Its samples are its terms' samples side by side; `prepare` notes where each one's end.

    A sample has no one distance from several models, so a sum has no residuals.
    """

    name: ClassVar[str] = "sum"

    terms: SkipValidation[tuple[DataTerm, ...]]
    ends: tuple[int, ...] = ()
    statistic_ends: tuple[int, ...] = ()

    def _split(self, samples: Floats) -> Iterator[tuple[DataTerm, Floats]]:
        return zip(self.terms, np.split(samples, self.ends[:-1], axis=1), strict=True)

    def prepare(self, sites: Sites, rng: np.random.Generator) -> Sum:
        terms = tuple(term.prepare(sites, rng) for term in self.terms)
        ends = np.cumsum([term.samples(sites).shape[1] for term in terms]).tolist()
        return self.model_copy(update={"terms": terms, "ends": ends})

    def samples(self, sites: Sites) -> Floats:
        return np.hstack([term.samples(sites) for term in self.terms])

    def fit(self, samples: Floats, weights: Floats) -> Model | None:
        model = tuple(term.fit(part, weights) for term, part in self._split(samples))
        return None if any(part is None for part in model) else model

    def costs(self, model: Model, samples: Floats) -> Floats:
        return self.cost_table([model], samples)[:, 0]

    def cost_table(self, models: Sequence[Model], samples: Floats) -> Floats:
        table = np.zeros((len(samples), len(models)))
        for index, (term, part) in enumerate(self._split(samples)):
            table += term.cost_table([model[index] for model in models], part)
        return table

    def parameter_count(self, model: Model) -> float:
        return sum(term.parameter_count(part) for term, part in zip(self.terms, model, strict=True))

    def centre(self, model: Model) -> Floats:
        return np.concatenate([t.centre(part) for t, part in zip(self.terms, model, strict=True)])

    def describe(self, model: Model) -> Any:
        return [{t.name: t.describe(part)} for t, part in zip(self.terms, model, strict=True)]

    def model_bits(self, models: Sequence[Model]) -> Floats:
        bits = (Prior(t).model_bits([m[n] for m in models]) for n, t in enumerate(self.terms))
        return sum(bits, np.zeros(len(models)))

    def share_weight(self) -> float:
        return sum(Rate(term).share_weight() for term in self.terms)

    def sample_size(self) -> int:
        return max(MinimalSample(term).sample_size() for term in self.terms)

    def coordinates(self) -> tuple[str, ...] | None:
        return next(filter(None, (Coordinates(term).coordinates() for term in self.terms)), None)


class AdditiveSum(Sum, AdditiveTerm):
    """Its statistics, too, are its terms' side by side."""

    @property
    def _additive(self) -> tuple[AdditiveTerm, ...]:
        return cast(tuple[AdditiveTerm, ...], self.terms)

    def _split_sums(self, sums: Floats) -> Iterator[tuple[AdditiveTerm, Floats]]:
        return zip(self._additive, np.split(sums, self.statistic_ends[:-1], axis=1), strict=True)

    def prepare(self, sites: Sites, rng: np.random.Generator) -> Sum:
        prepared = cast(AdditiveSum, super().prepare(sites, rng))
        widths = [term.statistics(term.samples(sites)[:1]).shape[1] for term in prepared._additive]
        return prepared.model_copy(update={"statistic_ends": np.cumsum(widths).tolist()})

    def statistics(self, samples: Floats) -> Matrix:
        parts = [cast(AdditiveTerm, term).statistics(part) for term, part in self._split(samples)]
        if any(map(sparse.issparse, parts)):
            return sparse.hstack(list(map(sparse.csr_array, parts)), format="csr")
        return np.hstack(parts)

    def estimate(self, sums: Floats) -> list[Model]:
        parts = [term.estimate(part) for term, part in self._split_sums(sums)]
        return list(zip(*parts, strict=True))

    def coefficients(self, models: Sequence[Model] | Array) -> Floats:
        parts = zip(self._additive, zip(*models, strict=True), strict=True)
        return np.hstack([term.coefficients(part) for term, part in parts])

    def least_costs(self, sums: Floats) -> Floats:
        return cast(Floats, sum(term.least_costs(part) for term, part in self._split_sums(sums)))
