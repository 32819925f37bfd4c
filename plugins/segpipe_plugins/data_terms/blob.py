import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from segpipe import AdditiveTerm, Model, Sites
from segpipe.arrays import Array, Floats
from segpipe.jit import kernel
from segpipe_plugins.data_terms.blobs.foreground import Foreground
from segpipe_plugins.data_terms.blobs.grid import unit_ball
from segpipe_plugins.data_terms.blobs.survey import Polarity

# The columns of the statistics. The positions follow, and then their products.
PIXELS, FOR, AGAINST, MOMENTS = range(4)
# An object's length adds to its size up to so many times its width, which is that of two discs
# that touch. Otherwise rods would be cut up.
LONGEST = 2.2


class Blob(AdditiveTerm):
    """An object that stands out from a smooth background, in the shape of an ellipse or ellipsoid.

    Each pixel has evidence for or against its being in an object, and pays that if its label says
    otherwise. An object's pixels also pay, on average, log2(ellipse's area / object's area) +
    size_weight x log2(ellipse's area / typical area), for the ellipse with the object's moments.
    The polarity, the background and the typical size come from the image.
    """

    name = "blob"

    polarity: Polarity = "auto"
    """Whether the objects are `bright` or `dark`. With `auto`, they are the side that is convex."""
    evidence: PositiveFloat = 1.8
    """The bits that a pixel of typical contrast saves by being in an object. More keeps fainter and
    smaller objects."""
    size_weight: NonNegativeFloat = 0.15
    """The bits that a pixel pays for each doubling of its object's area. More splits large
    clumps."""

    _foreground: Foreground
    _spacing: Floats

    def prepare(self, sites: Sites, rng: np.random.Generator) -> Blob:
        prepared = self.model_copy()
        prepared._foreground = Foreground.of(sites, self.features, self.polarity)
        prepared._spacing = np.array(sites.spacing or np.ones(len(sites.layers.shape)))
        return prepared

    def samples(self, sites: Sites) -> Floats:
        """Each pixel's evidence in bits, and its indices."""
        evidence = self.evidence * self._foreground.evidence
        indices = np.indices(evidence.shape, np.float32, sparse=True)
        return sites.pick(np.stack(np.broadcast_arrays(evidence, *indices), axis=-1))

    def statistics(self, samples: Floats) -> Floats:
        axes = samples.shape[1] - 1
        rows = np.empty((len(samples), MOMENTS + axes + axes**2))
        _fill_statistics(np.ascontiguousarray(samples, np.float32), rows)
        return rows

    def estimate(self, sums: Floats) -> Array:
        """Records in units of pixels. Where the evidence is against an object, `pixels` is 0."""
        axes = len(self._spacing)
        means = sums[:, MOMENTS:] / sums[:, PIXELS, None]
        centres, products = means[:, :axes], means[:, axes:].reshape(-1, axes, axes)
        models = np.empty(len(sums), self._record())
        models["pixels"] = sums[:, PIXELS] * (sums[:, FOR] > sums[:, AGAINST])
        models["centre"] = centres
        # A pixel is a square, with a variance of its own.
        models["covariance"] = products - centres[:, None] * centres[..., None] + np.eye(axes) / 12
        return models

    def coefficients(self, models: Sequence[Model] | Array) -> Floats:
        """A Gaussian's costs, of which the share that depends on the position averages to 0."""
        records, axes = np.asarray(models, self._record()), len(self._spacing)
        centres, precisions = records["centre"], np.linalg.inv(records["covariance"])
        pulls = np.einsum("mab,mb->ma", precisions, centres)
        offsets = (pulls * centres).sum(axis=1) + np.trace(precisions, 0, 1, 2) / 12 - axes
        squares = precisions.reshape(-1, axes**2)
        table = np.column_stack([offsets, np.zeros((len(records), 2)), -2 * pulls, squares])
        table *= math.log2(math.e) / 2
        table[:, PIXELS] += self._shape_bits(records)
        table[:, AGAINST] = 1
        table[records["pixels"] == 0] = np.arange(table.shape[1]) == FOR
        return table

    def least_costs(self, sums: Floats) -> Floats:
        models = self.estimate(sums)
        as_objects = sums[:, AGAINST] + models["pixels"] * self._shape_bits(models)
        return np.where(models["pixels"] > 0, as_objects, sums[:, FOR])

    def _shape_bits(self, records: Array) -> Floats:
        """The mean over each object's pixels."""
        axes = len(self._spacing)
        variances = np.linalg.eigvalsh(records["covariance"] * np.outer(*[self._spacing] * 2))
        half_axes = np.sqrt((axes + 2) * variances)
        areas = unit_ball(axes) * half_axes.prod(axis=1) / self._spacing.prod()
        misfit = np.log2(areas / np.where(records["pixels"], records["pixels"], 1))
        counted = areas * np.minimum(LONGEST * half_axes[:, -2] / half_axes[:, -1], 1)
        return np.asarray(misfit + self.size_weight * np.log2(counted / self._foreground.area))

    def _record(self) -> np.dtype[np.void]:
        axes = len(self._spacing)
        fields = ("pixels", float), ("centre", float, (axes,)), ("covariance", float, (axes, axes))
        return np.dtype(list(fields))

    def background(self, count: float) -> Model:
        axes = len(self._spacing)
        return np.array((0, np.zeros(axes), np.eye(axes)), self._record())[()]

    def is_background(self, model: Model) -> bool:
        return not model["pixels"]

    def relief(self, sites: Sites) -> Floats:
        return self._foreground.relief

    def parameter_count(self, model: Model) -> float:
        return len(self._spacing) * (len(self._spacing) + 3) / 2

    def centre(self, model: Model) -> Floats:
        return np.asarray(model["centre"] * self._spacing)

    def describe(self, model: Model) -> Any:
        """The ellipse in the units of the spacing, with its longest half axis first."""
        if self.is_background(model):
            return "background"
        covariance = model["covariance"] * np.outer(self._spacing, self._spacing)
        variances, directions = np.linalg.eigh(covariance)
        return {
            "centre": self.centre(model),
            "half_axes": np.sqrt((len(variances) + 2) * variances[::-1]),
            "directions": directions.T[::-1],
        }


@kernel
def _fill_statistics(samples: Floats, rows: Floats) -> None:
    axes = samples.shape[1] - 1
    for site in range(len(samples)):
        evidence = samples[site, 0]
        rows[site, PIXELS] = 1.0
        rows[site, FOR], rows[site, AGAINST] = max(evidence, 0.0), max(-evidence, 0.0)
        for a in range(axes):
            rows[site, MOMENTS + a] = samples[site, 1 + a]
            for b in range(axes):
                product = rows[site, MOMENTS + a] * samples[site, 1 + b]
                rows[site, MOMENTS + axes * (1 + a) + b] = product
