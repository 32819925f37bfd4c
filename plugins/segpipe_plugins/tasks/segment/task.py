import math
from pathlib import Path
from typing import Any

import numpy as np

from segpipe import (
    Batch,
    Blockwise,
    Energy,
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
from segpipe_plugins.data_terms.shading.classes import Request
from segpipe_plugins.tasks.segment.classes import large
from segpipe_plugins.tasks.segment.classes.blocks import VALUES, WHOLE, Reading, Source
from segpipe_plugins.tasks.segment.classes.models import (
    asking,
    fit_batch,
    has_classes,
    read_means,
)
from segpipe_plugins.tasks.segment.detail import Scale
from segpipe_plugins.tasks.segment.guided.learned import Learned
from segpipe_plugins.tasks.segment.guided.networks import as_probabilities
from segpipe_plugins.tasks.segment.guided.problem import GuidedProblem, takes_guidance
from segpipe_plugins.tasks.segment.options import SegmentOptions
from segpipe_plugins.tasks.segment.outputs import outcome
from segpipe_plugins.tasks.segment.problem import Problem, Reduction


class Segment(SegmentOptions, Task):
    """Label each pixel of an image or a volume, and write its regions, models and pictures."""

    name = "segment"
    function = name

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
        return outcome(result, self.measures, self.outlines, isinstance(problem, GuidedProblem))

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

        return fit_batch(batch, self.classes, survey)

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
        layers[VALUES] = scene.values
        if self._is_guided(pipeline):
            guided = GuidedProblem(scene, layers, pipeline, reduction, self.detail, truths)
            if self.probabilities:
                guided.probabilities = as_probabilities(read(self.probabilities).pixels, shape)
            if self.models:
                guided.learned = Learned.of(resolved(self.models, data))
            guided.guide(resolved(self.seeds, data), self.box)
            return guided
        scale = Scale(self.detail, self.regions, self.adapt, self.plain and not request)
        return Problem(scene, layers, pipeline, reduction, scale, truths)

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

    def _is_guided(self, pipeline: Pipeline) -> bool:
        """A user's own regularizer may read the seeds too."""
        return takes_guidance(pipeline) or bool(self.seeds or self.box or self.probabilities)

    def _check(self, pipeline: Pipeline) -> None:
        if has_classes(pipeline) and (self.regions or self.adapt):
            raise SegpipeError("`regions` and `adapt` do not apply to classes; set `classes`")
        if not has_classes(pipeline) and self.classes:
            raise SegpipeError(
                "`classes` needs the preset of that name, or `shaded` and `classify`"
            )
        if not (has_classes(pipeline) or takes_guidance(pipeline) or self.models is None):
            raise SegpipeError("`models` needs the preset `classes` or `guided`")
        if self._is_guided(pipeline) and (self.regions or has_classes(pipeline)):
            raise SegpipeError(
                "seeds, a box and probabilities go with neither `regions` nor classes"
            )

    def _request(self, pipeline: Pipeline, data: Any, batch: bytes | None = None) -> Request | None:
        """What is known of the image's classes, if the config has any."""
        self._check(pipeline)
        if not has_classes(pipeline):
            return None
        if (models := batch or resolved(self.models, data)) is None:
            return Request(self.classes)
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
