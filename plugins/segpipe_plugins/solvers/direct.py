"""Solvers that fit one model to all the sites."""

from typing import ClassVar

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from segpipe import Energy, Solution, Solver
from segpipe.capabilities import Residuals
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
    """The last sigma, in the points' units. Smaller ignores more points."""
    annealing: float = Field(0.9, ge=0, lt=1)
    """The factor on sigma at each step. Nearer 1 is slower and safer; 0 starts at the last
    sigma."""
    iterations: PositiveInt = 20
    """The number of fits at the last sigma. More converge further."""

    def solve(self, energy: Energy, rng: np.random.Generator, start: Solution | None) -> Solution:
        weights = np.ones(len(energy))
        sigma, left = np.inf, self.iterations
        models = [model for model in energy.fit(weights[None]) if model is not None]
        labels = np.full(len(energy), -1)
        while models:
            residuals = Residuals(energy.term).residual_table(models, energy.samples)[:, 0]
            sigma = max(self.sigma, self.annealing * min(sigma, 2 * float(residuals.max())))
            if not left:
                labels[residuals <= OUTLYING * sigma] = 0
                break
            left -= bool(sigma == self.sigma)
            models = energy.refit((1 + (residuals[None] / sigma) ** 2) ** -2, models)
        return solution(energy, models, labels, [])
