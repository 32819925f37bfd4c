from typing import Any, Self

import numpy as np
from pydantic import Field, PositiveFloat

from segpipe import Sites
from segpipe.arrays import Floats
from segpipe.shapes import BatchShape, Box, Cloud, Spread

SUBSPACE = 3  # Its dimensions.
FAINT = 0.006  # A component below this share of the first is mostly noise, and is not whitened.


class RigidMotion(BatchShape):
    """Trajectories on one rigid body, which under an affine camera fill a 3-D affine subspace.

    A trajectory (x1, y1, x2, y2, ...) is near `mean` + a combination of the three rows of `basis`.
    """

    name = "rigid_motion"
    columns = ("x{}", "y{}")
    freedoms = 12
    least_points = 4

    components: int = Field(6, ge=4, le=40)
    """The number of the trajectories' principal components that count. Raise it for many bodies;
    the last ones are mostly a tracker's drift."""
    drift: PositiveFloat = 0.0005
    """A share of the scene's size. A direction in which a body strays from its subspace by more, as
    under perspective, counts for less. Lower it to forgive more."""

    _mean: Floats
    _axes: Floats  # The principal components, as columns.

    def prepare(self, sites: Sites, rng: np.random.Generator) -> Self:
        term = self.model_copy()
        offsets = sites.samples - Box.of(sites).centre
        term._mean = mean = offsets.mean(axis=0)
        axes = np.linalg.eigh((offsets - mean).T @ (offsets - mean))[1]
        term._axes = axes[:, ::-1][:, : self.components]
        return super(RigidMotion, term).prepare(sites, rng)

    def own_dimensions(self) -> int:
        return SUBSPACE

    def locate(self, points: Floats) -> Floats:
        """Whitened, since independent motions then lie in orthogonal subspaces."""
        left, sizes, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
        return np.asarray(left * sizes / (np.hypot(sizes, FAINT * sizes[0]) + 1e-300))

    def dimensions(self) -> int:
        return int(self._axes.shape[1])

    def embed(self, samples: Floats) -> Floats:
        offsets = (samples - self.scene.centre - self._mean) / self.scene.size
        return np.asarray(offsets @ self._axes / np.sqrt(samples.shape[1] / 2))

    def solve(self, cloud: Cloud, weights: Floats, spread: Spread) -> Floats:
        """Each normal of the subspace, with its offset; shorter where the body strays further."""
        variances, axes = np.linalg.eigh(np.nan_to_num(spread.covariances))
        logs = np.log(variances[:, :-SUBSPACE].clip(0) + self.drift**2) / 2
        scales = np.exp(logs.mean(axis=1, keepdims=True) - logs)
        normals = axes.mT[:, :-SUBSPACE] * scales[..., None]
        return np.dstack([normals, -normals @ spread.means[..., None]]).reshape(len(normals), -1)

    def squared_distances(self, shapes: Floats, cloud: Cloud) -> Floats:
        squares = cloud.squared_offsets(shapes.reshape(-1, self.dimensions() + 1))
        return np.asarray(squares.reshape(len(shapes), -1, squares.shape[1]).sum(axis=1))

    def explain(self, model: Floats) -> dict[str, Any]:
        normals = self.shapes_of(model).reshape(-1, self.dimensions() + 1)
        axes = self._axes
        nearest = -np.linalg.pinv(normals[:, :-1]) @ normals[:, -1]
        nearest *= self.scene.size * np.sqrt(len(axes) / 2)
        basis = np.linalg.svd(normals[:, :-1])[2][-SUBSPACE:] @ axes.T
        return {"mean": axes @ nearest + self._mean + self.scene.centre, "basis": basis}
