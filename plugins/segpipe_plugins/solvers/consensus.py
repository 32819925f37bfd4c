"""What the solvers that count inliers share."""

from typing import ClassVar

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from segpipe import Energy, Model, SegpipeError, Solution, Solver, groups
from segpipe.arrays import Floats, Ints
from segpipe.capabilities import MinimalSample, Residuals
from segpipe_plugins.solvers.proposals import minimal_samples

MOST_RESIDUALS = 50_000_000
FEWEST_INLIERS, USUAL_SHARE = 10, 0.03  # Chance puts about so many within the usual threshold.
USUAL_THRESHOLD = 0.015  # Of the points' spread along their widest axis.


class Consensus(Solver):
    """Hypotheses from random samples, and the points within a threshold of each."""

    needs: ClassVar[tuple[str, ...]] = ("residuals",)

    iterations: PositiveInt = 1000
    """The number of random samples. Raise it where there are many outliers."""
    sample_size: PositiveInt | None = None
    """The number of points in a sample; by default, the fewest that determine a model. More average
    out noise, and hit outliers more often."""
    threshold: PositiveFloat | None = None
    """The largest residual of an inlier, in the points' units; by default, 1.5% of the scene's
    size. Raise it for noisy data."""
    least_inliers: PositiveInt | None = None
    """The fewest points of a model; by default, 3% of all and at least 10. More gives fewer
    models."""

    def hypotheses(
        self,
        energy: Energy,
        rng: np.random.Generator,
        among: Ints | None = None,
        local: bool = False,
    ) -> tuple[list[Model], Floats]:
        """Models, and their (sites, models) residuals: of all the sites, or those `among`."""
        if len(energy) * self.iterations > MOST_RESIDUALS:
            raise SegpipeError(
                f"solver '{self.name}' holds at most {MOST_RESIDUALS:,} residuals; lower its "
                "`iterations`, or set the task's `working_size`"
            )
        size = self.sample_size or MinimalSample(energy.term).sample_size()
        models = energy.propose(minimal_samples(energy, self.iterations, size, rng, among, local))
        samples = energy.samples if among is None else energy.samples[among]
        if not models:
            return [], np.empty((len(samples), 0))
        return models, Residuals(energy.term).residual_table(models, samples)

    def limit(self, energy: Energy) -> float:
        return self.threshold or float(USUAL_THRESHOLD * 12**0.5 * energy.samples.std(0).max())

    def enough(self, energy: Energy) -> float:
        return self.least_inliers or max(FEWEST_INLIERS, USUAL_SHARE * len(energy))

    def from_clusters(self, energy: Energy, clusters: Ints, hypotheses: list[Model]) -> Solution:
        """A model for each large cluster; the other sites, with those at -1, are outliers."""
        large = np.flatnonzero(np.bincount(clusters + 1)[1:] >= self.enough(energy))
        models = energy.fit(clusters == large[:, None]) if len(large) else []
        fits = dict(zip(large, models, strict=True))
        kept = [cluster for cluster, model in fits.items() if model is not None]
        numbers = np.full(clusters.max() + 2, -1)
        numbers[kept] = np.arange(len(kept))
        return solution(energy, [fits[cluster] for cluster in kept], numbers[clusters], hypotheses)


def solution(energy: Energy, models: list[Model], labels: Ints, proposals: list[Model]) -> Solution:
    """Sites labelled -1 go to the outlier model, or with none, to their cheapest model."""
    strays = np.flatnonzero(labels < 0)
    labels = labels.copy()
    background = energy.background(max(len(strays), 1))
    if background is not None:
        labels[strays], models = len(models), [*models, background]
    elif not models:
        raise SegpipeError(f"no model of '{energy.term.name}' fits; the points may be degenerate")
    elif len(strays):
        labels[strays] = energy.site_table(models, strays).argmin(axis=1)
    used, labels = groups.compact(labels)
    models = [models[label] for label in used]
    return Solution(models, labels, [energy.evaluate(models, labels)], proposals=proposals)
