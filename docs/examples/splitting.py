import numpy as np

import segpipe
from segpipe import groups


class Splitting(segpipe.Solver):
    """From one model, keep offering models of the samples like a few, while that pays."""

    name = "splitting"
    handles = frozenset({segpipe.EDGE_WEIGHTS, segpipe.LABEL_COSTS})
    rounds: int = 6

    def solve(self, energy, rng, start):
        labels, models = np.zeros(len(energy), int), energy.fit(np.ones((1, len(energy))))
        history = [energy.evaluate(models, labels)]
        for _ in range(self.rounds):
            seeds = rng.choice(energy.samples, 4)
            distances = np.linalg.norm(energy.samples - seeds[:, None], axis=2)
            alike = distances <= np.quantile(distances, 0.1, axis=1, keepdims=True)
            tried = models + energy.propose(alike)
            used, moved = groups.compact(energy.expand(tried, labels))
            tried = energy.refit(groups.by_label(moved), [tried[label] for label in used])
            if float(parts := energy.evaluate(tried, moved)) >= float(history[-1]):
                break
            models, labels, history = tried, moved, [*history, parts]
        return segpipe.Solution(models, labels, history)


@segpipe.hookimpl
def segpipe_solvers():
    return [Splitting]
