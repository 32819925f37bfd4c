import math
from typing import Any

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt, field_validator

from segpipe import (
    FileOrArray,
    Job,
    Outcome,
    Picture,
    Pipeline,
    Segmentation,
    SegpipeError,
    Task,
    resolved,
)
from segpipe.arrays import Array
from segpipe.files import as_picture, read_truths
from segpipe.imaging import ChannelAxis, Scene
from segpipe_plugins.tasks.segment.detail import Scale
from segpipe_plugins.tasks.segment.outputs import outcome
from segpipe_plugins.tasks.segment.problem import Problem, Reduction

VALUES = "values"  # The layer that holds the pixels in the file's own units.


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

    @field_validator("range")
    @classmethod
    def _rises(cls, span: tuple[float, float] | None) -> tuple[float, float] | None:
        if span and span[0] >= span[1]:
            raise ValueError("give [low, high], with low below high")
        return span

    def layer_names(self) -> list[str]:
        return [VALUES, *self.layers]

    def prepare(self, data: Any, pipeline: Pipeline) -> Problem:
        """`data` is an image or its path."""

        def read(option: object) -> Picture:
            return as_picture(resolved(option, data))

        picture = as_picture(data).with_alpha(self.alpha).with_spacing(self.spacing, self.unit)
        mask = read(self.mask).pixels if self.mask else None
        scene = Scene.of(picture, self.channel_axis, self.range, mask)
        shape = scene.image.shape[:-1]
        if self.spacing and not scene.spacing:
            raise SegpipeError(f"`spacing` needs a number for each axis of {shape}")
        layers = {name: _with_holes(read(source)) for name, source in self.layers.items()}
        truths = read_truths(resolved(self.truth, data), shape) if self.truth else None
        reduction = Reduction(self.working_size or math.inf, self.sharpen)
        scale = Scale(self.detail, self.regions, self.adapt)
        return Problem(scene, layers | {VALUES: scene.values}, pipeline, reduction, scale, truths)

    def apply(self, data: Any, pipeline: Pipeline) -> Segmentation:
        return self.prepare(data, pipeline).solve()

    def run(self, job: Job) -> Outcome:
        problem = self.prepare(job.input, job.pipeline)
        result = problem.solve(progress=lambda share: job.progress(share / 2))
        job.progress(0.5)
        return outcome(result, self.measures, self.outlines)


def _with_holes(layer: Picture) -> Array:
    """Its values without alpha, and NaN where it has no data."""
    values = layer.pixels
    if layer.missing is not None:
        values = np.where(layer.missing, np.nan, values)
    return values[..., :-1] if layer.has_alpha else values
