import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from pydantic import PositiveFloat

from segpipe import AdditiveTerm
from segpipe.arrays import Array, Floats


class Gaussian(AdditiveTerm):
    """Samples spread normally around each region's mean: D = -log2 N(sample; mean, covariance).

    With `covariance: none` only the mean is fitted, and D is the squared distance from it over
    2 sigma^2 ln 2, plus a constant. That is Chan-Vese, and piecewise-constant restoration.
    """

    name = "gaussian"

    covariance: Literal["full", "diagonal", "none"] = "full"
    """What is fitted beside the mean."""
    sigma: PositiveFloat | None = None
    """The spread if none is fitted (16 by default), or else the least in any direction (2)."""
    weight: PositiveFloat = 1.0
    """Multiplies the cost, to balance a sum of terms."""

    def statistics(self, samples: Floats) -> Floats:
        """One, the sample, and those products of its channels that the covariance needs."""
        channels = samples.shape[1]
        first, second = self._products(channels)
        moments = np.empty((1 + channels + len(first), len(samples)))
        moments[0], moments[1 : 1 + channels] = 1, samples.T
        for row, a, b in zip(moments[1 + channels :], first, second, strict=True):
            np.multiply(moments[1 + a], moments[1 + b], out=row)
        return moments.T

    def estimate(self, sums: Floats) -> Array:
        """Records with a `mean` and a `covariance`: the likeliest that keeps to `sigma`."""
        mean, scatter = self._moments(sums)
        channels, least = mean.shape[1], self._least_variance()
        models = np.zeros(
            len(sums), [("mean", float, (channels,)), ("covariance", float, (channels, channels))]
        )
        models["mean"] = mean
        if self.covariance == "full":
            variances, axes = np.linalg.eigh(scatter)
            models["covariance"] = axes * np.maximum(variances, least)[:, None] @ axes.mT
        else:
            variances = np.maximum(scatter * (self.covariance == "diagonal"), least)
            models["covariance"][:, range(channels), range(channels)] = variances
        return models

    def coefficients(self, models: Sequence[Any] | Array) -> Floats:
        records = np.asarray(models)
        mean, covariance = records["mean"], records["covariance"]
        precision = np.linalg.inv(covariance)
        pull = np.einsum("mab,mb->ma", precision, mean)
        constant = (pull * mean).sum(axis=1) + np.linalg.slogdet(2 * np.pi * covariance)[1]
        first, second = self._products(mean.shape[1])
        quadratic = precision[:, first, second] * np.where(first == second, 1, 2)
        twice_nats: Floats = np.column_stack([constant, -2 * pull, quadratic])
        return twice_nats * (self.weight / math.log(4))

    def least_costs(self, sums: Floats) -> Floats:
        spread, least = self._moments(sums)[1], self._least_variance()
        spread = np.linalg.eigvalsh(spread) if self.covariance == "full" else spread
        variances = least if self.covariance == "none" else np.maximum(spread, least)
        twice_nats = (spread / variances + np.log(2 * np.pi * variances)).sum(axis=1)
        bits: Floats = sums[:, 0] * twice_nats * (self.weight / np.log(4))
        return bits

    def parameter_count(self, model: Any) -> float:
        channels = len(model["mean"])
        return channels + (self.covariance != "none") * len(self._products(channels)[0])

    def centre(self, model: Any) -> Floats:
        return np.asarray(model["mean"])

    def _least_variance(self) -> float:
        return (self.sigma or (16 if self.covariance == "none" else 2)) ** 2

    def _products(self, channels: int) -> tuple[Array, ...]:
        return np.triu_indices(channels) if self.covariance == "full" else np.diag_indices(channels)

    def _moments(self, sums: Floats) -> tuple[Floats, Floats]:
        """Each row's mean, and its scatter matrix or just that matrix's diagonal."""
        full, width = self.covariance == "full", sums.shape[1]
        channels = int(np.sqrt(2 * width) - 1) if full else width // 2
        mean, products = np.split(sums[:, 1:] / sums[:, :1], [channels], axis=1)
        if not full:
            return mean, products - mean**2
        first, second = self._products(channels)
        scatter = np.empty((len(sums), channels, channels))
        scatter[:, first, second] = scatter[:, second, first] = products
        return mean, scatter - mean[:, :, None] * mean[:, None]
