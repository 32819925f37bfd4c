from collections.abc import Sequence

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from segpipe import DataTerm, Regularizer
from segpipe.arrays import Floats
from segpipe.contracts.data_term import Model


class TruncatedLinear(Regularizer):
    """Neighbours pay for how far apart their models are: V = weight min(truncation, |a - b|).

    Small steps are cheap, so gradients survive, and a true edge costs no more than the truncation.
    The distance is Euclidean, between the models' centres: for `gaussian`, their means.
    """

    name = "truncated_linear"

    weight: NonNegativeFloat = 0.1
    """Bits for each unit of distance, on each edge."""
    truncation: PositiveFloat = 40.0
    """The distance beyond which the cost stops rising."""

    def model_costs(self, models: Sequence[Model], term: DataTerm) -> Floats:
        centres = np.array([term.centre(model) for model in models])
        distances: Floats = np.linalg.norm(centres[:, None] - centres, axis=2)
        return self.weight * np.minimum(distances, self.truncation)
