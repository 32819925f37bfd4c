"""One image with its energy, which can be solved at several scales."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from segpipe import Pipeline, Segmentation, SegpipeError, Sites, Solution
from segpipe.arrays import Array, Bools, Ints
from segpipe.imaging import Scene, enlarge
from segpipe.report import score, score_objects
from segpipe_plugins.tasks.segment.detail import Scale


class Reduction(NamedTuple):
    """The task's options of these names."""

    working_size: float
    sharpen: bool


@dataclass
class Problem:
    """The `segpipe.Prepared` of the segment task."""

    scene: Scene
    layers: dict[str, Array]
    pipeline: Pipeline
    reduction: Reduction
    scale: Scale
    truths: Ints | None
    last: Solution | None = None

    def __post_init__(self) -> None:
        scene = self.scene
        sites = Sites.of_image(scene.image, scene.mask, self.layers, scene.spacing, *self.reduction)
        self.energy = self.pipeline.energy(sites)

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
        kept = ~energy.are_background(models)
        if labels.shape != sites.layers.shape and not solution.numbered:
            kept &= _in_use(labels, len(models))
        if not kept.all():
            labels = np.append(0, kept * kept.cumsum()).astype(np.int32)[labels]
            models = list(itertools.compress(models, kept))
        if confidence is not None:
            confidence = enlarge(sites.spread(confidence), labels.shape) * (labels > 0)
        scoring = score if energy.background(1) is None else score_objects
        low, high = self.scene.range
        return Segmentation(
            labels.astype(np.int32, copy=False),
            models,
            solution.history,
            confidence,
            {"low": low, "high": high, "strength": energy.strength} | solution.facts,
            self.scene,
            energy.term,
            None if self.truths is None else scoring(labels, self.truths),
        )


def _in_use(labels: Ints, count: int) -> Bools:
    """A label that held only the blended pixels along a boundary has none at full size."""
    used = np.zeros(count + 1, bool)
    used[labels] = True
    return used[1:]
