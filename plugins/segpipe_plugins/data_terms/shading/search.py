"""Finding classes and a field together in a sample, by the length of its description.

Each number of classes is tried from several fields: none, one that follows the values, one that
follows their slopes, and the best with one class fewer. Light that has taken up a real step, or
classes that have taken up the light, then lose to a rival that describes the sample in fewer bits.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from segpipe.arrays import Floats, Ints
from segpipe_plugins.data_terms.shading.light import Basis, Shading
from segpipe_plugins.data_terms.shading.plateaus import STRAY, Plateaus

DEGREES = 0, 1, 2, 3, 4, 6, 8, 10, 12
FIRST_DEGREE = 3
TERM_BITS = 0.004  # For each pixel: what a coefficient of the field must save.
PATIENCE = 2  # A search ends after so many more classes, or degrees, that do not pay.
TURNS, SETTLED = 15, 0.003  # A fit ends once fewer than this share of the labels change.
OUTLYING = 9.0  # At this multiple of its class's median squared error, a pixel counts half.
VALLEY_BITS = 3.0  # For each pixel of the smaller class, if there is no valley at all.
WINDOW = 1 / 8  # Of the way between two means: the reach of the counts at peaks and in valleys.
BLEND_SLOPE = 0.25  # A blend is at least this share of its error away from some neighbour.
RARE = 0.002  # A rare class is sought from the pixel with this share of larger errors.
FLAT_BLEND = 2.0  # Any other pays so many more nats.
SEEDINGS = 4
LAG = 6  # In pixels: about how far each is from its partner, beyond the reach of smoothed noise.
# What a field costs each pixel for each unit of correlation between partners' errors, and at most.
TEXTURE_BITS, MOST_TEXTURE_BITS = 5.0, 0.8
MOST_CELLS, LEAST_CELL = {2: 6, 3: 4}, 24  # Along an axis: cells, and pixels in each.


class Candidate(NamedTuple):
    bits: float  # For each pixel, without the label costs.
    crowding: float  # More bits, for classes with no valley between them.
    shading: Shading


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
        self._centre, independent = plateaus.values.mean(axis=0), plateaus.independent
        self.values = (plateaus.values - self._centre) @ self._project
        self._seed = int(rng.integers(1 << 32))
        self._partners = _partners(places * shape / 2, rng)
        self._roughness = plateaus.roughness
        self.basis = Basis.at(places, shape, None if with_light else 0)
        self._parameter_bits = math.log2(independent) / (2 * independent)
        sides = (np.array(shape) // LEAST_CELL).clip(1, MOST_CELLS[len(shape)])
        self._cells = np.ravel_multi_index(((places + 1) / 2 * sides).astype(int).T, sides)
        self._found = [self._best_degree(self._polished(self._even_start(), 0))]
        self._starts = [self._even_start()]
        if terms := self.basis.terms(FIRST_DEGREE):
            following = self._starts[0].refitted(*self._as_one_class(), self.basis, terms, True)
            self._starts += [following, self._from_slopes(terms)]

    def with_classes(self, count: int) -> Shading:
        """The best that is found with exactly so many."""
        while len(self._found) < count:
            self._found.append(self._best_degree(min(self._with_one_more(), key=_bits)))
        return self._found[count - 1].shading

    def best(self, most: int, label_bits: float) -> Shading:
        """With up to `most` classes, each of which costs every pixel so many bits."""

        def total(candidate: Candidate) -> float:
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

    def _as_one_class(self) -> tuple[Floats, Floats, Floats]:
        return self.values, np.ones((len(self.values), 1)), np.ones(len(self.values))

    def _from_slopes(self, terms: int) -> Shading:
        """A field from the differences between near pixels, among which steps are outliers."""
        values, shares, trust = self._as_one_class()
        columns = self.basis.columns[:, :terms]
        rises, runs = values - values[self._partners], columns - columns[self._partners]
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
        far = np.argsort(_distances(values, last.means).min(axis=0))[-1 - int(RARE * len(values))]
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
        """What a pixel takes to describe: its label, whether it is a blend, and its value.

        Labels are coded by their shares in coarse cells, so that a large region is as cheap to
        describe by a label as by the field.
        """
        squares, errors = self._errors(shading)
        count, sample = len(squares), np.arange(len(self.values))
        labels = squares.argmin(axis=0)
        own = errors[labels, :, sample]
        own[np.argsort(-squares[labels, sample])[: math.ceil(STRAY * len(sample))]] = 0
        squares[labels, sample] = np.inf
        rivals = squares.argmin(axis=0)
        to_rival = errors[labels, :, sample] - errors[rivals, :, sample]
        groups = (labels == label for label in np.unique(labels))
        surprise = FLAT_BLEND * (self._roughness < BLEND_SLOPE * np.linalg.norm(own, axis=1))
        nats = sum(_class_nats(own[each], to_rival[each], surprise[each]) for each in groups)
        nats += _entropy(np.bincount(self._cells * count + labels)) - _entropy(
            np.bincount(self._cells)
        )
        bits = nats / math.log(2) / len(sample) + TERM_BITS * shading.terms
        bits += self._parameter_bits * (shading.terms + 2 * shading.means.size)
        if shading.terms:
            bits += min(TEXTURE_BITS * self._correlation(labels, own), MOST_TEXTURE_BITS)
        return Candidate(bits, _crowding(labels, rivals, own, to_rival) / len(sample), shading)

    def _correlation(self, labels: Ints, errors: Floats) -> float:
        """Of the errors' signs between partners of one class, from 0 to 1.

        Classes that vary from place to place in themselves, as tissues do, also vary across the
        whole image. Light is then believed only where it explains far more than that.
        """
        alike = labels == labels[self._partners]
        own, other = errors[alike], errors[self._partners[alike]]
        scales = np.square(own).sum(axis=1) + np.square(other).sum(axis=1) + 2 * own.shape[1]
        return max(0.0, float((2 * (own * other).sum(axis=1) / scales).sum() / max(len(own), 1)))


def _bits(candidate: Candidate) -> float:
    return candidate.bits


def _partners(pixels: Floats, rng: np.random.Generator) -> Ints:
    """For each of these places, another that is about `LAG` away."""
    ways = rng.normal(size=pixels.shape)
    ways *= LAG / np.linalg.norm(ways, axis=1, keepdims=True)
    first, second = KDTree(pixels).query(pixels + ways, 2)[1].T.clip(max=len(pixels) - 1)
    return np.where(first == np.arange(len(pixels)), second, first)


def _with_means(shading: Shading, means: Floats) -> Shading:
    """Other classes, each of which responds to the light as the nearest of these does."""
    responses = shading.responses[_distances(means, shading.means).argmin(axis=0)]
    return Shading(means, responses, shading.coefficients)


def _entropy(counts: Ints) -> float:
    """In nats, of all the counted things together."""
    counts = counts[counts > 0]
    return float(counts @ np.log(counts.sum() / counts))


def _class_nats(errors: Floats, to_rival: Floats, surprise: Floats) -> float:
    """Each pixel is normal about the class's mean, or lies evenly on the way to its next class."""
    is_blend, least = np.zeros(len(errors), bool), np.inf
    for turn in range(4):
        pure = errors[~is_blend]
        variances, axes = np.linalg.eigh(pure.T @ pure / max(len(pure), 1))
        whiten = axes / np.sqrt(np.maximum(variances, 1))
        own, way = errors @ whiten, to_rival @ whiten
        lengths = np.linalg.norm(way, axis=1).clip(1e-9)
        along = np.einsum("sb,sb->s", own, way) / lengths
        saving = along**2 / 2 - np.log(1 + lengths / 2 / math.sqrt(2 * math.pi)) - surprise
        nats = np.square(own).sum() / 2 + len(errors) * np.log(np.maximum(variances, 1)).sum() / 2
        nats += _entropy(np.bincount(is_blend)) - saving[is_blend].sum()
        least, share = min(least, nats), max(is_blend.mean(), 1e-3) if turn else 0.25
        is_blend = (along > 0) & (saving > math.log(max(1 - share, 1e-3) / share))
    return least


def _crowding(labels: Ints, rivals: Ints, errors: Floats, to_rival: Floats) -> float:
    """The bits that classes pay if the values do not thin out between them.

    Several normal classes describe a skewed one better than one does, though nothing parts them.
    """
    sizes, bits = np.bincount(labels), 0.0
    lengths = np.square(to_rival).sum(axis=1)
    along = np.einsum("sb,sb->s", errors, to_rival) / lengths.clip(1e-9)
    for first, second in itertools.combinations(np.flatnonzero(sizes), 2):
        between = (labels == first) & (rivals == second) | (labels == second) & (rivals == first)
        if valley := np.count_nonzero(between & (along > 0.5 - WINDOW)):
            way = np.where(labels[between, None] == first, 1, -1) * to_rival[between]
            way = way.mean(axis=0)
            at_mean = abs(errors @ way) < WINDOW * (way @ way)
            peak = np.bincount(labels[at_mean], minlength=len(sizes))[[first, second]].min()
            bits += VALLEY_BITS * sizes[[first, second]].min() * min(valley / max(peak, 1), 1) ** 2
    return bits


def _distances(values: Floats, means: Floats) -> Floats:
    """(means, values), squared."""
    return np.asarray(np.square(values.T - means[..., None]).sum(axis=1))


def _k_means(values: Floats, count: int, rng: np.random.Generator) -> Floats:
    """The best of a few runs of k-means++ on a part of the values."""
    values, runs = values[:: 1 + len(values) // 2000], []
    for _ in range(SEEDINGS):
        means = values[rng.integers(len(values), size=1)]
        while len(means) < count:
            odds = _distances(values, means).min(axis=0) + 1e-9
            means = np.vstack([means, values[rng.choice(len(values), p=odds / odds.sum())]])
        for _ in range(TURNS // 2):
            shares = _distances(values, means).argmin(axis=0) == np.arange(count)[:, None]
            sizes = shares.sum(axis=1, keepdims=True)
            means = np.where(sizes, shares @ values / sizes.clip(1), means)
        runs.append((_distances(values, means).min(axis=0).sum(), means))
    return min(runs, key=lambda run: run[0])[1]
