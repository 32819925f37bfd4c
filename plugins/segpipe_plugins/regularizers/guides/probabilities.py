import numpy as np
from pydantic import Field, NonNegativeFloat

from segpipe import Regularizer, Sites
from segpipe.arrays import Floats
from segpipe.imaging import blur, resampled


class Probabilities(Regularizer):
    """Label k costs a pixel weight x -log2 of its probability there, such as a network gives.

    It reads the task's `probabilities`, and adds nothing without them.
    """

    name = "probabilities"

    weight: NonNegativeFloat = 1.0
    """A factor on the bits. More follows the probabilities, and less the image's boundaries."""
    floor: float = Field(0.01, gt=0, le=1)
    """What is added to each probability, since networks are too sure. More lets boundaries move
    further."""
    sigma: NonNegativeFloat = 2.0
    """How far the network's boundaries may be off, in pixels at the working size. The probabilities
    are blurred by so much; less follows them more closely."""

    def site_costs(self, sites: Sites) -> Floats:
        if sites.image is None or "probabilities" not in sites.layers:
            return np.zeros((len(sites), 0))
        small = resampled(sites.layers.given("probabilities"), None, sites.layers.shape)
        shares = sites.pick(blur(small, self.sigma) if self.sigma else small)
        return np.asarray(
            self.weight * np.log2((1 + self.floor) / (shares.clip(0, 1) + self.floor))
        )
