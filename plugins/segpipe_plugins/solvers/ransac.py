import numpy as np
from pydantic import PositiveInt

from segpipe import Energy, Model, Solution
from segpipe.capabilities import Residuals
from segpipe_plugins.solvers.consensus import Consensus, solution


class Ransac(Consensus):
    """The one model, of many from random samples, with the most inliers; refitted to those."""

    name = "ransac"

    def most_models(self) -> int:
        return 1

    def solve(self, energy: Energy, rng: np.random.Generator, start: Solution | None) -> Solution:
        labels = np.full(len(energy), -1)
        limit, enough = self.limit(energy), self.enough(energy)
        models: list[Model] = []
        proposals: list[Model] = []
        while len(models) < self.most_models() and (free := labels < 0).sum() >= enough:
            hypotheses, residuals = self.hypotheses(energy, rng, np.flatnonzero(free))
            counts = np.count_nonzero(residuals <= limit, axis=0)
            proposals = proposals or hypotheses
            if counts.max(initial=0) < enough:
                break
            best, inliers = int(counts.argmax()), free.copy()
            inliers[free] = residuals[:, best] <= limit
            (model,) = energy.refit(inliers[None], [hypotheses[best]])
            taken = free & (
                Residuals(energy.term).residual_table([model], energy.samples)[:, 0] <= limit
            )
            if taken.sum() < enough:
                model, taken = hypotheses[best], inliers
            labels[taken] = len(models)
            models.append(model)
        return solution(energy, models, labels, proposals)


class SequentialRansac(Ransac):
    """RANSAC again and again, each time on the points that are left (Torr)."""

    name = "sequential_ransac"

    models: PositiveInt = 100
    """The largest number of models."""

    def most_models(self) -> int:
        return self.models
