"""What the terms on matches between two views share."""

from typing import ClassVar

import numpy as np

from segpipe.arrays import Bools, Floats
from segpipe.shapes import BatchShape, Spread

COLLINEAR = 1e-4  # Points are, where their least variance is this share of their most.


class TwoViews(BatchShape):
    """A distance is Sampson's: how far a match must move, in both views together, to fit."""

    columns: ClassVar[tuple[str, ...]] = ("x1", "y1", "x2", "y2")

    def is_sound(self, shapes: Floats, spread: Spread) -> Bools:
        """In neither view are the points on one line."""
        flat = spread.covariances.reshape(-1, 16)
        xx, xy, yy = flat[:, 0::10], flat[:, 1::10], flat[:, 5::10]
        return np.asarray((xx * yy - xy**2 > COLLINEAR * (xx + yy) ** 2 + 1e-24).all(axis=1))

    def normalisers(self) -> list[Floats]:
        """For each view, the matrix from its pixels to a cloud's units."""
        (centre, size, _), matrices = self.scene, []
        for x, y in centre.reshape(2, 2):
            matrices.append(np.array([[1, 0, -x], [0, 1, -y], [0, 0, size]]) / size)
        return matrices
