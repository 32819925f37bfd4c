from typing import Any

import numpy as np

from segpipe.arrays import Bools, Floats
from segpipe.shapes import BatchShape, Cloud, Spread

COLLINEAR = 1e-8  # Points are, where their second variance is this share of their first.


class Plane(BatchShape):
    """Points on a plane in space: `normal` . (x, y, z) = `offset`, by perpendicular error."""

    name = "plane"
    columns = ("x", "y", "z")
    least_points = 3

    def solve(self, cloud: Cloud, weights: Floats, spread: Spread) -> Floats:
        normals = np.linalg.eigh(np.nan_to_num(spread.covariances))[1][..., 0]
        return np.column_stack([normals, -(normals * spread.means).sum(axis=1)])

    def is_sound(self, shapes: Floats, spread: Spread) -> Bools:
        variances = np.linalg.eigvalsh(spread.covariances)
        return np.asarray(variances[:, 1] > COLLINEAR * variances[:, 2] + 1e-15)

    def squared_distances(self, shapes: Floats, cloud: Cloud) -> Floats:
        return cloud.squared_offsets(shapes)

    def explain(self, model: Floats) -> dict[str, Any]:
        shape = self.shapes_of(model)
        shape = shape * np.sign(shape[abs(shape[:3]).argmax()])
        return {
            "normal": shape[:3],
            "offset": shape[:3] @ self.scene.centre - shape[3] * self.scene.size,
        }
