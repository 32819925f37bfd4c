"""Running every input under every point of a config, and writing the run's folder."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from segpipe import parallel
from segpipe.blame import blaming
from segpipe.config.layers import Source, identify
from segpipe.config.nodes import Node
from segpipe.config.plan import Plan
from segpipe.config.validate import dump
from segpipe.contracts.task import Row
from segpipe.errors import SegpipeError
from segpipe.runs import workers
from segpipe.runs.batch import Batch, Listener
from segpipe.runs.folder import Record, RunFolder
from segpipe.runs.inputs import PathName, inputs_of
from segpipe.runs.parcel import digest
from segpipe.runs.summary import PREVIEWS, Slot, slots_of, write_config, write_summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_SHOWN = 6  # Energies printed for a sweep; config.yaml has all of them.


@dataclass
class Run:
    folder: Path
    rows: list[Row] = field(default_factory=list, repr=False)  # Those of results.csv.

    def figure(self) -> "Figure":
        """The rate-distortion plot if there is one; or else some inputs beside their results."""
        from segpipe.report.comparison import CURVES, Comparison
        from segpipe.report.figures import previews_figure

        if (self.folder / CURVES).is_dir():
            return Comparison.read([self.folder]).figure()
        return previews_figure(self.folder, PREVIEWS)

    def _repr_png_(self) -> bytes:
        from segpipe.report.figures import render

        return render(self.figure())


def run(
    config: Source,
    inputs: PathName | Iterable[PathName] | None = None,
    output: PathName | None = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Run:
    """Do what `segpipe run` does. If a job fails, the others finish before this raises."""
    return execute(config, inputs, output, (), Listener(), jobs, scheduler)


def execute(
    config: Source,
    inputs: PathName | Iterable[PathName] | None,
    output: PathName | None,
    settings: Sequence[tuple[str, Node]],
    listener: Listener,
    jobs: int | None,
    scheduler: str | None,
) -> Run:
    if jobs is not None and jobs < 1:
        raise SegpipeError(f"the number of workers must be 1 or more, not {jobs}")
    plan = Plan.of(config, settings)
    paths = inputs_of(plan, inputs)
    name = plan.first.task.name if isinstance(config, Mapping) else Path(config).stem
    folder = RunFolder(Path(output) if output else None, name, identify(config, plan.first))
    folder.refuse_inputs(path for views in paths for path in views)
    slots = slots_of(plan, paths, folder)
    given = digest([(key, node.plain()) for key, node in settings])
    records = _blank_records(plan, slots, folder, given)
    for point, pipeline in list(plan.pipelines.items())[:MOST_SHOWN]:
        listener.say(f"[{point}]\n{pipeline}" if point else str(pipeline))

    def connect() -> AbstractContextManager[workers.Workers]:
        if scheduler:
            return workers.cluster(scheduler)
        if len(slots) == 1:
            return workers.here(lambda share: listener.progress(share, 1))
        return workers.processes(min(jobs or parallel.cores(), len(slots)), listener.on_start)

    Batch(plan, paths, folder, listener, records).work(slots, connect)
    failures = [_failure(slot, error) for slot in slots if (error := records[slot.place].error)]
    result = Run(folder.path)
    if len(failures) < len(slots) or len(slots) > 1 or folder.records:
        write_config(plan, paths, folder)
        with blaming():
            result.rows, message = write_summary(plan, name, slots, records, folder)
        listener.say(f"{message}\nResults are in {folder.path}".strip())
    if failures:
        more = f" ({len(failures)} of {len(slots)} jobs failed)" if len(slots) > 1 else ""
        raise SegpipeError(failures[0] + more)
    return result


def _blank_records(
    plan: Plan, slots: list[Slot], folder: RunFolder, settings: str
) -> dict[str, Record]:
    """An edited config may replace its own results, but another command line may not."""
    options = {point: digest(dump(pipeline)) for point, pipeline in plan.pipelines.items()}
    records = {}
    for slot in slots:
        new = Record(
            slot.place,
            input=str(slot.views[0].resolve()),
            options=options[slot.point],
            settings=settings,
        )
        old = folder.records.get(slot.place, new)
        if old.settings != new.settings and old.options != new.options:
            raise SegpipeError(
                f"{folder.path} holds results with other options from --set or --seed; "
                "choose another folder"
            )
        records[slot.place] = new
    return records


def _failure(slot: Slot, error: str) -> str:
    named = any(str(view) in error for view in slot.views)
    return error if named else f"{' and '.join(map(str, slot.views))}: {error}"
