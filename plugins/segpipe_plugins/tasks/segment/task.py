import itertools
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt, field_validator

from segpipe import Energy, Job, Outcome, Pipeline, SegpipeError, Sites, Solution, Task
from segpipe.arrays import Ints
from segpipe.contracts.data_term import Model
from segpipe.contracts.task import Row, beside
from segpipe.files.disk import as_csv, as_json
from segpipe.files.images import as_picture, encode_image, read_image
from segpipe.files.labels import encode_labels, read_truths
from segpipe.files.picture import Picture
from segpipe.imaging.filters import thumbnail
from segpipe.imaging.resampling import enlarge, place_boundaries, working_sites
from segpipe.imaging.scene import ChannelAxis, Scene
from segpipe.report.scores import score
from segpipe.report.shown import counted
from segpipe_plugins.solvers.hierarchy import CELLS, Hierarchy
from segpipe_plugins.tasks.segment.detail import adapted, for_regions
from segpipe_plugins.tasks.segment.flat import Flat
from segpipe_plugins.tasks.segment.plain import Classes
from segpipe_plugins.tasks.segment.result import Segmentation


class Segment(Task):
    """Label each pixel of an image or a volume, and write its regions, models and pictures."""

    name = "segment"
    function = name

    detail: PositiveFloat = 1.0
    """Above 1 for finer regions, below for coarser. It divides all the regularizers."""
    regions: PositiveInt | None = None
    """Scale the regularizers to give about this many regions, in place of `detail`."""
    adapt: float = Field(0.0, ge=0, le=1)
    """Scale the regularizers up for busy images and down for plain ones; 0 holds them fixed."""
    working_size: PositiveInt | None = None
    """Minimise on a reduction to this many pixels, then place the boundaries at full size."""
    sharpen: bool = False
    """Give a pixel that is a blend across a boundary the colour of the nearer side, so that such
    pixels form no thin regions of their own."""
    plain: bool = False
    """Label the pixels by a few classes of colour instead, at full size, where those describe the
    image in fewer bits than the regions do, as for print, pores and many small things."""
    channel_axis: ChannelAxis = "auto"
    """The axis of the channels, none of them alpha; or null for a grey image or volume."""
    alpha: bool | None = None
    """Whether the last channel is alpha. By default the file says, or an array's values do."""
    range: tuple[float, float] | None = None
    """The values that count as black and white. By default, judged from the data."""
    mask: Path | None = None
    """An image that is 0 where pixels are to be left out. {stem} stands for the input's name."""
    truth: Path | None = None
    """Label images to score against: an image, .npy or .npz. {stem} stands for the input's name."""

    @field_validator("range")
    @classmethod
    def _rises(cls, span: tuple[float, float] | None) -> tuple[float, float] | None:
        if span and span[0] >= span[1]:
            raise ValueError("give [low, high], with low below high")
        return span

    def apply(self, data: Any, pipeline: Pipeline) -> Segmentation:
        """`data` is a picture, and a mask or None."""
        picture, mask = data
        mask = self.mask if mask is None else mask
        mask = None if mask is None else as_picture(mask).pixels
        scene = Scene.of(picture.with_alpha(self.alpha), self.channel_axis, self.range, mask)
        sites = working_sites(scene.image, scene.mask, self.working_size or math.inf, self.sharpen)
        energy = pipeline.energy(sites)
        result = _segmentation(scene, sites, *self._solved(energy, pipeline))
        if not self.plain:
            return result
        classes = Classes.of(scene, self.working_size or 0, pipeline.rng())
        if classes and self.regions in (None, len(classes.palette.means)):
            usual = result  # The choice must not turn on the scale that is asked for.
            if self.regions or self.detail != 1:
                task = self.model_copy(update={"regions": None, "detail": 1.0})
                usual = _segmentation(scene, sites, *task._solved(energy, pipeline))
            if classes.are_missed_by(usual.labels):
                solved = classes.solved(1 if self.regions else self.detail)
                result = _segmentation(scene, classes.sites, *solved)
        return replace(result, facts=result.facts | {"plain": isinstance(result.term, Flat)})

    def run(self, job: Job) -> Outcome:
        from segpipe.report.figures import energy_files

        mask = self.mask and beside(self.mask, job.input)
        result = self.apply((read_image(job.input), mask), job.pipeline)
        job.progress(0.5)
        table, means = result.region_table(), result.mean_colours()
        row: Row = {"labels": len(result.models), "regions": len(table)}
        row |= result.energy.columns() | result.facts
        message = f"{counted(len(result.models), 'label')} in {counted(len(table), 'region')}"
        message += f"; {result.energy}"
        if self.truth:
            truths = read_truths(beside(self.truth, job.input), result.labels.shape)
            scores = score(result.labels, truths)
            row |= scores._asdict()
            message += "; covering {:.3f}, PRI {:.3f}, VI {:.2f}".format(*scores)
        files = {
            "overlay.png": encode_image(Picture(result.overlay())),
            "mean_colour.png": encode_image(Picture(means)),
            "models.json": as_json(result.described_models()),
            "regions.csv": as_csv(table),
        } | energy_files(result.history)
        files |= encode_labels("labels", result.labels) | encode_labels("regions", result.regions)
        if result.confidence is not None:
            files |= encode_labels("confidence", np.rint(result.confidence * 65535))
        pictures = thumbnail(result.picture()), thumbnail(means)
        return Outcome(files, [row], message, pictures, result.energies())

    def _solved(self, energy: Energy, pipeline: Pipeline) -> tuple[Energy, Solution]:
        energy = energy.scaled(self._strength(energy, pipeline))
        return energy, pipeline.solve(energy)

    def _strength(self, energy: Energy, pipeline: Pipeline) -> float:
        if self.regions and not energy.regularizers:
            raise SegpipeError("`regions` scales the regularizers, and this config has none")
        if not (self.regions or self.adapt) or not energy.regularizers:
            return 1 / self.detail
        cells = getattr(pipeline.solver, "cells", None) or CELLS
        hierarchy = Hierarchy.of(energy, cells, pipeline.rng())
        if self.regions:
            return for_regions(hierarchy, self.regions)
        return adapted(hierarchy, 1 / self.detail, self.adapt)


def _segmentation(scene: Scene, sites: Sites, energy: Energy, solution: Solution) -> Segmentation:
    """The solution on these sites, brought to the scene's full size."""
    assert sites.image is not None
    labels = place_boundaries(
        sites.spread(solution.labels + 1), sites.image, scene.image, scene.mask
    )
    models, confidence = solution.models, solution.confidence
    if labels.shape != sites.image.shape[:-1] and not solution.numbered:
        labels, models = _without_unused(labels, models)
    if confidence is not None:
        confidence = enlarge(sites.spread(confidence), labels.shape) * (labels > 0)
    facts = {"low": scene.range[0], "high": scene.range[1], "strength": energy.strength}
    return Segmentation(
        labels.astype(np.int32, copy=False),
        models,
        solution.history,
        confidence,
        facts | solution.facts,
        scene,
        energy.term,
    )


def _without_unused(labels: Ints, models: list[Model]) -> tuple[Ints, list[Model]]:
    """A label that held only the blended pixels along a boundary has none at full size."""
    used = np.zeros(len(models) + 1, bool)
    used[labels], used[0] = True, False
    return used.cumsum(dtype=np.int32)[labels], list(itertools.compress(models, used[1:]))
