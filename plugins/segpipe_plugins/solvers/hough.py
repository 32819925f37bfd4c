from typing import ClassVar

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from segpipe import Energy, Model, Solution
from segpipe.capabilities import HoughSpace, Kinds
from segpipe_plugins.solvers.consensus import Consensus, solution

SHIFTS = 15


class Hough(Consensus):
    """Random samples vote for models, and mean shift finds the modes of the votes.

    From the highest mode down, each takes the free points within the threshold, if they are enough.
    """

    name = "hough"
    needs: ClassVar[tuple[str, ...]] = ("residuals", "hough_point")

    iterations: PositiveInt = 5000
    """The number of votes. Raise it where there are many outliers."""
    bandwidth: PositiveFloat = 0.02
    """The radius of mean shift, as a share of the scene's size. Larger joins close models."""
    models: PositiveInt = 100
    """The largest number of models."""

    def solve(self, energy: Energy, rng: np.random.Generator, start: Solution | None) -> Solution:
        from scipy.spatial import KDTree

        hypotheses, residuals = self.hypotheses(energy, rng, local=True)
        kinds = np.array(list(map(Kinds(energy.term).kind_name, hypotheses)))
        modes: list[tuple[int, int]] = []
        for kind in np.unique(kinds):
            own = np.flatnonzero(kinds == kind)
            votes = np.array([HoughSpace(energy.term).hough_point(hypotheses[n]) for n in own])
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
