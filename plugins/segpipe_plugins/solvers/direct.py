"""Solvers that fit one model to all the sites."""

from typing import ClassVar

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from segpipe import Energy, Solution, Solver
from segpipe_plugins.solvers.consensus import solution

OUTLYING = 3.0  # In sigmas.


class Direct(Solver):
    """One fit to everything: least squares, or maximum likelihood under the term's own noise."""

    name = "direct"

    def solve(self, energy: Energy, rng: np.random.Generator, start: Solution | None) -> Solution:
        (model,) = energy.fit(np.ones((1, len(energy))))
        found = model is not None
        return solution(energy, [model] * found, np.full(len(energy), found - 1), [])


class MEstimator(Solver):
    """One model with the least sum of r^2 / (r^2 + sigma^2), by reweighted least squares.

    Sigma is annealed: it starts wide enough for the sum to have one minimum, and narrows by steps.
    """

    name = "m_estimator"
    needs: ClassVar[tuple[str, ...]] = ("residuals",)

    sigma: PositiveFloat = 1.0
    """The last sigma, in the points' units."""
    annealing: float = Field(0.9, ge=0, lt=1)
    """What each step multiplies sigma by; 0 starts at the last."""
    iterations: PositiveInt = 20
    """How many fits it makes at the last sigma."""

    def solve(self, energy: Energy, rng: np.random.Generator, start: Solution | None) -> Solution:
        weights = np.ones(len(energy))
        sigma, left = np.inf, self.iterations
        models = [model for model in energy.fit(weights[None]) if model is not None]
        labels = np.full(len(energy), -1)
        while models:
            residuals = energy.term.residual_table(models, energy.samples)[:, 0]
            sigma = max(self.sigma, self.annealing * min(sigma, 2 * residuals.max()))
            if not left:
                labels[residuals <= OUTLYING * sigma] = 0
                break
            left -= bool(sigma == self.sigma)
            models = energy.refit((1 + (residuals[None] / sigma) ** 2) ** -2, models)
        return solution(energy, models, labels, [])
