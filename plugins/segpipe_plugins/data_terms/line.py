import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from pydantic import PositiveFloat, field_validator

from segpipe import Model, Options
from segpipe.arrays import Bools, Floats
from segpipe.shapes import BatchShape, Cloud, Noise, Spread


class Direction(Options):
    angle: float = 0.0
    """The direction in degrees, from the x axis towards the y axis."""
    spread: PositiveFloat = 5.0
    """Its standard deviation in degrees. Smaller holds the lines closer to it."""


class Line(BatchShape):
    """Points along a straight line: `normal` . (x, y) = `offset`, between two `ends`."""

    name = "line"
    least_points = 2

    error: Literal["perpendicular", "vertical", "absolute"] = "perpendicular"
    """What the fit minimises: total least squares, ordinary least squares, or the absolute vertical
    error, which gives the median line."""
    covariance: tuple[tuple[float, float], tuple[float, float]] | None = None
    """The 2x2 covariance of the points' noise, up to a factor. The perpendicular error is then the
    Mahalanobis distance."""
    prior: Direction | None = None
    """A preferred direction for the MAP fit, as {angle, spread} in degrees. A smaller spread holds
    the lines closer to it."""

    @field_validator("covariance")
    @classmethod
    def _is_positive(cls, given: Any) -> Any:
        if given and (given[0][1] != given[1][0] or np.linalg.eigvalsh(given)[0] <= 0):
            raise ValueError("give a symmetric matrix that is positive definite")
        return given

    def scatter(self) -> Noise:
        return Noise("laplace" if self.error == "absolute" else self.noise, 1, self.freedom)

    def solve(self, cloud: Cloud, weights: Floats, spread: Spread) -> Floats:
        """(a, b, c), scaled so that ax + by + c is the error."""
        metric = np.diag([0.0, 1.0])
        if self.error == "perpendicular":
            metric = np.array(self.covariance or np.eye(2))
            metric /= np.sqrt(np.linalg.det(metric))
        normals = _least(spread.covariances, metric)
        if self.prior:
            variances = np.einsum("ga,gab,gb->g", normals, spread.covariances, normals)
            variances = (self.sigma / self.scene.size) ** 2 if self.sigma else variances
            prior_weight = variances / spread.counts / math.radians(self.prior.spread) ** 2
            preferred = np.outer(*[self._preferred()] * 2)
            normals = _least(spread.covariances + prior_weight[:, None, None] * preferred, metric)
        return np.column_stack([normals, -(normals * spread.means).sum(axis=1)])

    def is_sound(self, shapes: Floats, spread: Spread) -> Bools:
        xx, yy = spread.covariances[:, 0, 0], spread.covariances[:, 1, 1]
        return np.asarray((xx + yy if self.error == "perpendicular" else xx) > 1e-14)

    def squared_distances(self, shapes: Floats, cloud: Cloud) -> Floats:
        return cloud.squared_offsets(shapes)

    def model_bits(self, models: Sequence[Model]) -> Floats:
        if not self.prior:
            return super().model_bits(models)
        normals = self.shapes_of(np.array(models))[:, :2]
        sines = normals @ self._preferred() / np.hypot(*normals.T)
        bits: Floats = (sines / math.radians(self.prior.spread)) ** 2 / math.log(4)
        return super().model_bits(models) + bits

    def explain(self, model: Floats) -> dict[str, Any]:
        (centre, size, _), (axis,) = self.scene, self.axes_of(model)
        a, b, c = self.shapes_of(model)
        a, b, c = np.array([a, b, c]) / (math.hypot(a, b) * np.sign(b or a))
        normal, along = np.array([a, b]), np.array([b, -a])
        # Evenly spread points reach root 3 deviations from their mean.
        reach = (np.array([-1, 1]) * 3**0.5 - axis[2] + c * normal @ axis[:2]) / (along @ axis[:2])
        ends = (np.outer(np.sort(reach), along) - c * normal) * size + centre
        return {"normal": normal, "offset": normal @ centre - c * size, "ends": ends}

    def outline(self, model: Model) -> Floats:
        return np.asarray(self.explain(model)["ends"])

    def hough_point(self, model: Model) -> Floats:
        """Twice the normal's angle as a point on a circle, and the line's point nearest the centre.

        Unlike an angle and an offset, these have no seam.
        """
        a, b, c = self.shapes_of(model) / np.hypot(*self.shapes_of(model)[:2])
        return np.array([(a * a - b * b) / 6, a * b / 3, -c * a, -c * b])

    def _preferred(self) -> Floats:
        angle = math.radians(self.prior.angle if self.prior else 0)
        return np.array([math.cos(angle), math.sin(angle)])


def _least(scatters: Floats, metric: Floats) -> Floats:
    """The n with the least n' scatter n among those with n' metric n = 1."""
    xx, xy, yy = scatters[:, 0, 0], scatters[:, 0, 1], scatters[:, 1, 1]
    # It is the leading eigenvector of the scatter's adjugate times the metric.
    (a, b), (c, d) = np.einsum("abg,bc->acg", np.array([[yy, -xy], [-xy, xx]]), metric)
    lesser = (a + d) / 2 - np.sqrt(np.maximum((a - d) ** 2 / 4 + b * c, 0))
    normals = np.where(a > d, [a - lesser, c], [b, d - lesser])
    lengths = np.sqrt((metric @ normals * normals).sum(axis=0))
    return np.asarray((normals / lengths).T)
