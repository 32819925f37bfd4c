"""The regions of a tile: PEARL from region merging, on squared error + boundaries + planes."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from segpipe import AdditiveTerm, Energy, Sites
from segpipe.arrays import Array, Floats, Ints
from segpipe_plugins.data_terms.shapes.slopes import plane_through
from segpipe_plugins.regularizers.label_cost import LabelCost
from segpipe_plugins.regularizers.potts import Potts
from segpipe_plugins.solvers.pearl import Pearl

EDGE_BITS = 1.2
REGION_BITS = 30.0
PIXELS_PER_CELL = 50
RIDGE = 0.5  # A ridge on the slopes, which settles those of a thin region.
BAND = 2


class Planar(AdditiveTerm):
    """The squared error about a plane in each channel. A sample is (1, row, column, channels)."""

    name: ClassVar[str] = "planar"

    def samples(self, sites: Sites) -> Floats:
        return np.column_stack([np.ones(len(sites), np.float32), sites.positions, sites.samples])

    def statistics(self, samples: Floats) -> Floats:
        """The six products of 1, row and column; each channel times those three; their squares."""
        columns = samples.T.astype(float)
        moments = np.empty((3 * len(columns) - 2, len(samples)))
        moments[:3] = columns[:3]
        moments[3:5], moments[5] = columns[1] * columns[1:3], columns[2] ** 2
        moments[6:-1] = (columns[3:, None] * columns[:3]).reshape(-1, len(samples))
        moments[-1] = np.einsum("cs,cs->s", columns[3:], columns[3:])
        return moments.T

    def estimate(self, sums: Floats) -> Array:
        """(channels, 3) for each row: the value at the origin, and the two slopes."""
        products = np.moveaxis(sums[:, 6:-1].reshape(len(sums), -1, 3), 2, 0)
        down, across, origin = plane_through(sums[:, :6, None].swapaxes(0, 1), products, RIDGE)
        return np.stack([origin, down, across], axis=2)

    def coefficients(self, models: Sequence[Any] | Array) -> Floats:
        planes = np.asarray(models)
        first, second = np.triu_indices(3)
        squares = (planes[..., first] * planes[..., second]).sum(axis=1) * (1 + (first != second))
        return np.column_stack(
            [squares, -2 * planes.reshape(len(planes), -1), np.ones(len(planes))]
        )


def energy_of(colours: Floats) -> Energy:
    """The energy at lambda = 1. Its superpixels and their merging serve every other lambda too."""
    regularizers = Potts(weight=EDGE_BITS), LabelCost(cost=REGION_BITS)
    return Energy.of(Sites.of_image(colours), Planar(), regularizers)


def regions(energy: Energy, lambda_: float) -> Ints:
    cells = 16 + len(energy) // PIXELS_PER_CELL
    solver = Pearl(start="merging", sources=(), iterations=1, cells=cells, band=BAND)
    return solver.solve(energy.scaled(1 / lambda_), np.random.default_rng(0), None).labels
