"""The data term of an image's classes: one colour for each, under uneven light."""

from typing import NamedTuple

import numpy as np

from segpipe import DataTerm
from segpipe.arrays import Floats
from segpipe_plugins.tasks.segment.plain.palette import squares


class Shade(NamedTuple):
    """One class's model. Its colour at a pixel is the mean, plus the gain times the light there."""

    mean: Floats
    gain: float  # Ink reflects less than paper does, so its colour varies less with the light.
    variance: float


class Flat(DataTerm):
    """D = purity x (|colour - mean - gain x light|^2 / (2 variance ln 2) + log2(variance) / 2).

    A sample is a pixel's colour, the light on it, and its purity: from 0 for a blend of its
    neighbours, which then decide its label, to 1.
    """

    name = "flat"

    least_variance: float
    """It is added to each class's variance."""

    def fit(self, samples: Floats, weights: Floats) -> Shade:
        colours, lights, purities = _parts(samples)
        shares = weights * purities / (weights @ purities)
        colour, light = shares @ colours, shares @ lights
        colours, lights = colours - colour, lights - light
        # Where the light varies less than the class does, the gain stays near 1.
        covariance = shares @ np.vecdot(colours, lights) + self.least_variance
        gain = max(covariance, 0) / (shares @ squares(lights) + self.least_variance)
        variance = shares @ squares(colours - gain * lights) + self.least_variance
        return Shade(colour - gain * light, float(gain), float(variance))

    def costs(self, model: Shade, samples: Floats) -> Floats:
        colours, lights, purities = _parts(samples)
        errors = squares(colours - model.mean.astype(np.float32) - model.gain * lights)
        twice_nats: Floats = errors / model.variance + np.log(model.variance, dtype=np.float32)
        return twice_nats * purities / np.float32(np.log(4))

    def describe(self, model: Shade) -> dict[str, object]:
        return model._asdict()


def _parts(samples: Floats) -> tuple[Floats, Floats, Floats]:
    channels = samples.shape[1] // 2
    return samples[:, :channels], samples[:, channels:-1], samples[:, -1]
