import numpy as np

import segpipe


class Laplace(segpipe.DataTerm):
    """Colours spread around one median per region."""

    name = "laplace"
    spread: float = 8.0

    def fit(self, samples, weights):
        return np.quantile(samples, 0.5, axis=0, weights=weights, method="inverted_cdf")

    def costs(self, model, samples):
        nats = np.abs(samples - model) / self.spread + np.log(2 * self.spread)
        return nats.sum(axis=1) / np.log(2)


@segpipe.hookimpl
def segpipe_data_terms():
    return [Laplace]
