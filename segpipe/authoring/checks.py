"""Testing a plugin against its contract. Each fault says what to change."""

import inspect
import tempfile
from collections.abc import Callable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from segpipe.arrays import Array, Floats
from segpipe.authoring import trials
from segpipe.blame import explained
from segpipe.coding.distortion import psnr
from segpipe.config import layers
from segpipe.config.plan import Plan
from segpipe.config.validate import build
from segpipe.contracts.codec import Codec
from segpipe.contracts.data_term import DataTerm
from segpipe.contracts.plugin import Plugin
from segpipe.contracts.regularizer import EDGE_WEIGHTS, LABEL_COSTS, NUMBERED_LABELS, Regularizer
from segpipe.contracts.solver import Solver
from segpipe.contracts.tangent_term import TangentTerm
from segpipe.contracts.task import Job, Outcome, Task
from segpipe.energy import Energy
from segpipe.errors import SegpipeError, suggest
from segpipe.files.disk import as_json
from segpipe.files.images import encode_image
from segpipe.files.picture import Picture
from segpipe.pipeline import Pipeline
from segpipe.registry import Registry
from segpipe.shipped import presets
from segpipe.sites import Sites

Subject = Plugin | type[Plugin] | layers.Source
Faults = Iterator[str]


def check(subject: Subject) -> list[str]:
    """Check a plugin, a class, an installed name, or all that a .py file or a config has.

    Gives the names of those checked, or raises with every fault. A test needs only to call it.
    """
    plugins, faults = _plugins_of(subject), []
    for plugin, pipeline in plugins:
        found: list[str] = []
        try:
            found.extend(_CHECKS[plugin.kind](plugin, pipeline))
        except Exception as error:
            found.append(explained(error))
        title = f"{plugin.kind} '{plugin.name}'"
        for fault in dict.fromkeys(found):
            faults.append(fault if fault.startswith(title) else f"{title}: {fault}")
    if faults:
        raise SegpipeError("\n".join(faults))
    return [f"{plugin.kind} '{plugin.name}'" for plugin, _ in plugins]


def _plugins_of(subject: Subject) -> list[tuple[Plugin, Pipeline | None]]:
    if isinstance(subject, Plugin):
        return [(subject, None)]
    registry = Registry()
    classes = [subject] if inspect.isclass(subject) else []
    if isinstance(subject, str | PathLike) and Path(subject).suffix == ".py":
        classes = list(registry.add_file(Path(subject).resolve()))
    elif isinstance(subject, str) and subject not in presets() and not Path(subject).suffix:
        classes = [plugin for plugin in registry.offers if plugin.name == subject]
        if not classes:
            names = [*presets(), *(plugin.name for plugin in registry.offers)]
            raise SegpipeError(f"unknown plugin or preset '{subject}'; {suggest(subject, names)}")
    if not classes:
        pipelines = Plan.of(subject).pipelines.values()  # type: ignore[arg-type]
        found = {
            (type(plugin), plugin.model_dump_json()): (plugin, pipeline)
            for pipeline in pipelines
            for plugin in pipeline.plugins()
        }
        return list(found.values())
    try:
        return [(plugin(), None) for plugin in classes]
    except ValidationError as error:
        raise SegpipeError(
            f"{error.title} has options with no default; check a config that sets them"
        ) from error


def _pipeline(**config: Any) -> Pipeline:
    usual = {"task": "segment", "data_term": "gaussian", "solver": "pearl"}
    return build(layers.load(usual | config), Registry())


def _rng() -> np.random.Generator:
    return np.random.default_rng(0)


def _data_term(given: DataTerm, _: Pipeline | None) -> Faults:
    sites, first = trials.sites_for(given)
    term = given.prepare(sites, _rng())
    if not isinstance(term, DataTerm):
        yield "prepare() must return the term to use, such as `self.knowing(...)`"
        return
    samples = term.samples(sites)
    before = samples.copy()

    def costs(weights: Array, rows: Any = slice(None)) -> Floats:
        if (model := term.fit(samples[rows], weights[rows] * 1.0)) is None:
            raise SegpipeError("fit() gave None for a large, plain sample; return its model")
        as_json(term.describe(model))
        return term.cost_table([model], samples)[:, 0]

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
    elif costs(np.where(first, 1, 1e-4))[first].mean() > both[first].mean() + slack:
        yield "more weight on some samples makes them cost more; fit() must use `weights`"
    elsewhere = min(other[first].mean(), both[first].mean())
    if term.background(1) is None and own[first].mean() > elsewhere + slack:
        yield "a refit raises its own samples' cost; fit() must minimise what costs() gives"
    few = term.costs(term.fit(samples, first * 1.0), samples[:7])
    if not np.allclose(few, own[:7], 1e-4, 1e-4):
        yield "a sample's cost depends on the others in the call; normalise in prepare() instead"
    if isinstance(term, TangentTerm):
        suggested = term.suggest(tangents := term.first_tangents(_rng()), 0.5, _rng())
        if suggested.shape != tangents.shape or not np.isfinite(term.own_costs(suggested)).all():
            yield "suggest() must give a tangent for each site, and own_costs() a finite cost"


def _regularizer(regularizer: Regularizer, pipeline: Pipeline | None) -> Faults:
    if not regularizer.demands():
        yield "it adds nothing; write edge_weights(), model_costs() or label_costs()"
    if NUMBERED_LABELS in regularizer.demands():
        return  # It is for the config's own list of models.
    given = (pipeline if pipeline and pipeline.data_terms else _pipeline()).data_term
    totals = []
    for _ in range(2):  # The energy itself refuses a wrong shape, or a cost that is not allowed.
        sites, first = trials.sites_for(given)
        energy = Energy.of(sites, given.prepare(sites, _rng()), [regularizer])
        models = energy.fit(np.array([~first, first]) * 1.0)
        totals.append(float(energy.evaluate(models, first * 1)))
    if totals[0] != totals[1]:
        yield "the same input gave other costs; use no randomness"


def _pipeline_for(solver: Solver) -> Pipeline:
    """The plainest data term that has what it needs, and every regularizer that it handles."""
    term: Any = {"one_of": ["line", "outliers"]} if solver.needs else "gaussian"
    demands = {"potts": EDGE_WEIGHTS, "label_cost": LABEL_COSTS}
    return _pipeline(
        data_term="tangent" if "suggest" in solver.needs else term,
        regularizers=[name for name in demands if demands[name] in solver.handles],
    )


def _solver(solver: Solver, pipeline: Pipeline | None) -> Faults:
    pipeline = pipeline or _pipeline_for(solver)
    results = []
    for _ in range(2):
        sites = trials.sites_for(pipeline.data_term)[0]
        if sites.image is not None and sites.second is not None:  # Small enough for any solver.
            left, right = (view[:10, 16:48].copy() for view in (sites.image, sites.second))
            sites = Sites.of_image(left, second=right)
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
    elif not isinstance(energy.term, TangentTerm) and not np.isclose(
        float(results[0].energy), float(energy.evaluate(models, labels)), 1e-4
    ):
        yield "`history` does not end with the solution's energy; append energy.evaluate(...)"
    if not np.array_equal(labels, results[1].labels):
        yield "the same seed gave other labels; take all randomness from `rng`"


def _codec(codec: Codec, pipeline: Pipeline | None) -> Faults:
    pipeline = pipeline or Plan.of("compress").first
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


def _task(task: Task, pipeline: Pipeline | None) -> Faults:
    if pipeline is None:
        own = (name for name in presets() if task.name in layers.load(name).value["task"].value)
        pipeline = Plan.of(name).first if (name := next(own, None)) else _pipeline(codecs="jpeg")
    with tempfile.TemporaryDirectory() as folder:
        if not {".png", ".npy"} & task.suffixes:
            return  # It reads a kind of file that only its author can make.
        paths = [Path(folder, name) for name in ("left.png", "right.png")]
        for path, view in zip(paths, (trials.picture(), trials.second_view()), strict=True):
            path.write_bytes(encode_image(Picture(view)))
        if (sites := trials.sites_for(next(iter(pipeline.data_terms), None))[0]).image is None:
            paths = [Path(folder, "points.npy")]
            np.save(paths[0], sites.samples)
        others = paths[1 : task.views(pipeline, paths[0])]
        job = Job(paths[0], pipeline, lambda share: None, tuple(others))
        first, second = task.run(job), task.run(job)
    if not isinstance(first, Outcome) or not all(
        isinstance(data, bytes) for data in first.files.values()
    ):
        yield "run() must return a segpipe.Outcome, whose `files` are bytes"
    elif any(row["file"] not in first.files for row in first.rows if "file" in row):
        yield "a row's `file` must be one of the outcome's `files`"
    elif first.files != second.files:
        yield "the same input gave other files; take all randomness from `job.pipeline.rng()`"


_CHECKS: dict[str, Callable[[Any, Pipeline | None], Faults]] = {
    "data term": _data_term,
    "regularizer": _regularizer,
    "solver": _solver,
    "codec": _codec,
    "task": _task,
}
