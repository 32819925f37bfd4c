import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from pydantic import PositiveFloat

from segpipe import AdditiveTerm, Sites
from segpipe.arrays import Array, Floats


class Gaussian(AdditiveTerm):
    """Samples spread normally around each region's mean: D = -log2 N(sample; mean, covariance).

    With `covariance: none` only the mean is fitted, and D is the squared distance from it over
    2 sigma^2 ln 2, plus a constant. That is Chan-Vese, and piecewise-constant restoration.
    """

    name = "gaussian"

    covariance: Literal["full", "diagonal", "none"] = "full"
    """What each model fits beside its mean: a full covariance, a variance for each channel, or
    none."""
    sigma: PositiveFloat | None = None
    """The standard deviation if none is fitted (16 by default), or else the least that one may be
    (2), in the features' units. Larger gives fewer regions. For a layer, the defaults are in
    percent of its range."""
    weight: PositiveFloat = 1.0
    """A factor on the cost. Raise it to make this term count for more against the others."""

    _units: Floats | None = None  # Of each channel, where the default sigma is not in its own.

    def prepare(self, sites: Sites, rng: np.random.Generator) -> Gaussian:
        term, units = self.model_copy(), sites.units(self.features)
        term._units = None if self.sigma or (units == 1).all() else units.astype(float)
        return term

    def statistics(self, samples: Floats) -> Floats:
        """One, the sample, and those products of its channels that the covariance needs."""
        channels = samples.shape[1]
        first, second = self._products(channels)
        moments = np.empty((1 + channels + len(first), len(samples)))
        moments[0], moments[1 : 1 + channels] = 1, samples.T
        if self._units is not None:
            moments[1 : 1 + channels] /= self._units[:, None]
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
        if self._units is not None:
            models["mean"] *= self._units
            models["covariance"] *= np.outer(self._units, self._units)
        return models

    def coefficients(self, models: Sequence[Any] | Array) -> Floats:
        records = np.asarray(models)
        mean, covariance = records["mean"], records["covariance"]
        if self._units is not None:
            mean, covariance = mean / self._units, covariance / np.outer(self._units, self._units)
        precision = np.linalg.inv(covariance)
        weighted_mean = np.einsum("mab,mb->ma", precision, mean)
        constant = (weighted_mean * mean).sum(axis=1) + np.linalg.slogdet(2 * np.pi * covariance)[1]
        first, second = self._products(mean.shape[1])
        quadratic = precision[:, first, second] * np.where(first == second, 1, 2)
        twice_nats: Floats = np.column_stack([constant, -2 * weighted_mean, quadratic])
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
