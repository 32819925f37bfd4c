import numpy as np

import segpipe
from segpipe.contracts.regularizer import EDGE_WEIGHTS, LABEL_COSTS
from segpipe.graphcut.multilevel import solve


class Splitting(segpipe.Solver):
    """From one model, keep offering a model of the sites that cost most, while that pays."""

    name = "splitting"
    handles = frozenset({EDGE_WEIGHTS, LABEL_COSTS})
    most: int = 12

    def solve(self, energy, rng, start):
        labels, models = np.zeros(len(energy), int), energy.fit(np.ones((1, len(energy))))
        history = [energy.evaluate(models, labels)]
        while len(models) < self.most:
            costs = energy.raw_table(models)[np.arange(len(energy)), labels]
            tried = models + energy.propose((costs >= np.quantile(costs, 0.9))[None])
            moved, _ = solve(energy.problem(tried), labels)
            tried = energy.refit(moved == np.arange(len(tried))[:, None], tried)
            if float(parts := energy.evaluate(tried, moved)) >= float(history[-1]):
                break
            models, labels, history = tried, moved, [*history, parts]
        return segpipe.Solution(models, labels, history)


@segpipe.hookimpl
def segpipe_solvers():
    return [Splitting]
