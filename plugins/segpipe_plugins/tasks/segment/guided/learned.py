"""The histograms of one image's labels, as probabilities for another image."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from segpipe import Segmentation, SegpipeError, Sites
from segpipe.arrays import Floats, Ints
from segpipe.imaging import nearest_centre

LEAST_SHARE = 1e-4  # Of a bin that a label has not seen.


class Learned(NamedTuple):
    numbers: Ints  # Of the labels.
    bins: Floats  # The centres of those that any label has seen.
    shares: Floats  # (bins, labels): each label's probability, given the bin.

    @classmethod
    def of(cls, models: Any) -> Learned:
        """From a result, its models.json, or what that holds."""
        try:
            if isinstance(models, Path):
                models = json.loads(models.read_bytes())
            if isinstance(models, Segmentation):
                models = models.described_models()
            own = [each["model"] for each in models]
            bins, rows = np.unique(np.vstack([m["bins"] for m in own]), axis=0, return_inverse=True)
            columns = np.arange(len(own)).repeat([len(model["bins"]) for model in own])
            shares = np.full((len(bins), len(own)), LEAST_SHARE)
            shares[rows, columns] += np.concatenate([model["shares"] for model in own])
            shares *= [max(each["pixels"], 1) for each in models]  # The labels' priors.
            numbers = np.array([each["label"] for each in models], int)
        except (OSError, ValueError, TypeError, KeyError, IndexError) as error:
            raise SegpipeError(
                f"`models` must be a result of the `guided` preset, or its models.json ({error})"
            ) from error
        return cls(numbers, bins, shares / shares.sum(axis=1, keepdims=True))

    def probabilities(self, sites: Sites, features: tuple[str, ...], numbers: Ints) -> Floats:
        """An image of the working size, with a channel for each of these labels."""
        samples, units = sites.features(features), sites.units(features)
        if samples.shape[1] != self.bins.shape[1]:
            raise SegpipeError(
                f"the models have {self.bins.shape[1]} channels, and the samples {samples.shape[1]}"
            )
        shares = np.zeros((len(self.bins), len(numbers)), np.float32)
        shares[:, numbers.searchsorted(self.numbers)] = self.shares
        return sites.spread(
            shares[nearest_centre(samples / units, (self.bins / units).astype("f4"))]
        )
