"""One set of classes for several images, each of which has its own light."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from segpipe import SegpipeError
from segpipe.arrays import Floats
from segpipe_plugins.data_terms.shading.distances import (
    least_step,
    nearest,
    whitening,
)
from segpipe_plugins.data_terms.shading.plateaus import Plateaus, resolution
from segpipe_plugins.data_terms.shading.search import Search

POOLED = 24_000  # Plateaus from all the images together.
LEAST_POOLED = 200  # Plateaus from each image, however many there are.
# A class may drift between images by this share of the least step between two classes of one.
DRIFT = 1 / 8


class Sample(NamedTuple):
    """Of one image."""

    plateaus: Plateaus  # As they would be under even light.
    means: Floats  # Of the classes that it has by itself.
    most: int  # The largest number of classes to try.


class Pool:
    """It keeps an equal number of plateaus from each of so many images."""

    def __init__(self, images: int) -> None:
        self._each, self._most = max(POOLED // images, LEAST_POOLED), 1
        self._parts: list[Plateaus] = []
        self._steps: list[Floats] = []

    def add(self, sample: Sample, rng: np.random.Generator) -> None:
        plateaus, own, self._most = sample
        bands = plateaus.values.shape[1]
        if self._parts and (first := self._parts[0].values.shape[1]) != bands:
            raise SegpipeError(
                f"some images have {first} bands and others {bands}, so they can share no "
                "classes; run each kind by itself"
            )
        self._parts.append(plateaus.part(rng.permutation(len(plateaus.values))[: self._each]))
        if len(own) > 1:
            self._steps.append(least_step(own))

    def means(
        self,
        count: int | None,
        label_bits: float,
        refitted: Callable[[int, Floats], Floats],
        rng: np.random.Generator,
    ) -> Floats:
        """From dark to bright. `refitted` fits such means to one of the images, by its number.

        A class of thin things has no plateau at its true value. So each is corrected by as much as
        a whole fit moves it, in the image that has most of it.
        """
        pooled = self._joined()
        search = Search(pooled, rng.uniform(-1, 1, (len(pooled.values), 2)), (1, 1), False, rng)
        means = search.own_classes(count, self._most, label_bits).means
        whiten = whitening(pooled.noise)
        labels = [nearest(each.values @ whiten, means @ whiten) for each in self._parts]
        shares = np.array([np.bincount(own, minlength=len(means)) / len(own) for own in labels])
        fitted, result = cache(lambda image: refitted(image, means)), means.copy()
        for label, image in enumerate(shares.argmax(axis=0).tolist()):
            if shares[image, label]:
                values = self._parts[image].values[labels[image] == label]
                result[label] += fitted(image)[label] - np.median(values, axis=0)
        return result[result.mean(axis=1).argsort(kind="stable")]

    def _joined(self) -> Plateaus:
        values, pixels, roughness, noises, independents = zip(*self._parts, strict=True)
        joined = np.vstack(values)
        noise = np.mean(noises, axis=0) + resolution(joined)
        if self._steps:
            step = DRIFT * sorted(self._steps, key=np.linalg.norm)[len(self._steps) // 2]
            noise += np.outer(step, step)
        independent = min(sum(independents), len(joined))
        return Plateaus(joined, pixels[0], np.concatenate(roughness), noise, independent)
