from typing import ClassVar

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from segpipe import Energy, Solution
from segpipe.contracts.data_term import Model
from segpipe_plugins.solvers.consensus import Consensus, solution

SHIFTS = 15


class Hough(Consensus):
    """Random samples vote for models, and mean shift finds the modes of the votes.

    From the highest mode down, each takes the free points within the threshold, if they are enough.
    """

    name = "hough"
    needs: ClassVar[tuple[str, ...]] = ("residuals", "hough_point")

    iterations: PositiveInt = 5000
    """How many votes there are."""
    bandwidth: PositiveFloat = 0.02
    """Of mean shift, as a share of the scene's size."""
    models: PositiveInt = 100
    """The most that it finds."""

    def solve(self, energy: Energy, rng: np.random.Generator, start: Solution | None) -> Solution:
        from scipy.spatial import KDTree

        hypotheses, residuals = self.hypotheses(energy, rng, local=True)
        kinds = list(map(energy.term.kind_of, hypotheses))
        modes: list[tuple[int, int]] = []
        for term in {id(term): term for term, _ in kinds}.values():
            own = np.array([n for n, (kind, _) in enumerate(kinds) if kind is term])
            votes = np.array([term.hough_point(kinds[n][1]) for n in own])
            tree, places = KDTree(votes), votes
            for _ in range(SHIFTS):
                near = tree.query_ball_point(places, self.bandwidth)
                windows = {tuple(each): len(each) for each in near}  # Those that met go on as one.
                places = np.array([votes[list(window)].mean(axis=0) for window in windows])
            modes += zip(windows.values(), own[tree.query(places)[1]], strict=True)
        labels = np.full(len(energy), -1)
        limit, enough = self.limit(energy), self.enough(energy)
        models: list[Model] = []
        for _, number in sorted(modes, reverse=True):
            inliers = (residuals[:, number] <= limit) & (labels < 0)
            if inliers.sum() >= enough and len(models) < self.models:
                labels[inliers] = len(models)
                models += energy.refit(inliers[None], [hypotheses[number]])
        return solution(energy, models, labels, hypotheses)
