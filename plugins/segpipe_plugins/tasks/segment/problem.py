"""One image with its energy, which can be solved at several scales."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from segpipe import Energy, Pipeline, Prepared, Segmentation, SegpipeError, Sites, Solution
from segpipe.arrays import Array, Bools, Ints
from segpipe.imaging import Scene, enlarge
from segpipe.report import score, score_objects
from segpipe_plugins.regularizers.potts import Potts
from segpipe_plugins.tasks.segment.detail import Scale, hierarchy_of, pause
from segpipe_plugins.tasks.segment.plain.choice import Classes, may_stand_in, says_more
from segpipe_plugins.tasks.segment.plain.flat import Flat

type Progress = Callable[[float], object] | None


class Reduction(NamedTuple):
    """The task's options of these names."""

    working_size: float
    sharpen: bool


@dataclass
class Problem(Prepared):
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
        progress: Progress = None,
    ) -> Segmentation:
        if not all(value is None or 0 < value < np.inf for value in (detail, regions)):
            raise SegpipeError("`detail` and `regions` must be above 0")
        scale = self.scale
        if detail or regions:
            scale = scale._replace(detail=detail or 1, regions=regions)
        if self._smaller is None:
            return self._at(scale, resume, progress)
        usual = self._smaller._at(scale, resume, progress)
        if usual.facts["plain"]:
            return usual
        result = self._at(scale, resume, progress)
        is_better = says_more(result.labels, usual.labels, self.scene, self.pipeline.rng())
        return result if is_better else usual

    @property
    def _is_plain(self) -> bool:
        solver = self.pipeline.solver  # One that works on single pixels gives its own answer.
        on_cells = bool(solver and solver.first_cells())
        return self.scale.plain and on_cells and may_stand_in(self.pipeline, self.energy.sites)

    @cached_property
    def _smaller(self) -> Problem | None:
        """The problem at the size that its weights are meant for, which a larger one must beat."""
        terms = (each for each in self.pipeline.regularizers if isinstance(each, Potts))
        size = max((each.for_sites for each in terms), default=0)
        own = min(self.reduction.working_size, self.scene.image[..., 0].size)
        if not (self._is_plain and 0 < size < own):
            return None
        return replace(self, reduction=self.reduction._replace(working_size=size))

    def _at(self, scale: Scale, resume: bool, progress: Progress) -> Segmentation:
        """The regions at this scale, or what they miss."""
        energy, solution = self._solved(scale, self.last if resume else None, progress)
        self.last, result = solution, self._segmentation(energy, solution)
        if not self._is_plain:
            return result
        # What the regions miss is judged at one scale, so that the others stay in order.
        usual = scale._replace(detail=1, regions=None)
        known = result if scale == usual and not resume else None
        missed = self.energy.remember(
            "missed", lambda: self._missed(known or self._segmentation(*self._solved(usual)))
        )
        if isinstance(missed, Classes):
            classes = self._segmentation(*missed.solved(1 if scale.regions else scale.detail))
            result = _nearer(scale, classes, result)
        elif missed and not scale.regions:
            finer = scale._replace(detail=scale.detail / missed, adapt=0)
            result = self._segmentation(*self._solved(finer))
        return replace(result, facts=result.facts | {"plain": isinstance(result.term, Flat)})

    def _missed(self, result: Segmentation) -> Classes | float | None:
        """The classes that these regions miss; or else a strength that parts what they join."""
        hierarchy = hierarchy_of(self.energy, self.pipeline)
        # Where merging leaves one region, things are small, and are better found at full size.
        is_whole = hierarchy.merges_at(result.facts["strength"]) == len(hierarchy.strengths)
        labels = result.labels.clip(0, 1) if is_whole else result.labels
        if classes := Classes.missed_by(labels, self.scene, self.pipeline.rng()):
            return classes
        count, strength = pause(hierarchy) if self.scale.adapt else (0, 1.0)
        return strength if count and count >= result.regions.max() else None

    def _solved(
        self,
        scale: Scale,
        start: Solution | None = None,
        progress: Progress = None,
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


def _nearer(scale: Scale, classes: Segmentation, regions: Segmentation) -> Segmentation:
    """The classes, unless the regions are nearer to the scale that is asked for."""
    if wanted := scale.regions:
        return min(classes, regions, key=lambda each: abs(len(each.models) - wanted))
    if scale.detail > 1 or (scale.detail == 1 and len(classes.models) == 1):
        return max(classes, regions, key=lambda each: each.regions.max())
    return classes


def _in_use(labels: Ints, count: int) -> Bools:
    """A label that held only the blended pixels along a boundary has none at full size."""
    used = np.zeros(count + 1, bool)
    used[labels] = True
    return used[1:]
