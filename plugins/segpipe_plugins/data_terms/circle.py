from typing import Any

import numpy as np

from segpipe import Model
from segpipe.arrays import Bools, Floats
from segpipe.jit import kernel
from segpipe.shapes import BatchShape, Cloud, Spread
from segpipe_plugins.data_terms.shapes.algebraic import taubin

LARGEST = 1000.0  # In scenes. Beyond this radius, the points are collinear.
STEPS = 4


class Circle(BatchShape):
    """Points at one `radius` from a `centre`, by their geometric error. Its extent is all of it."""

    name = "circle"
    least_points = 3

    def solve(self, cloud: Cloud, weights: Floats, spread: Spread) -> Floats:
        """(x, y, radius): Taubin's fit, then Gauss-Newton steps."""
        square, *linear, constant = taubin(cloud, weights, _equations).T
        centres = np.array(linear) / (-2 * square)
        shapes = np.column_stack([*centres, np.sqrt((centres**2).sum(axis=0) - constant / square)])
        _descend(cloud.points, weights, shapes)
        return shapes

    def is_sound(self, shapes: Floats, spread: Spread) -> Bools:
        return np.asarray((shapes[:, 2] > 1e-7) & (shapes[:, 2] < LARGEST))

    def squared_distances(self, shapes: Floats, cloud: Cloud) -> Floats:
        return cloud.measured(_measure, shapes)

    def extents(self, shapes: Floats, spread: Spread, sigmas: Floats) -> tuple[Floats, Floats]:
        return np.log2(2 * np.pi * (shapes[:, 2] + sigmas)), np.zeros((len(shapes), 3))

    def explain(self, model: Floats) -> dict[str, Any]:
        shape = self.shapes_of(model) * self.scene.size
        return {"centre": shape[:2] + self.scene.centre, "radius": shape[2]}

    def outline(self, model: Model) -> Floats:
        circle = self.explain(model)
        angles = np.linspace(0, 2 * np.pi, 181)
        around = np.column_stack([np.cos(angles), np.sin(angles)])
        return np.asarray(circle["centre"] + circle["radius"] * around)

    def hough_point(self, model: Model) -> Floats:
        return self.shapes_of(model)


def _equations(points: Floats) -> Floats:
    x, y = points
    return np.array([[x * x + y * y, x, y, np.ones_like(x)]])


@kernel
def _measure(shapes: Floats, points: Floats, squares: Floats) -> None:
    for shape in range(len(shapes)):
        across, down, radius = shapes[shape]
        for point in range(points.shape[1]):
            x, y = points[0, point] - across, points[1, point] - down
            squares[shape, point] = (np.sqrt(x * x + y * y) - radius) ** 2


@kernel
def _descend(points: Floats, weights: Floats, shapes: Floats) -> None:
    """The best radius is the mean distance, which leaves two unknowns."""
    for shape in range(len(shapes)):
        for turn in range(STEPS + 1):
            n = r = u = v = uu = uv = vv = ur = vr = 0.0
            for point in range(points.shape[1]):
                weight = weights[shape, point]
                if weight > 0:
                    x, y = points[0, point] - shapes[shape, 0], points[1, point] - shapes[shape, 1]
                    distance = np.sqrt(x * x + y * y) + 1e-300
                    x, y = x / distance, y / distance
                    n, r, u, v = n + weight, r + weight * distance, u + weight * x, v + weight * y
                    uu, uv, vv = uu + weight * x * x, uv + weight * x * y, vv + weight * y * y
                    ur, vr = ur + weight * x * distance, vr + weight * y * distance
            uu, uv, vv = uu - u * u / n, uv - u * v / n, vv - v * v / n
            ur, vr = ur - u * r / n, vr - v * r / n
            shapes[shape, 2], determinant = r / n, uu * vv - uv * uv
            across, down = (vv * ur - uv * vr) / determinant, (uu * vr - uv * ur) / determinant
            if turn == STEPS or not 1e-7 < abs(across) + abs(down) < r / n:
                break
            shapes[shape, 0] += across
            shapes[shape, 1] += down
