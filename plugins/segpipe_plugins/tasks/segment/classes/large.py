"""The results of an image that is labelled in blocks. They take no more memory than its labels."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from segpipe import Blockwise, Outcome, Picture, Pipeline, Prepared, Segmentation, SegpipeError
from segpipe.arrays import Array, Ints
from segpipe.files import ZarrImage, encode_labels
from segpipe.imaging import NoPixelsError, Scene
from segpipe.report import score
from segpipe_plugins.data_terms.shading.classes import Request
from segpipe_plugins.tasks.segment.classes.blocks import Labeller, Reading, Source
from segpipe_plugins.tasks.segment.outputs import summary

SHOWN = 2048  # The longest side of the pictures, in pixels.


@dataclass
class LargeProblem(Prepared):
    """The `segpipe.Prepared` of an image in memory."""

    scene: Scene
    pipeline: Pipeline
    request: Request
    detail: float
    truths: Ints | None

    def solve(
        self,
        detail: float | None = None,
        regions: int | None = None,
        resume: bool = False,
        progress: Callable[[float], object] | None = None,
    ) -> Segmentation:
        if regions is not None or not (detail is None or 0 < detail < np.inf):
            raise SegpipeError("classes take a `detail` above 0, and no number of `regions`")
        source, strength = Source.of(self.scene), 1 / (detail or self.detail)
        labeller, blocks = Labeller.fitted(source, self.pipeline, self.request, strength)
        labels, counts = blocks.label(labeller.reporting(progress or float, blocks))
        result = _result(labeller, counts, labels, self.scene)
        return result if self.truths is None else replace(result, scores=score(labels, self.truths))


def blockwise(source: Source, pipeline: Pipeline, request: Request, detail: float) -> Blockwise:
    """How to label a Zarr image where it lies."""
    labeller, blocks = Labeller.fitted(source, pipeline, request, 1 / detail)

    def finish(labels: ZarrImage, counts: Array) -> Outcome:
        plane = _shown_plane(source.image, labels, labeller.reading)
        return summary(_result(labeller, counts, *plane), labeller.totals(counts)[0])

    return Blockwise(blocks, labeller, finish)


def large_outcome(result: Segmentation) -> Outcome:
    """Its labels, models and pictures. Its regions could be many millions, and are left out."""
    source = Source.of(result.scene)
    labels, scene = _shown_plane(
        source.image, Picture(result.labels, axes=source.image.axes[:-1]), source.reading
    )
    files = encode_labels("labels", result.labels, result.scene.picture)
    return summary(replace(result, labels=labels, scene=scene), result.areas(), files)


def _shown_plane(
    image: Picture | ZarrImage, labels: Picture | ZarrImage, reading: Reading
) -> tuple[Ints, Scene]:
    """The middle plane's labels and pixels, at steps that keep them small."""
    *deep, rows, columns = image.shape
    spans = (
        *(slice(n // 2, n // 2 + 1) for n in deep),
        *[slice(None, None, math.ceil(max(rows, columns) / SHOWN))] * 2,
    )
    shown, picture = labels.crop(spans).pixels.astype(np.int32), image.crop(spans)
    try:
        scene = reading.scene(picture)
    except NoPixelsError:
        scene = reading.scene(Picture(np.zeros_like(shown), axes=labels.axes))
    return shown, scene


def _result(labeller: Labeller, counts: Array, labels: Ints, scene: Scene) -> Segmentation:
    low, high = scene.range
    facts: dict[str, float | bool] = {"low": low, "high": high, "strength": labeller.strength}
    history, term = [labeller.totals(counts)[1]], labeller.pipeline.data_term
    return Segmentation(labels, list(labeller.models), history, None, facts, scene, term)
