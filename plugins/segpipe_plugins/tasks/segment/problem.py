"""One image with its energy, which can be solved at several scales."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from segpipe import Energy, Pipeline, Segmentation, SegpipeError, Sites, Solution
from segpipe.arrays import Array, Bools, Ints
from segpipe.imaging import Scene, enlarge
from segpipe.report import score, score_objects
from segpipe_plugins.tasks.segment.detail import Scale
from segpipe_plugins.tasks.segment.plain import Classes, may_stand_in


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
        scale = self.scale
        if detail or regions:
            scale = scale._replace(detail=detail or 1, regions=regions)
        energy, solution = self._solved(scale, self.last if resume else None, progress)
        self.last, result = solution, self._segmentation(energy, solution)
        if not scale.plain:
            return result
        chosen = self._or_classes(result, scale, is_usual=not resume)
        return replace(chosen, facts=chosen.facts | {"plain": chosen is not result})

    def _or_classes(self, result: Segmentation, scale: Scale, is_usual: bool) -> Segmentation:
        """The image's classes, if its regions miss them and they suit the scale; or `result`."""
        usual = scale._replace(detail=1, regions=None)

        def missed() -> Classes | None:  # It is judged at one scale, so that others stay in order.
            regions = result
            if not is_usual or scale != usual:
                regions = self._segmentation(*self._solved(usual))
            return Classes.missed_by(regions.labels, self.scene, self.pipeline.rng())

        if not may_stand_in(self.pipeline, self.energy.sites):
            return result
        if (found := self.energy.remember("missed classes", missed)) is None:
            return result
        classes = self._segmentation(*found.solved(1 if scale.regions else scale.detail))
        if len(classes.models) == 1 and scale.detail >= 1:  # They were specks of noise.
            return result
        if wanted := scale.regions:
            return min(classes, result, key=lambda each: abs(len(each.models) - wanted))
        if scale.detail > 1:
            return max(classes, result, key=lambda each: each.regions.max())
        return classes

    def _solved(
        self,
        scale: Scale,
        start: Solution | None = None,
        progress: Callable[[float], object] | None = None,
    ) -> tuple[Energy, Solution]:
        energy = self.energy.scaled(scale.strength(self.energy, self.pipeline))
        return energy, self.pipeline.solve(energy, start, progress)

    def _segmentation(self, energy: Energy, solution: Solution) -> Segmentation:
        """The solution at the scene's full size."""
        sites = energy.sites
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
