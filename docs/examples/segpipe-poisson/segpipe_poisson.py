import numpy as np
from scipy.special import gammaln

import segpipe


class Poisson(segpipe.DataTerm):
    """Photon counts, at one rate for each region and channel."""

    name = "poisson"

    def fit(self, samples, weights):
        return np.average(samples, axis=0, weights=weights) + 0.01

    def costs(self, model, samples):
        return (model - samples * np.log(model) + gammaln(samples + 1)).sum(axis=1) / np.log(2)


@segpipe.hookimpl
def segpipe_data_terms():
    return [Poisson]
