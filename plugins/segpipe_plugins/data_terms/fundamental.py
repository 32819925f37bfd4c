from typing import Any

import numpy as np

from segpipe.arrays import Floats
from segpipe.jit import kernel
from segpipe.shapes import Cloud, Spread
from segpipe_plugins.data_terms.shapes.algebraic import taubin
from segpipe_plugins.data_terms.shapes.views import TwoViews


class Fundamental(TwoViews):
    """Matches on one rigid body: (x2, y2, 1) `matrix` (x1, y1, 1) = 0, with a matrix of rank 2.

    A fit is refused if its points are collinear. Those on one plane get one of the many that fit.
    """

    name = "fundamental"
    freedoms = 7
    least_points = 8
    roundness = 0.1  # Or each face of a body would be a model.

    def solve(self, cloud: Cloud, weights: Floats, spread: Spread) -> Floats:
        return taubin(cloud, weights, _equations, singular=True)

    def squared_distances(self, shapes: Floats, cloud: Cloud) -> Floats:
        return cloud.measured(_sampson, shapes)

    def explain(self, model: Floats) -> dict[str, Any]:
        first, second = self.normalisers()
        left, sizes, right = np.linalg.svd(self.shapes_of(model).reshape(3, 3))
        matrix = second.T @ (left[:, :2] * sizes[:2]) @ right[:2] @ first
        matrix /= abs(matrix).max()  # The norm squares its entries, which may overflow.
        return {"matrix": matrix / np.linalg.norm(matrix)}


def _equations(points: Floats) -> Floats:
    x, y, u, v = points
    return np.array([[u * x, u * y, u, v * x, v * y, v, x, y, np.ones_like(x)]])


@kernel
def _sampson(shapes: Floats, points: Floats, squares: Floats) -> None:
    for shape in range(len(shapes)):
        f0, f1, f2, f3, f4, f5, f6, f7, f8 = shapes[shape]
        for point in range(points.shape[1]):
            x, y, u, v = points[0, point], points[1, point], points[2, point], points[3, point]
            by_u, by_v = f0 * x + f1 * y + f2, f3 * x + f4 * y + f5
            by_x, by_y = f0 * u + f3 * v + f6, f1 * u + f4 * v + f7
            error = u * by_u + v * by_v + f6 * x + f7 * y + f8
            slope = by_u * by_u + by_v * by_v + by_x * by_x + by_y * by_y
            squares[shape, point] = error * error / (slope + 1e-300)
