import numpy as np

import segpipe


class Shadows(segpipe.Regularizer):
    """Boundaries are cheap where the hue changes, and dear where only the brightness does."""

    name = "shadows"
    weight: float = 30.0

    def edge_weights(self, sites, edges):
        hues = sites.features(["chroma"])
        steps = np.linalg.norm(hues[edges[:, 0]] - hues[edges[:, 1]], axis=1)
        return self.weight * np.exp(-steps)


class Steps(segpipe.Regularizer):
    """Neighbours pay for the root of the distance between their models, which is a metric."""

    name = "steps"
    weight: float = 0.3

    def model_costs(self, models, term):
        centres = np.array([term.centre(model) for model in models])
        return self.weight * np.sqrt(np.linalg.norm(centres[:, None] - centres, axis=2))


@segpipe.hookimpl
def segpipe_regularizers():
    return [Shadows, Steps]
