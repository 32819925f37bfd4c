from typing import Any, Self

import numpy as np
from pydantic import Field, PositiveFloat

from segpipe import Sites
from segpipe.arrays import Floats
from segpipe_plugins.data_terms.shapes.cloud import Cloud, Spread
from segpipe_plugins.data_terms.shapes.shape import Shape

FAINT = 0.006  # A component below this share of the first is mostly noise, and is not whitened.


class RigidMotion(Shape):
    """Trajectories on one rigid body, which under an affine camera fill a 3-D affine subspace.

    A trajectory (x1, y1, x2, y2, ...) is near `mean` + a combination of the three rows of `basis`.
    """

    name = "rigid_motion"
    names = ("x{}", "y{}")
    along = 3
    freedoms = 12
    least_points = 4

    components: int = Field(6, ge=4, le=40)
    """Only so many principal components of the trajectories count. The rest are mostly a tracker's
    drift, which is not independent from frame to frame."""
    drift: PositiveFloat = 0.0005
    """As a share of the scene's size. Where a body strays from its subspace by more, as perspective
    makes it, that direction counts for less."""

    def prepare(self, sites: Sites, rng: np.random.Generator) -> Self:
        term = super().prepare(sites, rng)
        offsets = sites.samples - term.scene.centre
        term.state["mean"] = mean = offsets.mean(axis=0)
        axes = np.linalg.eigh((offsets - mean).T @ (offsets - mean))[1]
        term.state["axes"] = axes[:, ::-1][:, : self.components]
        return term

    def locate(self, points: Floats) -> Floats:
        """Whitened, since independent motions then lie in orthogonal subspaces."""
        left, sizes, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
        return np.asarray(left * sizes / (np.hypot(sizes, FAINT * sizes[0]) + 1e-300))

    def dimensions(self) -> int:
        return int(self.state["axes"].shape[1])

    def embed(self, samples: Floats) -> Floats:
        offsets = (samples - self.scene.centre - self.state["mean"]) / self.scene.size
        return np.asarray(offsets @ self.state["axes"] / np.sqrt(samples.shape[1] / 2))

    def solve(self, cloud: Cloud, weights: Floats, spread: Spread) -> Floats:
        """Each normal of the subspace, with its offset; shorter where the body strays further."""
        variances, axes = np.linalg.eigh(np.nan_to_num(spread.covariances))
        logs = np.log(variances[:, : -self.along].clip(0) + self.drift**2) / 2
        scales = np.exp(logs.mean(axis=1, keepdims=True) - logs)
        normals = axes.mT[:, : -self.along] * scales[..., None]
        return np.dstack([normals, -normals @ spread.means[..., None]]).reshape(len(normals), -1)

    def squared_distances(self, shapes: Floats, cloud: Cloud) -> Floats:
        squares = cloud.squared_offsets(shapes.reshape(-1, self.dimensions() + 1))
        return np.asarray(squares.reshape(len(shapes), -1, squares.shape[1]).sum(axis=1))

    def explain(self, model: Floats) -> dict[str, Any]:
        normals = self.shapes_of(model).reshape(-1, self.dimensions() + 1)
        axes = self.state["axes"]
        nearest = -np.linalg.pinv(normals[:, :-1]) @ normals[:, -1]
        nearest *= self.scene.size * np.sqrt(len(axes) / 2)
        basis = np.linalg.svd(normals[:, :-1])[2][-self.along :] @ axes.T
        return {"mean": axes @ nearest + self.state["mean"] + self.scene.centre, "basis": basis}
