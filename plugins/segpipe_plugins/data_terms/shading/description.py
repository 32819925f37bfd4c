"""How many bits a sample of plateaus takes to describe under some classes and a field."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segpipe.arrays import Floats, Ints
from segpipe_plugins.data_terms.shading.light import Basis, Shading
from segpipe_plugins.data_terms.shading.plateaus import STRAY, Plateaus

TERM_BITS = 0.004  # For each pixel: what a coefficient of the field must save.
MOST_CELLS, LEAST_CELL = {2: 6, 3: 4}, 24  # Along an axis: cells, and pixels in each.
BLEND_SLOPE = 0.25  # A blend is at least this share of its error away from some neighbour,
FLAT_BLEND = 2.0  # or else it pays so many more nats.
BLEND_TURNS, FIRST_BLENDS = 4, 0.25  # Of telling blends from pure pixels; and their first share.
VALLEY_BITS = 3.0  # For each pixel of the smaller class, if there is no valley at all.
WINDOW = 1 / 8  # Of the way between two means: the reach of the counts at peaks and in valleys.
LAG = 6  # In pixels: about how far each is from its partner, beyond the reach of smoothed noise.
# What each pixel pays for a unit of texture under a field of this degree or more, and at most. They
# part the fields that a brain's tissues suggest by themselves from those of lit volumes and pages.
TEXTURE_BITS, MOST_TEXTURE_BITS, TEXTURE_DEGREE = 5.0, 0.8, 3


class Candidate(NamedTuple):
    bits: float  # For each pixel, without the label costs.
    crowding: float  # More bits, for classes with no valley between them.
    shading: Shading


class Description:
    """For plateaus at `places` from -1 to 1 in an image of this shape."""

    def __init__(
        self,
        plateaus: Plateaus,
        basis: Basis,
        places: Floats,
        shape: Sequence[int],
        rng: np.random.Generator,
    ) -> None:
        self.partners = _partners(places * shape / 2, rng)
        self._basis, self._roughness = basis, plateaus.roughness
        self._parameter_bits = math.log2(plateaus.independent) / (2 * plateaus.independent)
        sides = (np.array(shape) // LEAST_CELL).clip(1, MOST_CELLS[len(shape)])
        self._cells = np.ravel_multi_index(((places + 1) / 2 * sides).astype(int).T, sides)

    def of(self, shading: Shading, squares: Floats, errors: Floats) -> Candidate:
        """A pixel's label, whether it is a blend, and its value, from its errors under each class.

        Labels are coded by their shares in coarse cells, so that a large region is as cheap to
        describe by a label as by the field.
        """
        count, sample = len(squares), np.arange(squares.shape[1])
        labels = squares.argmin(axis=0)
        rivals = np.where(labels == np.arange(count)[:, None], np.inf, squares).argmin(axis=0)
        own = errors[labels, :, sample]
        to_rival = own - errors[rivals, :, sample]
        own[np.argsort(-squares[labels, sample])[: math.ceil(STRAY * len(sample))]] = 0
        surprise = FLAT_BLEND * (self._roughness < BLEND_SLOPE * np.linalg.norm(own, axis=1))
        groups = [labels == label for label in np.unique(labels)]
        nats = sum(_class_nats(own[each], to_rival[each], surprise[each]) for each in groups)
        nats += _entropy(np.bincount(self._cells * count + labels))
        nats -= _entropy(np.bincount(self._cells))
        bits = nats / math.log(2) / len(sample) + TERM_BITS * shading.terms
        bits += self._parameter_bits * (shading.terms + 2 * shading.means.size)
        bits += self._texture_bits(shading, labels, own)
        return Candidate(bits, _crowding(labels, rivals, own, to_rival) / len(sample), shading)

    def _texture_bits(self, shading: Shading, labels: Ints, errors: Floats) -> float:
        """What a field, or a lone class, pays for leaving errors that are not noise.

        Classes that vary from place to place in themselves, as tissues do, also vary across the
        whole image. The signs are errors that partners share, and classes that do not follow the
        field together. Light is then believed only where it explains far more. Two classes are
        exempt, as they lie so far apart that such a field changes few labels.
        """
        alike = labels == labels[self.partners]
        own, other = errors[alike], errors[self.partners[alike]]
        scales = np.square(own).sum(axis=1) + np.square(other).sum(axis=1) + 2 * own.shape[1]
        texture = max(0, (2 * (own * other).sum(axis=1) / scales).sum() / max(len(own), 1))
        if len(shading.means) == 1:
            return float(min(TEXTURE_BITS * texture, MOST_TEXTURE_BITS))
        response = np.linalg.norm(shading.responses, axis=1).max()
        if len(shading.means) == 2 or not response:
            return 0.0
        field = shading.field(self._basis)
        for members in (labels == label for label in np.unique(labels)):
            centred = field[members] - field[members].mean()
            slope = np.linalg.norm(centred @ errors[members]) / (centred @ centred or 1)
            texture += members.mean() * slope / response / 2
        detail = min(shading.terms / self._basis.terms(TEXTURE_DEGREE), 1) ** 0.5
        return float(detail * min(TEXTURE_BITS * texture, MOST_TEXTURE_BITS))


def _partners(pixels: Floats, rng: np.random.Generator) -> Ints:
    """For each of these places, another that is about `LAG` away."""
    from scipy.spatial import KDTree

    ways = rng.normal(size=pixels.shape)
    ways *= LAG / np.linalg.norm(ways, axis=1, keepdims=True)
    first, second = KDTree(pixels).query(pixels + ways, 2)[1].T.clip(max=len(pixels) - 1)
    return np.asarray(np.where(first == np.arange(len(pixels)), second, first))


def _entropy(counts: Ints) -> float:
    """In nats, of all the counted things together."""
    counts = counts[counts > 0]
    return float(counts @ np.log(counts.sum() / counts))


def _class_nats(errors: Floats, to_rival: Floats, surprise: Floats) -> float:
    """Each pixel is normal about the class's mean, or lies evenly on the way to its next class."""
    is_blend, least = np.zeros(len(errors), bool), np.inf
    for turn in range(BLEND_TURNS):
        pure = errors[~is_blend]
        variances, axes = np.linalg.eigh(pure.T @ pure / max(len(pure), 1))
        whiten = axes / np.sqrt(np.maximum(variances, 1))
        own, way = errors @ whiten, to_rival @ whiten
        lengths = np.linalg.norm(way, axis=1).clip(1e-9)
        along = np.einsum("sb,sb->s", own, way) / lengths
        saving = along**2 / 2 - np.log(1 + lengths / 2 / math.sqrt(2 * math.pi)) - surprise
        nats = np.square(own).sum() / 2 + len(errors) * np.log(np.maximum(variances, 1)).sum() / 2
        nats += _entropy(np.bincount(is_blend)) - saving[is_blend].sum()
        least, share = min(least, nats), max(is_blend.mean(), 1e-3) if turn else FIRST_BLENDS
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
        if valley := int(np.count_nonzero(between & (along > 0.5 - WINDOW))):
            way = np.where(labels[between, None] == first, 1, -1) * to_rival[between]
            way = way.mean(axis=0)
            at_mean = abs(errors @ way) < WINDOW * (way @ way)
            peak = int(np.bincount(labels[at_mean], minlength=len(sizes))[[first, second]].min())
            bits += VALLEY_BITS * sizes[[first, second]].min() * min(valley / max(peak, 1), 1) ** 2
    return bits
