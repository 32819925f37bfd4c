"""The models that a point's jobs share. They are fitted once, and kept in the run's folder."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from segpipe.config.plan import Plan
from segpipe.contracts.task import Batch, Job
from segpipe.errors import SegpipeError
from segpipe.files import disk
from segpipe.runs.folder import MODELS, Record, RunFolder
from segpipe.runs.parcel import Parcel, Result, digest
from segpipe.runs.slots import Point, Slot
from segpipe.runs.workers import Connect, hand_out


@dataclass
class Models:
    """A point's. They have no data if its task fits none, or if the fit failed."""

    data: bytes | None = None
    failure: Result | None = None
    unwritten: Record | None = None

    def digest(self) -> str:
        return "" if self.data is None else digest(self.data)

    def keep(self, folder: RunFolder) -> None:
        if self.unwritten and self.data:
            folder.store(self.unwritten, {self.unwritten.files[0]: self.data})
            self.unwritten = None


def batch_models(
    plan: Plan,
    points: dict[str, Point],
    slots: list[Slot],
    folder: RunFolder,
    here: Connect,
    say: Callable[[str], None],
) -> dict[str, Models]:
    """For each point, by its name: the folder's, unless the options or the code have changed.

    The inputs are no part of the key, so that a label keeps its meaning when more of them come.
    A fit runs on this machine, which has the inputs, and no worker needs them all.
    """
    models = {name: Models() for name in plan.pipelines}

    def fits() -> Iterator[tuple[str, Parcel]]:
        for place, point in points.items():
            pipeline = plan.pipelines[point.name]
            if not pipeline.task.fits_batch(pipeline):
                continue
            parcel = Parcel.of((), pipeline, plan.plugins)
            key = digest(point.options, parcel.code, *parcel.plugins.values())
            name = f"models-{place}.json" if place else MODELS
            if folder.is_done(f":{name}", key):
                models[point.name].data = disk.read(folder.path / name)
                say(f"The models are those in {folder.path / name}; remove it to fit them again")
            else:
                models[point.name].unwritten = Record(f":{name}", [name], key)
                inputs = sorted(slot.views for slot in slots if slot.point == point.name)
                yield point.name, replace(parcel, step=partial(_fit, inputs))

    def ended(point: str, result: Result) -> None:
        models[point].data = result.value
        if result.error:
            is_lone = len(slots) == len(points)
            said = result.error if is_lone else f"the batch has no models: {result.error}"
            models[point].failure = replace(result, error=said)

    hand_out(fits(), here, ended)
    return models


def _fit(inputs: list[tuple[Path, ...]], blank: Job) -> bytes:
    task = blank.pipeline.task
    jobs = [Job(views[0], blank.pipeline, lambda share: None, views[1:]) for views in inputs]
    data = task.fit_batch(Batch(jobs, blank.pipeline))
    if not (isinstance(data, bytes) and data):
        raise SegpipeError(f"task '{task.name}' must return the bytes of JSON from `fit_batch`")
    return data
