import numpy as np

import segpipe


class Cauchy(segpipe.DataTerm):
    """Colours with heavy tails around each region's median, at a width of the region's own."""

    name = "cauchy"

    def fit(self, samples, weights):
        low, middle, high = np.quantile(
            samples, [0.25, 0.5, 0.75], axis=0, weights=weights, method="inverted_cdf"
        )
        return {"median": middle, "width": 1 + (high - low) / 2}

    def costs(self, model, samples):
        distances = (samples - model["median"]) / model["width"]
        return np.log2(np.pi * model["width"] * (1 + distances**2)).sum(axis=1)


@segpipe.hookimpl
def segpipe_data_terms():
    return [Cauchy]
