import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np
from pydantic import Field, PositiveFloat

from segpipe import DataTerm, SegpipeError, Sites
from segpipe.arrays import Floats
from segpipe_plugins.data_terms.shading.classes import Labelling, Request

# Ward's clustering takes time by the square of the samples: so many of one image, or of a batch.
DRAWN, POOLED = 1000, 4000
LLOYD_ROUNDS = 20


class Prototypes(DataTerm):
    """Classes of long vectors, such as a network's: D = |sample - mean|^2 / (2 sigma^2 ln 2).

    The `classify` solver finds the means by Ward's clustering of a sample, and then by k-means.
    They are numbered from the commonest. Unlike `shaded`, it fits nothing to each image of a batch.
    """

    name = "prototypes"

    sigma: PositiveFloat = 20.0
    """The spread of a class along each channel, in the features' units. Larger gives fewer classes
    and smoother boundaries."""
    most_classes: int = Field(32, ge=1, le=255)
    """The largest number of classes where none is given. More allow for a more varied batch."""

    _request: Request = Request()
    _samples: Floats = np.empty(0)

    def asked_for(self, request: Request) -> Prototypes:
        term = self.model_copy()
        term._request = request
        return term

    def prepare(self, sites: Sites, rng: np.random.Generator) -> Prototypes:
        term, means = self.model_copy(), self._request.means
        term._samples = self.samples(sites)
        if means is not None and means.shape[1] != term._samples.shape[1]:
            raise SegpipeError(
                f"the models have {means.shape[1]} channels, and the features "
                f"{term._samples.shape[1]}"
            )
        return term

    def fit(self, samples: Floats, weights: Floats) -> Prototype:
        return Prototype(weights @ samples / weights.sum())

    def costs(self, model: Prototype, samples: Floats) -> Floats:
        offsets = samples - model.mean.astype(samples.dtype)
        return np.asarray(np.einsum("sc,sc->s", offsets, offsets) * self._bits_per_square(), float)

    def fit_classes(
        self, labelling: Labelling, label_bits: float, rng: np.random.Generator
    ) -> list[Prototype]:
        if self._request.fitted:
            return list(self._request.fitted)
        if (means := self._request.means) is None:
            means = self.clustered(
                self.class_sample(label_bits, rng), self._request.count, label_bits
            )
        return list(map(Prototype, means))

    def class_costs(self, models: Sequence[Prototype]) -> Floats:
        # About their centre, so that single precision loses little in the expanded square.
        means = np.array([model.mean for model in models], np.float32)
        samples, means = self._samples - means.mean(axis=0), means - means.mean(axis=0)
        squares = np.vecdot(means, means) - 2 * samples @ means.T
        squares += np.vecdot(samples, samples)[:, None]
        return np.asarray(squares * self._bits_per_square(), np.float32)

    def class_sample(self, label_bits: float, rng: np.random.Generator) -> Floats:
        return self._samples[rng.integers(len(self._samples), size=DRAWN)]

    def class_pool(self, images: int) -> Pooled:
        return Pooled(self, math.ceil(POOLED / images))

    def clustered(self, sample: Floats, count: int | None, label_bits: float) -> Floats:
        """So many means, or else as many as each save `label_bits` for every row."""
        from scipy.cluster import hierarchy

        tree = hierarchy.ward(sample)
        # A merge adds half the square of its height to the squared errors.
        savings = tree[:, 2] ** 2 / 2 * self._bits_per_square() / len(sample)
        count = count or min(1 + int((savings > label_bits).sum()), self.most_classes)
        start = hierarchy.fcluster(tree, count, "maxclust")[:, None] - 1
        until, how = (cv2.TERM_CRITERIA_MAX_ITER, LLOYD_ROUNDS, 0), cv2.KMEANS_USE_INITIAL_LABELS
        _, labels, means = cv2.kmeans(sample.astype(np.float32), count, start, until, 1, how)
        sizes = np.bincount(labels.ravel().astype(int), minlength=count)
        return np.asarray(means[(-sizes).argsort(kind="stable")], float)

    def _bits_per_square(self) -> float:
        return 1 / (self.sigma**2 * math.log(4))


@dataclass(frozen=True, eq=False)
class Prototype:
    mean: Floats


@dataclass
class Pooled:
    """It keeps up to `each` samples of every image."""

    term: Prototypes
    each: int
    parts: list[Floats] = field(default_factory=list)

    def add(self, sample: Floats, rng: np.random.Generator) -> None:
        if self.parts and (first := self.parts[0].shape[1]) != sample.shape[1]:
            raise SegpipeError(
                f"some images have {first} channels and others {sample.shape[1]}, so they can "
                "share no classes; run each kind by itself"
            )
        self.parts.append(sample[: self.each].copy())

    def means(
        self,
        count: int | None,
        label_bits: float,
        refitted: Callable[[int, Floats], Floats],
        rng: np.random.Generator,
    ) -> Floats:
        return self.term.clustered(
            rng.permutation(np.vstack(self.parts))[:POOLED], count, label_bits
        )
