from collections.abc import Sequence

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from segpipe import DataTerm, Model, Regularizer
from segpipe.arrays import Floats


class TruncatedLinear(Regularizer):
    """Neighbours pay for how far apart their models are: V = weight min(truncation, |a - b|).

    Small steps are cheap, so gradients survive, and a true edge costs no more than the truncation.
    The distance is Euclidean, between the models' centres: for `gaussian`, their means.
    """

    name = "truncated_linear"

    weight: NonNegativeFloat = 0.1
    """The bits on each edge for each unit of distance between the models. More smooths more."""
    truncation: PositiveFloat = 40.0
    """The distance, in the features' units, at which the cost stops rising. Less keeps more
    edges."""

    def model_costs(self, models: Sequence[Model], term: DataTerm) -> Floats:
        centres = np.array([term.centre(model) for model in models])
        distances: Floats = np.linalg.norm(centres[:, None] - centres, axis=2)
        return self.weight * np.minimum(distances, self.truncation)
