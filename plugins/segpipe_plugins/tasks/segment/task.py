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
    Row,
    Segmentation,
    Sites,
    Task,
    report,
    resolved,
)
from segpipe.arrays import Array
from segpipe.files import as_csv, as_json, as_picture, encode_image, encode_labels, read_truths
from segpipe.imaging import ChannelAxis, Scene, thumbnail
from segpipe.report import counted
from segpipe_plugins.tasks.segment.detail import Scale
from segpipe_plugins.tasks.segment.problem import Problem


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
    mask: FileOrArray | None = None
    """An image that is 0 where pixels are to be left out. {stem} stands for the input's name."""
    layers: dict[str, FileOrArray] = Field({})
    """More values by pixel, as in {depth: "{stem}_depth.png"}. A layer's name may stand wherever a
    feature's may. It may have any units and resolution, and is reduced with the image."""
    truth: FileOrArray | None = None
    """Label images to score against: an image, .npy or .npz. {stem} stands for the input's name."""

    @field_validator("range")
    @classmethod
    def _rises(cls, span: tuple[float, float] | None) -> tuple[float, float] | None:
        if span and span[0] >= span[1]:
            raise ValueError("give [low, high], with low below high")
        return span

    def layer_names(self) -> list[str]:
        return list(self.layers)

    def prepare(self, data: Any, pipeline: Pipeline) -> Problem:
        """`data` is an image or its path."""

        def read(option: object) -> Picture:
            return as_picture(resolved(option, data))

        mask = read(self.mask).pixels if self.mask else None
        scene = Scene.of(
            as_picture(data).with_alpha(self.alpha), self.channel_axis, self.range, mask
        )
        layers = {name: _with_holes(read(source)) for name, source in self.layers.items()}
        size = self.working_size or math.inf
        sites = Sites.of_image(scene.image, scene.mask, layers, None, size, self.sharpen)
        truths = None
        if self.truth:
            truths = read_truths(resolved(self.truth, data), scene.image.shape[:-1])
        scale = Scale(self.detail, self.regions, self.adapt)
        return Problem(scene, pipeline.energy(sites), pipeline, scale, truths)

    def apply(self, data: Any, pipeline: Pipeline) -> Segmentation:
        return self.prepare(data, pipeline).solve()

    def run(self, job: Job) -> Outcome:

        problem = self.prepare(job.input, job.pipeline)
        result = problem.solve(progress=lambda share: job.progress(share / 2))
        job.progress(0.5)
        table, means = result.region_table(), result.mean_colours()
        row: Row = {"labels": len(result.models), "regions": len(table)}
        row |= result.energy.columns() | result.facts
        message = f"{counted(len(result.models), 'label')} in {counted(len(table), 'region')}"
        message += f"; {result.energy}"
        if result.scores:
            row |= result.scores._asdict()
            message += "; covering {:.3f}, PRI {:.3f}, VI {:.2f}".format(*result.scores)
        files = {
            "overlay.png": encode_image(Picture(result.overlay())),
            "mean_colour.png": encode_image(Picture(means)),
            "models.json": as_json(result.described_models()),
            "regions.csv": as_csv(table),
        } | report.energy_files(result.history)
        files |= encode_labels("labels", result.labels) | encode_labels("regions", result.regions)
        if result.confidence is not None:
            files |= encode_labels("confidence", np.rint(result.confidence * 65535))
        pictures = thumbnail(result.picture()), thumbnail(means)
        return Outcome(files, [row], message, pictures, result.energies())


def _with_holes(layer: Picture) -> Array:
    """Its values without alpha, and NaN where it has no data."""
    values = (
        layer.pixels if layer.missing is None else np.where(layer.missing, np.nan, layer.pixels)
    )
    return values[..., :-1] if layer.has_alpha else values
