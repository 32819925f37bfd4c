"""How points scatter about a shape, in so many `dimensions` across it."""

import math
from typing import Literal, NamedTuple

import numpy as np

from segpipe.arrays import Floats
from segpipe.jit import kernel

Family = Literal["gaussian", "student", "laplace"]
PRIOR_COUNT = 2.0  # The usual noise counts as so many residuals.


class Noise(NamedTuple):
    """A family of distributions of the distance from a shape."""

    family: Family
    dimensions: int
    freedom: float  # Student's degrees.

    def bits(self, squares: Floats, sigmas: Floats) -> Floats:
        """-log2 of the density at (models, points) squared distances, which it overwrites."""
        half, freedom = self.dimensions / 2, self.freedom
        if self.family == "student":
            squares *= 1 / (freedom * sigmas[:, None] ** 2)
            squares += 1
            np.log2(squares, out=squares)
            squares *= freedom / 2 + half
            gammas = math.gamma(freedom / 2) / math.gamma(freedom / 2 + half)
            volume = (freedom * math.pi) ** half * gammas
        elif self.family == "gaussian":
            squares *= 1 / (math.log(4) * sigmas[:, None] ** 2)
            volume = (2 * math.pi) ** half
        else:
            np.sqrt(squares, out=squares)
            squares *= 1 / (math.log(2) * sigmas[:, None])
            volume = 2 * math.pi**half * math.gamma(2 * half) / math.gamma(half)
        squares += (math.log2(volume) + self.dimensions * np.log2(sigmas))[:, None]
        return squares

    def estimate(
        self, squares: Floats, weights: Floats, spent: float, usual: float, fixed: float
    ) -> tuple[Floats, Floats]:
        """Each model's sigma, and the weights of its next least-squares fit.

        The fit has `spent` degrees of freedom. Sigma leans to `usual`, unless it is `fixed`.
        """
        sigmas = np.empty(len(weights))
        robust = np.zeros_like(weights)
        freedom = {"gaussian": 1e12, "student": self.freedom, "laplace": 0.0}[self.family]
        members = np.empty(weights.shape[1] + 1, np.uint32)
        settings = self.dimensions, freedom, spent, usual, fixed
        _estimate(squares, weights, settings, members, sigmas, robust)
        return sigmas, robust


@kernel
def _estimate(
    squares: Floats,
    weights: Floats,
    settings: tuple[int, float, float, float, float],
    members: Floats,
    sigmas: Floats,
    robust: Floats,
) -> None:
    """Laplace's sigma is the mean distance, and Student's takes a few EM steps from there."""
    dimensions, freedom, spent, usual, fixed = settings
    for model in range(len(weights)):
        count, total, distance = 0, 0.0, 0.0
        for point in range(weights.shape[1]):
            members[count] = point
            count += weights[model, point] > 0
        for point in members[:count]:
            total += weights[model, point]
            distance += weights[model, point] * np.sqrt(squares[model, point])
        left = max(dimensions * total - spent, 0) + PRIOR_COUNT
        variance = ((distance + PRIOR_COUNT * usual) / left) ** 2
        for _ in range(3 if freedom else 0):
            scatter = PRIOR_COUNT * usual**2
            for point in members[:count]:
                square = squares[model, point]
                weighted = weights[model, point] * square
                scatter += weighted * (freedom + dimensions) / (freedom + square / variance)
            variance = scatter / left
        sigmas[model] = fixed or np.sqrt(variance)
        for point in members[:count]:
            ratio = squares[model, point] / sigmas[model] ** 2
            influence = freedom / (freedom + ratio) if freedom else 1 / np.sqrt(ratio + 1e-10)
            robust[model, point] = weights[model, point] * influence
