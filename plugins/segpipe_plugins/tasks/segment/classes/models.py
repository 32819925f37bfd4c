"""The task's `classes` and `models`: reading them, and fitting the models that a batch shares."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from segpipe import Batch, Energy, Job, Pipeline, Segmentation, SegpipeError, parallel
from segpipe.arrays import Floats
from segpipe.files import as_json
from segpipe_plugins.data_terms.shading.classes import Classes, Request, label_bits

NEED = "fit_classes"  # Of a solver that keeps to the classes which the data term is asked for.
MOST_CLASSES = 255


def has_classes(pipeline: Pipeline) -> bool:
    return bool(pipeline.solver and NEED in pipeline.solver.needs)


def asking(pipeline: Pipeline, request: Request) -> Pipeline:
    return replace(pipeline, data_terms=(Classes(pipeline.data_term).asked_for(request),))


def read_means(models: Any) -> Floats:
    """(classes, bands), from a result, a models.json or its bytes, or a list of models or means."""
    if isinstance(models, Path | bytes):
        try:
            models = json.loads(models.read_bytes() if isinstance(models, Path) else models)
        except (OSError, ValueError, RecursionError) as error:
            raise SegpipeError(f"cannot read the models in {models}: {error}") from error
    if isinstance(models, Segmentation):
        models = list(map(models.term.describe, models.models))
    try:
        means = np.array([np.atleast_1d(_mean(model)) for model in models], float)
    except (TypeError, ValueError, KeyError, IndexError) as error:
        raise SegpipeError(
            "`models` must be a result of the `classes` preset, its models.json, or a mean for "
            "each class, as in [40, 120, 200] or [[0, 90, 0], [200, 200, 0]]"
        ) from error
    if (
        means.ndim != 2
        or not means.size
        or len(means) > MOST_CLASSES
        or not np.isfinite(means).all()
    ):
        raise SegpipeError(f"`models` must have from 1 to {MOST_CLASSES} means of finite numbers")
    return means


def _mean(model: Any) -> Any:
    if isinstance(model, Mapping):
        return model.get("model", model)["mean"]
    return model if isinstance(model, np.ndarray | np.generic) else getattr(model, "mean", model)


@parallel.single_threaded_blas()
def fit_batch(batch: Batch, count: int | None, survey: Callable[[Job, Request], Energy]) -> bytes:
    """The batch's models.json. `survey` gives the energy of an image, or of a sample of it."""
    pipeline = batch.pipeline

    def solved(job: Job, request: Request) -> Floats:
        return np.array([model.mean for model in pipeline.solve(survey(job, request)).models])

    def sampled(job: Job) -> tuple[Job, Energy, float]:
        energy = survey(job, Request(count))
        return job, energy, label_bits(energy)

    if len(batch.jobs) == 1:
        means = solved(batch.jobs[0], Request(count, refit=True))
    else:
        pool, jobs, bits = Classes(pipeline.data_term).class_pool(len(batch.jobs)), [], 0.0
        for job, energy, bits in batch.each(sampled):
            pool.add(Classes(energy.term).class_sample(bits, pipeline.rng()), pipeline.rng())
            jobs.append(job)
        means = pool.means(
            count,
            bits,
            lambda image, start: solved(jobs[image], Request(means=start, refit=True)),
            pipeline.rng(),
        )
    return as_json([{"label": n, "model": {"mean": mean}} for n, mean in enumerate(means, 1)])
