from typing import Any

import numpy as np

from segpipe.arrays import Bools, Floats
from segpipe.jit import kernel
from segpipe.shapes import Cloud, Spread
from segpipe_plugins.data_terms.shapes.algebraic import taubin
from segpipe_plugins.data_terms.shapes.views import TwoViews

MOST_ZOOM = 8.0
MOST_STRETCH = 8.0


class Homography(TwoViews):
    """Matches on one plane: `matrix` maps (x1, y1, 1) to a multiple of (x2, y2, 1).

    A fit is refused if its points are collinear, or if it mirrors them or crushes them.
    """

    name = "homography"
    codimension = 2
    least_points = 4

    def solve(self, cloud: Cloud, weights: Floats, spread: Spread) -> Floats:
        return taubin(cloud, weights, _equations)

    def squared_distances(self, shapes: Floats, cloud: Cloud) -> Floats:
        return cloud.measured(_sampson, shapes)

    def is_sound(self, shapes: Floats, spread: Spread) -> Bools:
        matrices = shapes.reshape(-1, 3, 3)
        mapped = matrices[..., :2] @ spread.means[:, :2, None] + matrices[..., 2:]
        # The map's derivative at the points' mean.
        local = matrices[:, :2, :2] - mapped[:, :2] / mapped[:, 2:] * matrices[:, 2:, :2]
        local /= mapped[:, 2:]
        area = local[:, 0, 0] * local[:, 1, 1] - local[:, 0, 1] * local[:, 1, 0]
        even = np.square(local).sum(axis=(1, 2)) < MOST_STRETCH * area
        sound: Bools = even & (abs(np.log(area)) < 2 * np.log(MOST_ZOOM))
        return sound & super().is_sound(shapes, spread)

    def explain(self, model: Floats) -> dict[str, Any]:
        first, second = self.normalisers()
        matrix = np.linalg.solve(second, self.shapes_of(model).reshape(3, 3) @ first)
        return {"matrix": matrix / (matrix[2, 2] or 1)}


def _equations(points: Floats) -> Floats:
    x, y, u, v = points
    point = np.array([x, y, np.ones_like(x)])
    return np.array(
        [np.vstack([point, 0 * point, -u * point]), np.vstack([0 * point, point, -v * point])]
    )


@kernel
def _sampson(shapes: Floats, points: Floats, squares: Floats) -> None:
    for shape in range(len(shapes)):
        h0, h1, h2, h3, h4, h5, h6, h7, h8 = shapes[shape]
        for point in range(points.shape[1]):
            x, y, u, v = points[0, point], points[1, point], points[2, point], points[3, point]
            depth = h6 * x + h7 * y + h8
            across, down = h0 * x + h1 * y + h2 - u * depth, h3 * x + h4 * y + h5 - v * depth
            ax, ay, dx, dy = h0 - u * h6, h1 - u * h7, h3 - v * h6, h4 - v * h7
            aa = ax * ax + ay * ay + depth * depth
            ad = ax * dx + ay * dy
            dd = dx * dx + dy * dy + depth * depth
            error = dd * across * across - 2 * ad * across * down + aa * down * down
            squares[shape, point] = abs(error) / (abs(aa * dd - ad * ad) + 1e-300)
