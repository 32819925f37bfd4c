"""One image with its energy, which can be solved at several scales."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from segpipe import Energy, Model, Pipeline, Segmentation, SegpipeError, Solution
from segpipe.arrays import Ints
from segpipe.imaging import Scene, enlarge
from segpipe.report import score
from segpipe_plugins.tasks.segment.detail import Scale


@dataclass
class Problem:
    """The `segpipe.Prepared` of the segment task."""

    scene: Scene
    energy: Energy
    pipeline: Pipeline
    scale: Scale
    truths: Ints | None
    last: Solution | None = None

    def solve(
        self,
        detail: float | None = None,
        regions: int | None = None,
        resume: bool = False,
        progress: Callable[[float], object] | None = None,
    ) -> Segmentation:
        if not all(value is None or 0 < value < np.inf for value in (detail, regions)):
            raise SegpipeError("`detail` and `regions` must be above 0")
        scale = Scale(detail or 1, regions, self.scale.adapt) if detail or regions else self.scale
        energy = self.energy.scaled(scale.strength(self.energy, self.pipeline))
        sites = energy.sites
        self.last = solution = self.pipeline.solve(energy, self.last if resume else None, progress)
        labels = sites.layers.at_full_size(sites.spread(solution.labels + 1))
        models, confidence = solution.models, solution.confidence
        if labels.shape != sites.layers.shape and not solution.numbered:
            labels, models = _without_unused(labels, models)
        if confidence is not None:
            confidence = enlarge(sites.spread(confidence), labels.shape) * (labels > 0)
        low, high = self.scene.range
        return Segmentation(
            labels.astype(np.int32, copy=False),
            models,
            solution.history,
            confidence,
            {"low": low, "high": high, "strength": energy.strength} | solution.facts,
            self.scene,
            energy.term,
            None if self.truths is None else score(labels, self.truths),
        )


def _without_unused(labels: Ints, models: list[Model]) -> tuple[Ints, list[Model]]:
    """A label that held only the blended pixels along a boundary has none at full size."""
    used = np.zeros(len(models) + 1, bool)
    used[labels], used[0] = True, False
    return used.cumsum(dtype=np.int32)[labels], list(itertools.compress(models, used[1:]))
