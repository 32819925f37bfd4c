"""Finding classes and a field together in a sample, by the length of its description.

Each number of classes is tried from several fields: none, one that follows the values, one that
follows their slopes, and the best with one class fewer. Light that has taken up a real step, or
classes that have taken up the light, then lose to a rival that describes the sample in fewer bits.
"""

from collections.abc import Iterator, Sequence
from operator import attrgetter

import numpy as np

from segpipe.arrays import Floats
from segpipe_plugins.data_terms.shading.description import Candidate, Description
from segpipe_plugins.data_terms.shading.distances import (
    nearest,
    squared_distances,
)
from segpipe_plugins.data_terms.shading.light import Basis, Shading
from segpipe_plugins.data_terms.shading.plateaus import Plateaus

DEGREES = 0, 1, 2, 3, 4, 6, 8, 10, 12
FIRST_DEGREE = 3  # Of the fields that a search starts from.
PATIENCE = 2  # A search ends after so many more classes, or degrees, that do not pay.
TURNS, SETTLED = 15, 0.003  # A fit ends once fewer than this share of the labels change.
OUTLYING = 9.0  # At this multiple of its class's median squared error, a pixel counts half.
RARE = 0.002  # A rare class is sought from the pixel with this share of larger errors.
SEEDINGS, SEEDED = 4, 2000  # Runs of k-means, and about how many values they see.


class Search:
    """Over plateaus at `places` from -1 to 1. It works in their components; see `in_bands`."""

    def __init__(
        self,
        plateaus: Plateaus,
        places: Floats,
        shape: Sequence[int],
        with_light: bool,
        rng: np.random.Generator,
    ) -> None:
        self._project, self._lift = plateaus.components()
        self._centre = plateaus.values.mean(axis=0)
        self.values = (plateaus.values - self._centre) @ self._project
        self._seed = int(rng.integers(1 << 32))
        self.basis = Basis.at(places, shape, None if with_light else 0)
        self._description = Description(plateaus, self.basis, places, shape, rng)
        self._found = [self._best_degree(self._polished(self._even_start(), 0))]
        self._starts = [self._even_start()]
        if terms := self.basis.terms(FIRST_DEGREE):
            ones = np.ones(len(places))
            following = self._starts[0].refitted(
                self.values, ones[:, None], ones, self.basis, terms, True
            )
            self._starts += [following, self._from_slopes(terms)]

    def with_classes(self, count: int) -> Shading:
        """The best that is found with exactly so many."""
        while len(self._found) < count:
            self._found.append(
                self._best_degree(min(self._with_one_more(), key=attrgetter("bits")))
            )
        return self._found[count - 1].shading

    def best(self, most: int, label_bits: float) -> Shading:
        """With up to `most` classes, each of which costs every pixel so many bits."""

        def total(candidate: Candidate) -> float:
            # Two classes need no valley: thin strokes of ink make a tail, and no second peak.
            count = len(candidate.shading.means)
            return candidate.bits + candidate.crowding * (count > 2) + label_bits * count

        best = self._found[0]
        for count in range(2, most + 1):
            is_near = count <= len(best.shading.means) + PATIENCE
            if is_near or total(self._scored(self._split(best.shading, count))) < total(best):
                self.with_classes(count)
                best = min(best, self._found[count - 1], key=total)
        return best.shading

    def own_classes(self, count: int | None, most: int, label_bits: float) -> Shading:
        """So many classes, or as many as pay; in the image's units."""
        return self.in_bands(self.with_classes(count) if count else self.best(most, label_bits))

    def in_bands(self, shading: Shading) -> Shading:
        """In the image's units, and from dark to bright."""
        means = shading.means @ self._lift + self._centre
        order = means.mean(axis=1).argsort(kind="stable")
        return Shading(means[order], shading.responses[order] @ self._lift, shading.coefficients)

    def light_in_bands(self, shading: Shading) -> Floats:
        """What the light adds to each of the plateaus' values."""
        return (self.values - self._evened(shading)) @ self._lift

    def _evened(self, shading: Shading) -> Floats:
        """The values as they would be under even light."""
        labels = self._errors(shading)[0].argmin(axis=0)
        return self.values - shading.field(self.basis)[:, None] * shading.responses[labels]

    def _even_start(self) -> Shading:
        return Shading.even(self.values.mean(axis=0, keepdims=True))

    def _from_slopes(self, terms: int) -> Shading:
        """A field from the differences between near pixels, among which steps are outliers."""
        values, partners = self.values, self._description.partners
        columns = self.basis.columns[:, :terms]
        rises, runs = values - values[partners], columns - columns[partners]
        errors = rises
        for _ in range(TURNS // 2):
            squares = np.square(errors).sum(axis=1)
            trust = 1 / (1 + squares / (np.median(squares) + 1)) ** 2
            fitted = np.linalg.lstsq((runs.T * trust) @ runs, (runs.T * trust) @ rises)[0]
            errors = rises - runs @ fitted
        direction = np.linalg.svd(fitted, full_matrices=False)[2][:1]
        return Shading(self._even_start().means, direction, np.append(0, fitted @ direction[0]))

    def _with_one_more(self) -> Iterator[Candidate]:
        count, last = len(self._found) + 1, self._found[-1].shading
        for start in (*self._starts, last):
            yield self._polished(self._split(start, count), start.terms)
        # A rare class is far from the others, but adds too little to the errors for k-means.
        values = self._evened(last)
        far = np.argsort(squared_distances(values, last.means).min(axis=0))[
            -1 - int(RARE * len(values))
        ]
        yield self._polished(_with_means(last, np.vstack([last.means, values[far]])), last.terms)

    def _split(self, shading: Shading, count: int) -> Shading:
        """So many classes under the same field. They do not depend on what was searched before."""
        rng = np.random.default_rng([self._seed, count])
        return _with_means(shading, _k_means(self._evened(shading), count, rng))

    def _best_degree(self, first: Candidate) -> Candidate:
        """Goes up from its degree while that pays, and then down from the best."""
        best, sizes = first, sorted({self.basis.terms(degree) for degree in DEGREES})
        place = sizes.index(first.shading.terms)
        for others in sizes[place + 1 :], sizes[:place][::-1]:
            last, misses = best, 0
            for terms in others:
                last = self._polished(last.shading, terms)
                best, misses = (last, 0) if last.bits < best.bits else (best, misses + 1)
                if misses >= PATIENCE and terms > self.basis.terms(FIRST_DEGREE):
                    break
        return best

    def _errors(self, shading: Shading) -> tuple[Floats, Floats]:
        """The (classes, sample) squared errors, and the errors by component."""
        lit = shading.responses[..., None] * shading.field(self.basis) + shading.means[..., None]
        errors = self.values.T - lit
        return np.einsum("kbs,kbs->ks", errors, errors), errors

    def _polished(self, shading: Shading, terms: int) -> Candidate:
        """Labels and a robust fit, in turns."""
        classes, labels = np.arange(len(shading.means)), np.full(len(self.values), -1)
        for turn in range(TURNS):
            squares = self._errors(shading)[0]
            before, labels, least = labels, squares.argmin(axis=0), squares.min(axis=0)
            if turn > 2 and (labels != before).mean() < SETTLED:
                break
            shares = labels == classes[:, None]
            typical = np.array([np.median(least[own]) + 1 if own.any() else 1 for own in shares])
            trust = 1 / (typical[labels] + least / OUTLYING)
            shading = shading.refitted(self.values, shares.T * 1.0, trust, self.basis, terms, True)
        return self._scored(shading)

    def _scored(self, shading: Shading) -> Candidate:
        return self._description.of(shading, *self._errors(shading))


def _with_means(shading: Shading, means: Floats) -> Shading:
    """Other classes, each of which responds to the light as the nearest of these does."""
    responses = shading.responses[nearest(means, shading.means)]
    return Shading(means, responses, shading.coefficients)


def _k_means(values: Floats, count: int, rng: np.random.Generator) -> Floats:
    """The best of a few runs of k-means++ on a part of the values."""
    values, runs = values[:: 1 + len(values) // SEEDED], []
    for _ in range(SEEDINGS):
        means = values[rng.integers(len(values), size=1)]
        while len(means) < count:
            odds = squared_distances(values, means).min(axis=0) + 1e-9
            means = np.vstack([means, values[rng.choice(len(values), p=odds / odds.sum())]])
        for _ in range(TURNS // 2):
            shares = nearest(values, means) == np.arange(count)[:, None]
            sizes = shares.sum(axis=1, keepdims=True)
            means = np.where(sizes, shares @ values / sizes.clip(1), means)
        runs.append((squared_distances(values, means).min(axis=0).sum(), means))
    return min(runs, key=lambda run: run[0])[1]
