"""Fits in closed form, for shapes whose equations are linear in their parameters."""

from collections.abc import Callable

import numpy as np

from segpipe.arrays import Floats
from segpipe.jit import inline, kernel
from segpipe.shapes import Cloud

RIDGE = 1e-12
ITERATIONS = 6
# Takes (coordinates, ...) points, and gives (equations, parameters, ...) coefficients.
Equations = Callable[[Floats], Floats]


def taubin(cloud: Cloud, weights: Floats, equations: Equations, singular: bool = False) -> Floats:
    """Parameters of unit length for each group. `singular` asks for a 3x3 matrix of rank 2.

    It minimises the summed squares of the equations over the summed squares of their gradients.
    Unlike plain algebraic least squares, that does not depend on the points' origin or scale.
    """
    if "taubin" not in cloud.memo:
        points = cloud.points[:, None]
        steps = np.eye(len(cloud.points))[..., None] / 2
        # The equations are quadratic in a point, so central differences are exact.
        parts = equations(points), equations(points + steps) - equations(points - steps)
        rows = (
            each.transpose(3, 1, 0, 2).reshape(points.shape[2], each.shape[1], -1) for each in parts
        )
        cloud.memo["taubin"] = np.stack([each @ each.mT.copy() for each in rows], axis=1)
    products = cloud.memo["taubin"]
    sums = (weights @ products.reshape(len(products), -1)).reshape(-1, *products.shape[1:])
    shapes = np.empty((len(weights), products.shape[2]))
    _least_vectors(sums, singular, np.empty((3, products.shape[2])), shapes)
    return shapes


@inline
def _factorise(matrix: Floats) -> None:
    """Cholesky's, in the lower triangle, with one over its diagonal."""
    trace = 0.0
    for row in range(len(matrix)):
        trace += matrix[row, row]
    for row in range(len(matrix)):
        for column in range(row + 1):
            value = matrix[row, column]
            for earlier in range(column):
                value -= matrix[row, earlier] * matrix[column, earlier]
            if column < row:
                matrix[row, column] = value * matrix[column, column]
            else:
                matrix[row, row] = 1 / np.sqrt(max(value, 0) + RIDGE * trace)


@inline
def _divide(factor: Floats, vector: Floats) -> None:
    for row in range(len(vector)):
        value = vector[row]
        for column in range(row):
            value -= factor[row, column] * vector[column]
        vector[row] = value * factor[row, row]
    for row in range(len(vector) - 1, -1, -1):
        vector[row] *= factor[row, row]
        for column in range(row):
            vector[column] -= factor[row, column] * vector[row]


@inline
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for index in range(len(a)):
        total += a[index] * b[index]
    return total


@kernel
def _least_vectors(sums: Floats, singular: bool, work: Floats, shapes: Floats) -> None:
    """Inverse iteration; then Newton's steps to a determinant of 0, by the least rise in error."""
    right_side, cofactors, step = work[0], work[1], work[2]
    for group in range(len(shapes)):
        squares, gradients, shape = sums[group, 0], sums[group, 1], shapes[group]
        _factorise(squares)
        for index in range(len(shape)):
            shape[index] = 1 + 0.37 * index**2
        for _ in range(ITERATIONS):
            for index in range(len(shape)):
                step[index] = right_side[index] = _dot(gradients[index], shape)
            _divide(squares, step)
            scale = 1 / np.sqrt(_dot(step, step))
            for index in range(len(shape)):
                shape[index] = step[index] * scale
        for _ in range(ITERATIONS * singular):
            for index in range(9):
                down, below = (index // 3 + 1) % 3 * 3, (index // 3 + 2) % 3 * 3
                right, beyond = (index + 1) % 3, (index + 2) % 3
                cofactors[index] = shape[down + right] * shape[below + beyond]
                cofactors[index] -= shape[down + beyond] * shape[below + right]
                step[index] = cofactors[index]
            determinant = _dot(cofactors, shape) / 3
            if abs(determinant) < 1e-13:
                break
            _divide(squares, step)
            along = _dot(right_side, step) / _dot(
                right_side, shape
            )  # Shrinking the matrix is no cure.
            for index in range(9):
                step[index] -= along * shape[index]
            length = determinant / _dot(cofactors, step)
            for index in range(9):
                shape[index] -= length * step[index]
