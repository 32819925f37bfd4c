import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from pydantic import Field

from segpipe import DataTerm, SegpipeError, Sites
from segpipe.arrays import Bools, Floats
from segpipe_plugins.data_terms.shading.calibration import Calibration
from segpipe_plugins.data_terms.shading.classes import Labelling, Request
from segpipe_plugins.data_terms.shading.distances import (
    whitening,
)
from segpipe_plugins.data_terms.shading.layout import Layout
from segpipe_plugins.data_terms.shading.optics import Optics, View
from segpipe_plugins.data_terms.shading.plateaus import resolution
from segpipe_plugins.data_terms.shading.pooling import Pool, Sample

EXACT_NUMBERS = 1 << 24  # Single precision holds whole numbers up to this.
FLOOR_SAMPLE = 10_000  # The pixels on which the least covariance is judged.


@dataclass(frozen=True, eq=False)
class ClassModel:
    """A class in the samples' units. All the classes of one image share its optics and its view."""

    mean: Floats
    covariance: Floats
    number: int = 0  # Among the classes of the optics, from 0.
    optics: Optics | None = field(default=None, repr=False)
    view: View | None = field(default=None, repr=False)


class Shaded(DataTerm):
    """A pixel is its class's mean under a smooth field of light, blurred, with normal noise added.

    D = -log2 N(pixel - its neighbours' spill; mean + field x response, covariance). The `classify`
    solver fits the field, the blur and one covariance with the means. Under any other solver, each
    model is a plain normal distribution.
    """

    name = "shaded"

    most_classes: int = Field(8, ge=1, le=64)
    """The largest number of classes to try where none is given. More take longer."""
    light: bool = True
    """Whether to fit a field of uneven light. Turn it off where values are already calibrated."""
    blur: bool = True
    """Whether to fit a blur. Turn it off to label each pixel by its own value and its neighbours'
    labels alone."""

    _request: Request = Request()
    _image: Floats = np.empty(0)
    _mask: Bools | None = None

    def asked_for(self, request: Request) -> Shaded:
        term = self.model_copy()
        term._request = request
        return term

    def prepare(self, sites: Sites, rng: np.random.Generator) -> Shaded:
        term, parts = self.model_copy(), [sites.layers[name] for name in self.features]
        term._image = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)
        term._mask, means = sites.mask, self._request.means
        if means is not None and means.shape[1] != term._image.shape[-1]:
            raise SegpipeError(
                f"the models have {means.shape[1]} bands, and the image {term._image.shape[-1]}"
            )
        return term

    def samples(self, sites: Sites) -> Floats:
        """A pixel's values, and then its site's number, by which its light is looked up."""
        depth = np.float32 if len(sites) <= EXACT_NUMBERS else float
        return np.column_stack([sites.features(self.features), np.arange(len(sites), dtype=depth)])

    def fit(self, samples: Floats, weights: Floats) -> ClassModel:
        values = samples[:, :-1].astype(float)
        mean = np.average(values, axis=0, weights=weights)
        scatter = (values - mean).T * weights @ (values - mean) / weights.sum()
        pixels = self._image.reshape(-1, len(mean))
        return ClassModel(mean, scatter + resolution(pixels[:: 1 + len(pixels) // FLOOR_SAMPLE]))

    def costs(self, model: ClassModel, samples: Floats) -> Floats:
        if model.view:
            return model.view.costs(samples[:, -1].astype(int))[:, model.number].astype(float)
        squares = np.square((samples[:, :-1] - model.mean) @ whitening(model.covariance)).sum(
            axis=1
        )
        twice_nats: Floats = squares + np.linalg.slogdet(2 * np.pi * model.covariance)[1]
        return twice_nats / math.log(4)

    def parameter_count(self, model: ClassModel) -> float:
        return len(model.mean)

    def centre(self, model: ClassModel) -> Floats:
        return model.mean

    def describe(self, model: ClassModel) -> dict[str, Any]:
        """`lit` has the class's values where the light is dimmest and where it is brightest."""
        described = {"mean": model.mean, "deviation": np.sqrt(model.covariance.diagonal())}
        if not (optics := model.optics):
            return described
        swings = np.outer(optics.light.span, optics.responses[model.number])
        lit = optics.means[model.number] + swings[swings.sum(axis=1).argsort()]
        return described | {"lit": lit, "blur": optics.blur}

    def fit_classes(
        self, labelling: Labelling, label_bits: float, rng: np.random.Generator
    ) -> list[ClassModel]:
        """Means that are found here are then taken as if given, so they label the same again."""
        request = self._request
        if request.fitted:
            return self._models(
                np.array([m.mean for m in request.fitted]), request.fitted[0].optics
            )
        calibration, means = self._calibration(rng), request.means

        def labels(view: View) -> Any:
            return labelling(self._models(view.optics.means, view.optics, view))

        if means is None:
            start = calibration.search.own_classes(request.count, self.most_classes, label_bits)
            optics = calibration.fitted(start, labels, free=True).in_order()
            if request.refit:
                return self._models(optics.means, optics)
            means = optics.means
        optics = calibration.fitted(calibration.matched(means, label_bits), labels, request.refit)
        return self._models(optics.means if request.refit else means, optics)

    def class_costs(self, models: Sequence[ClassModel]) -> Floats:
        return _view(models).costs()

    def beside_neighbours(self, models: Sequence[ClassModel], shares: Floats) -> list[ClassModel]:
        view = _view(models).deblurred(shares)
        return [replace(model, view=view) for model in models]

    def first_temperature(self, models: Sequence[ClassModel]) -> float:
        return _view(models).temperature()

    def without_sites(self, models: Sequence[ClassModel]) -> list[ClassModel]:
        return [replace(model, view=None) for model in models]

    def class_sample(self, label_bits: float, rng: np.random.Generator) -> Sample:
        most = self._request.count or self.most_classes
        return Sample(*self._calibration(rng).evened(most, label_bits), most)

    def class_pool(self, images: int) -> Pool:
        return Pool(images)

    def _layout(self) -> Layout:
        return self._request.layout or Layout.of(self._image.shape[:-1])

    def _calibration(self, rng: np.random.Generator) -> Calibration:
        return Calibration(self._image, self._mask, self._layout(), self.light, self.blur, rng)

    def _models(self, means: Floats, optics: Optics, view: View | None = None) -> list[ClassModel]:
        view = view or View.of(self._image, self._mask, self._layout(), optics)
        return [
            ClassModel(mean, optics.covariance, number, optics, view)
            for number, mean in enumerate(means)
        ]


def _view(models: Sequence[ClassModel]) -> View:
    assert models[0].view
    return models[0].view
