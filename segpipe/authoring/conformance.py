"""What each kind of plugin must do on a trial input. Each fault says what to change."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from segpipe.arrays import Array, Floats
from segpipe.authoring import trials
from segpipe.authoring.trials import Trial, UnsuitableError
from segpipe.capabilities import Background
from segpipe.coding.distortion import psnr
from segpipe.config import layers
from segpipe.config.plan import Plan
from segpipe.config.validate import build, required_options
from segpipe.contracts.codec import Codec
from segpipe.contracts.data_term import DataTerm
from segpipe.contracts.feature import Feature
from segpipe.contracts.regularizer import (
    EDGE_WEIGHTS,
    LABEL_COSTS,
    NUMBERED_LABELS,
    TANGENT_COSTS,
    Regularizer,
)
from segpipe.contracts.solver import Solver
from segpipe.contracts.tangent_term import TangentTerm
from segpipe.contracts.task import Job, Outcome, Task
from segpipe.energy import Energy
from segpipe.errors import SegpipeError
from segpipe.files.disk import as_json
from segpipe.files.images import encode_image
from segpipe.files.picture import Picture
from segpipe.pipeline import Pipeline
from segpipe.registry import Registry
from segpipe.shipped import presets

Faults = Iterator[str]

_TERM_WITH = {"suggest": "tangent", "fit_classes": "shaded"}  # For a solver that needs the method.


def _pipeline(**config: Any) -> Pipeline:
    usual = {"task": "segment", "data_term": "gaussian", "solver": "pearl"}
    return build(layers.load(usual | config), Registry())


def _rng() -> np.random.Generator:
    return np.random.default_rng(0)


def _feature(feature: Feature, trial: Trial) -> Faults:
    results = []
    for _ in range(2):  # The layers themselves refuse a wrong shape.
        stack = trial._replace(features=(*trial.features, feature)).image_sites().layers
        before = stack["image"].copy()
        results.append(stack[feature.name])
    if not np.array_equal(stack["image"], before):
        yield "compute() changes `image`; work on a copy"
    if not np.isfinite(results[0]).all():
        yield "compute() must give finite values"
    elif not np.array_equal(results[0], results[1]):
        yield "the same image gave other values; use no randomness"


def _data_term(given: DataTerm, trial: Trial) -> Faults:
    sites, first = trial.sites_for(given)
    term = given.prepare(sites, _rng())
    if not isinstance(term, DataTerm):
        yield "prepare() must return the term to use, such as `self.model_copy()`"
        return
    samples = term.samples(sites)
    before = samples.copy()

    def costs(weights: Array, rows: Any = slice(None)) -> Floats:
        if (model := term.fit(samples[rows], weights[rows] * 1.0)) is None:
            return np.full(len(samples), 1e30)  # A shape may refuse both parts together.
        as_json(term.describe(model))
        return term.cost_table([model], samples)[:, 0]

    if (model := term.fit(samples, first * 1.0)) is None:
        raise SegpipeError("fit() gave None for a large, plain sample; return its model")
    own, other, both = costs(first), costs(~first), costs(np.ones(len(samples)))
    slack = 0.02 * abs(both[first] - other[first]).clip(max=1e3).mean() + 1e-6
    if not np.array_equal(samples, before):
        yield "fit() or costs() changes `samples`; work on a copy"
    if not np.isfinite(own[first]).mean() > 0.5:
        yield "costs() is infinite for the very samples that the model was fitted to"
    if not np.array_equal(own, costs(first)):
        yield "the same samples gave other costs; use no randomness but the `rng` of prepare()"
    elif not np.allclose(own[first], costs(first, first)[first], 0.02, 0.1):
        yield "samples of weight 0 change the model; fit() must use `weights`"
    elif Background(term):
        return  # Its costs depend on the number of its samples alone.
    elif 1e30 > costs(np.where(first, 1, 1e-4))[first].mean() > both[first].mean() + slack:
        yield "more weight on some samples makes them cost more; fit() must use `weights`"
    elsewhere = min(other[first].mean(), both[first].mean())
    if own[first].mean() > elsewhere + slack:
        yield "a refit raises its own samples' cost; fit() must minimise what costs() gives"
    few = term.costs(model, samples[:7])
    if not np.allclose(few, own[:7], 1e-4, 1e-4):
        yield "a sample's cost depends on the others in the call; normalise in prepare() instead"
    if isinstance(term, TangentTerm):
        suggested = term.suggest(tangents := term.first_tangents(_rng()), 0.5, _rng())
        if suggested.shape != tangents.shape or not np.isfinite(term.own_costs(suggested)).all():
            yield "suggest() must give a tangent for each site, and own_costs() a finite cost"


def _regularizer(regularizer: Regularizer, trial: Trial) -> Faults:
    if not regularizer.demands():
        yield "it adds nothing; write edge_weights(), model_costs(), label_costs() or site_costs()"
    if NUMBERED_LABELS in regularizer.demands():
        return  # It is for the config's own list of models.
    usual = _pipeline(data_term="tangent" if TANGENT_COSTS in regularizer.demands() else "gaussian")
    given = (trial.pipeline if trial.pipeline and trial.pipeline.data_terms else usual).data_term
    totals = []
    for _ in range(2):  # The energy itself refuses a wrong shape, or a cost that is not allowed.
        sites, first = trial.sites_for(given)
        energy = Energy.of(sites, given.prepare(sites, _rng()), [regularizer])
        models = energy.refit(np.array([~first, first]) * 1.0, energy.fit(first[None] * 1.0) * 2)
        totals.append(float(energy.evaluate(models, first * 1)))
    if totals[0] != totals[1]:
        yield "the same input gave other costs; use no randomness"


def _pipeline_for(solver: Solver) -> Pipeline:
    """The plainest data term that has what it needs, and every regularizer that it handles."""
    term: Any = {"one_of": ["line", "outliers"]} if solver.needs else "gaussian"
    demands = {"potts": EDGE_WEIGHTS, "label_cost": LABEL_COSTS}
    return _pipeline(
        data_term=next((_TERM_WITH[need] for need in solver.needs if need in _TERM_WITH), term),
        regularizers=[name for name in demands if demands[name] in solver.handles],
    )


def _solver(solver: Solver, trial: Trial) -> Faults:
    pipeline = trial.pipeline or _pipeline_for(solver)
    results = []
    for _ in range(2):
        sites = trial.sites_for(pipeline.data_term)[0]
        if sites.image is not None:
            sites = trial.image_sites(np.s_[:10, 16:48])  # Small enough for any solver.
        energy = pipeline.energy(sites)
        results.append(solver.solve(energy, _rng(), None))
    labels = np.asarray(results[0].labels)
    models = results[0].models
    if (
        labels.shape != (len(sites),)
        or labels.dtype.kind not in "iu"
        or not 0 <= labels.min() <= labels.max() < len(models)
    ):
        yield "`labels` must have a whole number for each site, which is an index into `models`"
    elif not results[0].history:
        yield "`history` is empty; append energy.evaluate(models, labels)"
    elif not np.isclose(float(results[0].energy), float(energy.evaluate(models, labels)), 1e-4):
        yield "`history` does not end with the solution's energy; append energy.evaluate(...)"
    if not np.array_equal(labels, results[1].labels):
        yield "the same seed gave other labels; take all randomness from `rng`"


def _codec(codec: Codec, trial: Trial) -> Faults:
    pipeline = trial.pipeline or Plan.of("compress").first
    picture = Picture(trials.picture())
    reader = type(codec).model_construct() if codec.suffix == ".sgp" else codec
    qualities = []
    for setting in min(codec.settings()), max(codec.settings()):
        data = codec.encode(picture, setting, pipeline).data
        qualities.append(psnr(*codec.comparable(picture, reader.decode(data))))
        if data != codec.encode(picture, setting, pipeline).data:
            yield "the same picture gave other bytes; use no randomness but `pipeline.rng()`"
    if not np.array_equal(picture.pixels, trials.picture()):
        yield "encode() changes the picture; work on a copy"
    if qualities[1] < max(qualities[0], 15):
        yield (
            f"the highest setting decodes at {qualities[1]:.1f} dB, and the lowest at "
            f"{qualities[0]:.1f}; decode() must undo encode(), and higher must be better"
        )
    try:
        exact = codec.encode(picture, None, pipeline).data
    except SegpipeError:
        return
    if psnr(*codec.comparable(picture, reader.decode(exact))) < np.inf:
        yield "a setting of None lost something; keep every value, or raise SegpipeError"


def _outcomes(task: Task, trial: Trial, pipeline: Pipeline, folder: Path) -> list[Outcome]:
    """Of two runs on a trial input."""
    paths = [folder / name for name in ("left.png", "right.png")]
    for path, view in zip(paths, (trials.picture(), trials.second_view()), strict=True):
        path.write_bytes(encode_image(Picture(view)))
    layers = {"layers": dict.fromkeys(getattr(task, "layers", ()), paths[0])}
    if pipeline.data_terms and (sites := trial.sites_for(pipeline.data_term)[0]).image is None:
        paths = [folder / "points.npy"]
        np.save(paths[0], sites.samples)

    def twice(task: Task) -> list[Outcome]:
        task = task.model_copy(update=layers if layers["layers"] else {})
        others = tuple(paths[1 : task.views(pipeline, paths[0])])
        job = Job(paths[0], replace(pipeline, task=task), lambda share: None, others)
        return [task.run(job), task.run(job)]

    with suppress(SegpipeError):  # Options such as `truth` or `columns` suit only the user's files.
        return twice(task)
    needed = task.model_dump(include={"layers", *required_options(type(task))}, by_alias=True)
    try:
        return twice(task.model_validate(needed))
    except SegpipeError as refusal:
        raise UnsuitableError(f"it refuses the trial input: {refusal}") from refusal


def _task(task: Task, trial: Trial) -> Faults:
    if not {".png", ".npy"} & task.suffixes:
        raise UnsuitableError("it reads a kind of file that only its author can make")
    if (pipeline := trial.pipeline) is None:
        own = (name for name in presets() if task.name in layers.load(name).value["task"].value)
        pipeline = Plan.of(name).first if (name := next(own, None)) else _pipeline(codecs="jpeg")
    with tempfile.TemporaryDirectory() as folder:
        first, second = _outcomes(task, trial, pipeline, Path(folder))
    if not isinstance(first, Outcome) or not all(
        isinstance(data, bytes) for data in first.files.values()
    ):
        yield "run() must return a segpipe.Outcome, whose `files` are bytes"
    elif any(row["file"] not in first.files for row in first.rows if "file" in row):
        yield "a row's `file` must be one of the outcome's `files`"
    elif first.files != second.files:
        yield "the same input gave other files; take all randomness from `job.pipeline.rng()`"


CHECKS: dict[str, Callable[[Any, Trial], Faults]] = {
    "feature": _feature,
    "data term": _data_term,
    "regularizer": _regularizer,
    "solver": _solver,
    "codec": _codec,
    "task": _task,
}
