"""Points that were moved onto their curves or surfaces."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from segpipe.arrays import Floats, Ints
from segpipe.graphcut.problem import EnergyParts
from segpipe.results.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Smoothing(Result):
    """What `segpipe.fit` returns for the `curves` and `surfaces` presets."""

    labels: Ints  # Each row's smooth piece, from the largest; 0 for an outlier.
    points: Floats  # Each row moved onto its tangent. Outliers stay.
    normals: Floats  # Of unit length, away from their piece's mean; zero for an outlier.
    sigma: float
    history: list[EnergyParts] = field(repr=False)
    data: Floats = field(repr=False)

    @property
    def models(self) -> list[dict[str, Any]]:
        counts = np.bincount(self.labels)[1:].tolist()
        return [{"kind": "piece", "points": count, "sigma": self.sigma} for count in counts]

    @property
    def tangents(self) -> Floats:
        """For a curve: the normals, turned by a right angle."""
        return self.normals[:, ::-1] * (1, -1)

    def figure(self, smoothed: bool = True) -> Figure:
        from segpipe.report.scatter import points_figure

        return points_figure(self.points if smoothed else self.data, self.labels * smoothed)
