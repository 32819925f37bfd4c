"""The data term of an image's classes, in which a pixel on a slope between colours counts less."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from segpipe import AdditiveTerm
from segpipe.arrays import Array, Floats
from segpipe_plugins.tasks.segment.palette import squares


class Flat(AdditiveTerm):
    """D = purity x (|colour - mean|^2 / (2 variance ln 2) + log2(variance) / 2).

    A sample is a colour and then its purity, from 0 for a blend of its neighbours to 1.
    """

    name = "flat"

    least_variance: float
    """It is added to each class's variance."""

    def statistics(self, samples: Floats) -> Floats:
        colours, purities = samples[:, :-1].astype(float), samples[:, -1:]
        return np.hstack([purities, purities * colours, purities * squares(colours)[:, None]])

    def estimate(self, sums: Floats) -> list[dict[str, Any]]:
        means = sums[:, 1:-1] / sums[:, :1]
        variances = (sums[:, -1] / sums[:, 0] - squares(means)).clip(0) + self.least_variance
        return [{"mean": m, "variance": v} for m, v in zip(means, variances, strict=True)]

    def coefficients(self, models: Sequence[Any] | Array) -> Floats:
        means = np.array([model["mean"] for model in models])
        variances = np.array([[model["variance"]] for model in models])
        constants = squares(means)[:, None] + variances * np.log(variances)
        twice_nats: Floats = np.hstack([constants, -2 * means, np.ones_like(variances)]) / variances
        return twice_nats / np.log(4)
