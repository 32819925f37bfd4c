"""What the classes of an image are fitted to: a sample of its pixels, its light, and its blends."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from segpipe import Sites, groups
from segpipe.arrays import Floats, Ints
from segpipe_plugins.tasks.segment.plain.palette import squares

SAMPLE = 2500  # In pixels. It gives a class's share to about 1%.
POOL = 60_000  # They are drawn from this many pixels at most.
SINGULAR = 1e-6  # Terms of the light that the places determine less well than this are left out.
CHANCE = 5  # Neighbours in pure noise do not correlate by this many standard errors.

# An array of indices for each axis: those of some pixels, or an open grid of them all.
type Places = tuple[Ints, ...]


class Survey(NamedTuple):
    """Some pixels of an image. The light on them is a quadratic in their position."""

    places: Places
    weights: Floats  # The shares of the image that they stand for.
    basis: Floats  # (pixels, terms): the terms of the light at each.

    @classmethod
    def of(cls, sites: Sites, rng: np.random.Generator) -> Survey:
        """Half are drawn by their squared distance from the mean, so that rare things are seen."""
        pool = _stratified(len(sites), min(len(sites), POOL), rng).astype(np.intp)
        colours = sites.samples.take(pool, axis=0).T.copy()
        distances = np.square(colours - colours.mean(axis=1, keepdims=True)).sum(axis=0)
        odds = distances + (distances.mean() or 1)
        ends = odds.cumsum(dtype=float)
        picks = ends.searchsorted(_stratified(ends[-1], SAMPLE, rng))
        picks, repeats = np.unique(picks, return_counts=True)
        weights = repeats / odds[picks]
        pixels = pool[picks] if sites.mask is None else np.flatnonzero(sites.mask)[pool[picks]]
        places = np.unravel_index(pixels, sites.layers.shape)
        basis = np.column_stack(light_terms(places, sites.layers.shape))
        return cls(places, weights / weights.sum(), basis)

    def light(self, colours: Floats, labels: Ints, precisions: Floats | float = 1.0) -> Floats:
        """The (terms, channels) light that best explains how colours vary within their labels."""
        weights = self.weights * precisions
        labels = groups.compact(labels)[1]
        members = groups.by_label(labels) * weights
        centred = self.basis - (members @ self.basis / members.sum(axis=1)[:, None])[labels]
        weighted = centred.T * weights
        return np.asarray(np.linalg.lstsq(weighted @ centred, weighted @ colours, SINGULAR)[0])

    def noise_variance(self, image: Floats) -> float:
        """About the variance of the noise: the median squared step between neighbours."""
        steps = np.array([squares(onto) for onto, _ in _steps(image, self.places)])
        weights = np.broadcast_to(self.weights, steps.shape)
        return float(np.quantile(steps, 0.5, weights=weights, method="inverted_cdf"))


def light_terms(places: Places, shape: tuple[int, ...]) -> list[Floats]:
    """The terms of a quadratic in the position, but for the constant."""
    axes: list[Floats] = [(2 * at + 1) / size - 1 for at, size in zip(places, shape, strict=True)]
    products = [a * b for a, b in itertools.combinations(axes, 2)]
    return [*axes, *products, *(each**2 - 1 / 3 for each in axes)]  # Each has a mean of 0.


def purities(image: Floats, places: Places, half: float) -> Floats:
    """Near 0 for a pixel that lies between opposite neighbours; 1 beside a step and on a ridge.

    It is one half where the steps to the neighbours on both sides have the product `half`.
    """
    slopes = sum(np.einsum("...c,...c->...", *pair).clip(0) for pair in _steps(image, places))
    return np.asarray(half / (half + slopes))


def is_noise(sites: Sites) -> bool:
    """Whether neighbours are no more alike than any two pixels, whatever their distribution."""
    centred = sites.spread(sites.samples - sites.samples.mean(axis=0, dtype=float).astype("f4"))
    by_chance = CHANCE * squares(centred).sum(dtype=float) / np.sqrt(len(sites))
    along_axes = (centred.swapaxes(0, axis) for axis in range(centred.ndim - 1))
    return all((each[1:] * each[:-1]).sum(dtype=float) <= by_chance for each in along_axes)


def _stratified(length: float, count: int, rng: np.random.Generator) -> Floats:
    """A random place in each of so many equal parts of a length."""
    return (np.arange(count) + rng.random(count)) * (length / count)


def _steps(image: Floats, places: Places) -> Iterator[tuple[Floats, Floats]]:
    """Along each axis, the steps in colour onto these pixels and off them."""
    colours = image[places]
    for axis, place in enumerate(places):
        before, after = (
            image[(*places[:axis], moved.clip(0, image.shape[axis] - 1), *places[axis + 1 :])]
            for moved in (place - 1, place + 1)
        )
        yield colours - before, after - colours
