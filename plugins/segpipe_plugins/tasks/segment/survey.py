"""What the classes of an image are fitted to: a sample of its pixels, its light, and its blends.

Places are an array of indices for each axis: those of some pixels, or an open grid of them all.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from segpipe import Sites
from segpipe.arrays import Floats, Ints
from segpipe_plugins.tasks.segment.palette import squares

SAMPLE = 2500  # In pixels. It gives a class's share to about 1%.
POOL = 300_000  # They are drawn from about this many pixels at most.
CHANCE = 5  # Neighbours in pure noise do not correlate by this many standard errors.

Places = tuple[Ints, ...]


def drawn(sites: Sites, rng: np.random.Generator) -> tuple[Places, Floats]:
    """Some pixels, and the shares of the image that they stand for.

    Half of them are drawn by their squared distance from the mean, so that rare things are seen.
    """
    assert sites.image is not None
    pool = np.arange(len(sites)) if len(sites) <= POOL else rng.integers(len(sites), size=POOL)
    colours = sites.samples.T.take(pool, axis=1)
    distances = np.square(colours - colours.mean(axis=1, keepdims=True)).sum(axis=0)
    odds = distances + (distances.mean() or 1)
    ends = odds.cumsum(dtype=float)
    picks = ends.searchsorted((np.arange(SAMPLE) + rng.random(SAMPLE)) * (ends[-1] / SAMPLE))
    picks, repeats = np.unique(picks, return_counts=True)
    weights = repeats / odds[picks]
    pixels = pool[picks] if sites.mask is None else np.flatnonzero(sites.mask)[pool[picks]]
    return np.unravel_index(pixels, sites.image.shape[:-1]), weights / weights.sum()


def light_terms(places: Sequence[Ints], shape: tuple[int, ...]) -> list[Floats]:
    """The terms of a quadratic in the position, but for the constant."""
    axes: list[Floats] = [(2 * at + 1) / size - 1 for at, size in zip(places, shape, strict=True)]
    return axes + [a * b for a, b in itertools.combinations_with_replacement(axes, 2)]


def purities(image: Floats, places: Places, half: float) -> Floats:
    """Near 0 for a pixel that lies between opposite neighbours; 1 beside a step and on a ridge.

    It is one half where the steps to the neighbours on both sides have the product `half`.
    """
    colours = image[places]
    slopes = np.zeros(colours.shape[:-1], np.float32)
    for axis, place in enumerate(places):
        before, after = (
            image[(*places[:axis], moved.clip(0, image.shape[axis] - 1), *places[axis + 1 :])]
            for moved in (place - 1, place + 1)
        )
        slopes += np.einsum("...c,...c->...", colours - before, after - colours).clip(0)
    return half / (half + slopes)


def is_noise(sites: Sites) -> bool:
    """Whether neighbours are no more alike than any two pixels, whatever their distribution."""
    centred = sites.spread(sites.samples - sites.samples.mean(axis=0, dtype=float).astype("f4"))
    by_chance = CHANCE * squares(centred).sum(dtype=float) / np.sqrt(len(sites))
    along_axes = (centred.swapaxes(0, axis) for axis in range(centred.ndim - 1))
    return all((each[1:] * each[:-1]).sum(dtype=float) <= by_chance for each in along_axes)
