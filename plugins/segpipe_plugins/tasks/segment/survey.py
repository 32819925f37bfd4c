"""What the classes of an image are fitted to: a sample of its pixels, its light, and its blends.

Places are an array of indices for each axis: those of some pixels, or an open grid of them all.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from segpipe import Sites
from segpipe.arrays import Floats, Ints
from segpipe_plugins.tasks.segment.palette import squares

SAMPLE = 2500  # In pixels. It gives a class's share to about 1%.
POOL = 60_000  # They are drawn from this many pixels at most.
CHANCE = 5  # Neighbours in pure noise do not correlate by this many standard errors.

type Places = tuple[Ints, ...]


def drawn(sites: Sites, rng: np.random.Generator) -> tuple[Places, Floats]:
    """Some pixels, and the shares of the image that they stand for.

    Half of them are drawn by their squared distance from the mean, so that rare things are seen.
    """
    pool = _stratified(len(sites), POOL, rng).astype(np.intp)
    pool = pool if len(sites) > POOL else np.arange(len(sites))
    colours = sites.samples.take(pool, axis=0).T.copy()
    distances = np.square(colours - colours.mean(axis=1, keepdims=True)).sum(axis=0)
    odds = distances + (distances.mean() or 1)
    ends = odds.cumsum(dtype=float)
    picks = ends.searchsorted(_stratified(ends[-1], SAMPLE, rng))
    picks, repeats = np.unique(picks, return_counts=True)
    weights = repeats / odds[picks]
    pixels = pool[picks] if sites.mask is None else np.flatnonzero(sites.mask)[pool[picks]]
    return np.unravel_index(pixels, sites.layers.shape), weights / weights.sum()


def light_terms(places: Sequence[Ints], shape: tuple[int, ...]) -> list[Floats]:
    """The terms of a quadratic in the position, but for the constant."""
    axes: list[Floats] = [(2 * at + 1) / size - 1 for at, size in zip(places, shape, strict=True)]
    return axes + [a * b for a, b in itertools.combinations_with_replacement(axes, 2)]


def purities(image: Floats, places: Places, half: float) -> Floats:
    """Near 0 for a pixel that lies between opposite neighbours; 1 beside a step and on a ridge.

    It is one half where the steps to the neighbours on both sides have the product `half`.
    """
    slopes = sum(np.einsum("...c,...c->...", *pair).clip(0) for pair in _steps(image, places))
    return np.asarray(half / (half + slopes))


def noise_variance(image: Floats, places: Places, weights: Floats) -> float:
    """Half the median squared step between neighbours, which few boundaries do not raise."""
    steps = np.mean([squares(step) for pair in _steps(image, places) for step in pair], axis=0)
    return float(np.quantile(steps, 0.5, weights=weights, method="inverted_cdf")) / 2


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
