import math
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt, field_validator

from segpipe import (
    Batch,
    Blockwise,
    Energy,
    FileOrArray,
    Job,
    Outcome,
    Picture,
    Pipeline,
    Prepared,
    Segmentation,
    SegpipeError,
    Task,
    resolved,
)
from segpipe.arrays import Array
from segpipe.files import as_picture, open_image, read_truths
from segpipe.imaging import ChannelAxis
from segpipe_plugins.data_terms.shading.classes import Request
from segpipe_plugins.tasks.segment import classes, large
from segpipe_plugins.tasks.segment.blocks import VALUES, WHOLE, Reading, Source
from segpipe_plugins.tasks.segment.classes import MOST_CLASSES, asking, has_classes, read_means
from segpipe_plugins.tasks.segment.detail import Scale
from segpipe_plugins.tasks.segment.outputs import outcome
from segpipe_plugins.tasks.segment.problem import Problem, Reduction


class Segment(Task):
    """Label each pixel of an image or a volume, and write its regions, models and pictures."""

    name = "segment"
    function = name

    detail: PositiveFloat = 1.0
    """A divisor of all the regularizers. Above 1 gives finer regions, and below 1 coarser ones."""
    regions: PositiveInt | None = None
    """The number of regions to aim for by scaling the regularizers, in place of `detail`."""
    adapt: float = Field(0.0, ge=0, le=1)
    """How far the regularizers grow for busy images and shrink for plain ones, from 0 to 1. With 0
    they stay fixed, so that a batch compares."""
    working_size: PositiveInt | None = None
    """The number of pixels that a larger image is reduced to, before its boundaries are placed at
    full size. More keep smaller things, and take longer."""
    sharpen: bool = False
    """Give a pixel that is a blend across a boundary the colour of the nearer side, so that such
    pixels form no thin regions of their own."""
    plain: bool = False
    """Whether to look for what the regions miss, such as print, pores and many small things, and
    label that instead. Turn it off to study the energy or a solver alone."""
    channel_axis: ChannelAxis = "auto"
    """The axis of the channels, none of them alpha; or null for a grey image or volume."""
    alpha: bool | None = None
    """Whether the last channel is alpha. By default the file says, or an array's values do."""
    range: tuple[float, float] | None = None
    """The values that count as black and white, in the file's units. By default the data decide."""
    spacing: tuple[PositiveFloat, ...] | None = None
    """The distance between pixels along each axis, as in [2, 0.5, 0.5] for a stack of planes.
    It weighs the edges and scales the table. By default a calibrated file says."""
    unit: str | None = None
    """The name of the unit that `spacing` is in, such as um."""
    mask: FileOrArray | None = None
    """An image that is 0 where pixels are to be left out. {stem} stands for the input's name."""
    layers: dict[str, FileOrArray] = Field({})
    """More values by pixel, as in {depth: "{stem}_depth.png"}. A layer's name may stand wherever a
    feature's may. It may have any units and resolution, and is reduced with the image."""
    truth: FileOrArray | None = None
    """Label images to score against: an image, .npy or .npz. {stem} stands for the input's name."""
    measures: tuple[str, ...] | None = None
    """More columns for regions.csv, by their names in scikit-image's `regionprops`. By default,
    objects and the regions of a calibrated image get measures of their shape."""
    outlines: bool = False
    """Whether to write the regions' outlines, as regions.geojson."""
    classes: int | None = Field(None, ge=1, le=MOST_CLASSES)
    """The number of classes, for the `classes` preset. By default the label cost chooses it."""
    models: FileOrArray | tuple[float | tuple[float, ...], ...] | None = None
    """Classes that are known, for the `classes` preset: an earlier run's models.json, or a mean for
    each label in the file's units, as in [40, 120, 200]. Light, blur and noise are still
    fitted."""

    @field_validator("range")
    @classmethod
    def _rises(cls, span: tuple[float, float] | None) -> tuple[float, float] | None:
        if span and span[0] >= span[1]:
            raise ValueError("give [low, high], with low below high")
        return span

    def layer_names(self) -> list[str]:
        return [VALUES, *self.layers]

    def prepare(self, data: Any, pipeline: Pipeline) -> Prepared:
        """`data` is an image or its path."""
        return self._problem(data, pipeline, self._request(pipeline, data))

    def apply(self, data: Any, pipeline: Pipeline) -> Segmentation:
        return self.prepare(data, pipeline).solve()

    def run(self, job: Job) -> Outcome:
        request = self._request(job.pipeline, job.input, job.models)
        problem = self._problem(job.input, job.pipeline, request)
        result = problem.solve(progress=lambda share: job.progress(share / 2))
        job.progress(0.5)
        if isinstance(problem, large.LargeProblem) and not (self.measures or self.outlines):
            return large.large_outcome(result)
        return outcome(result, self.measures, self.outlines)

    def fits_batch(self, pipeline: Pipeline) -> bool:
        self._check(pipeline)
        return has_classes(pipeline) and self.models is None

    def fit_batch(self, batch: Batch) -> bytes:
        def survey(job: Job, request: Request) -> Energy:
            if self._suits_blocks(job.pipeline):
                energy = self._source(job.input).survey(job.pipeline, request)[0]
            else:
                problem = self._problem(job.input, job.pipeline, request)
                assert isinstance(problem, Problem)
                energy = problem.energy
            return energy.scaled(1 / self.detail)

        return classes.fit_batch(batch, self.classes, survey)

    def works_in_blocks(self, pipeline: Pipeline) -> bool:
        return self._suits_blocks(pipeline) and not (self.truth or self.measures or self.outlines)

    def blockwise(self, job: Job) -> Blockwise:
        request = self._request(job.pipeline, job.input, job.models)
        assert request
        return large.blockwise(self._source(job.input), job.pipeline, request, self.detail)

    def _problem(self, data: Any, pipeline: Pipeline, request: Request | None) -> Prepared:
        def read(option: object) -> Picture:
            return as_picture(resolved(option, data))

        scene = self._reading().scene(as_picture(data), read(self.mask) if self.mask else None)
        shape = scene.image.shape[:-1]
        truths = read_truths(resolved(self.truth, data), shape) if self.truth else None
        if request and math.prod(shape) > WHOLE and self._suits_blocks(pipeline):
            return large.LargeProblem(scene, pipeline, request, self.detail, truths)
        pipeline = asking(pipeline, request) if request else pipeline
        layers = {name: _with_holes(read(source)) for name, source in self.layers.items()}
        reduction = Reduction(self.working_size or math.inf, self.sharpen)
        scale = Scale(self.detail, self.regions, self.adapt, self.plain and not request)
        return Problem(scene, layers | {VALUES: scene.values}, pipeline, reduction, scale, truths)

    def _reading(self) -> Reading:
        return Reading(self.channel_axis, self.alpha, self.range, self.spacing, self.unit)

    def _source(self, path: Path) -> Source:
        image, mask = open_image(path, self.channel_axis), resolved(self.mask, path)
        if isinstance(image, Picture):
            return Source.of(
                self._reading().scene(image, None if mask is None else as_picture(mask))
            )
        if mask is not None:
            mask = open_image(mask, None) if isinstance(mask, Path) else as_picture(mask)
        return Source(image, mask, self._reading()._replace(channel_axis="auto"))

    def _suits_blocks(self, pipeline: Pipeline) -> bool:
        """Other features, and layers, may depend on all of the image or have another size."""
        is_plain = not (self.layers or self.working_size)
        return has_classes(pipeline) and is_plain and pipeline.data_term.features == (VALUES,)

    def _check(self, pipeline: Pipeline) -> None:
        if has_classes(pipeline) and (self.regions or self.adapt):
            raise SegpipeError("`regions` and `adapt` do not apply to classes; set `classes`")
        if not has_classes(pipeline) and not (self.classes is None and self.models is None):
            raise SegpipeError(
                f"`{'classes' if self.classes else 'models'}` needs the preset `classes`, or a "
                "config with its data term `shaded` and its solver `classify`"
            )

    def _request(self, pipeline: Pipeline, data: Any, batch: bytes | None = None) -> Request | None:
        """What is known of the image's classes, if the config has any."""
        self._check(pipeline)
        if (models := batch or resolved(self.models, data)) is None:
            return Request(self.classes) if has_classes(pipeline) else None
        means = read_means(models)
        if self.classes not in (None, len(means)):
            raise SegpipeError(f"`classes` is {self.classes}, but there are {len(means)} `models`")
        return Request(means=means)


def _with_holes(layer: Picture) -> Array:
    """Its values without alpha, and NaN where it has no data."""
    values = layer.pixels
    if layer.missing is not None:
        values = np.where(layer.missing, np.nan, values)
    return values[..., :-1] if layer.has_alpha else values
