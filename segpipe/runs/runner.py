"""Running every input under every point of a config, and writing the run's folder."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from segpipe import parallel
from segpipe.blame import blaming, cause
from segpipe.config.layers import Source, identify
from segpipe.config.nodes import Node
from segpipe.config.plan import Plan
from segpipe.config.validate import dump
from segpipe.contracts.task import Row
from segpipe.errors import SegpipeError
from segpipe.runs import workers
from segpipe.runs.folder import Record, RunFolder
from segpipe.runs.inputs import PathName, inputs_of
from segpipe.runs.parcel import Parcel, Result, digest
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


@dataclass(frozen=True)
class Listener:
    """Hears a run as it goes."""

    say: Callable[[str], None] = lambda message: None
    # Takes how many jobs are done, and how many there are to do.
    progress: Callable[[float, int], None] = lambda done, jobs: None
    on_start: Callable[[], None] | None = None  # Called in each worker's process.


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
    records = _blank_records(
        plan, slots, folder, digest([(k, node.plain()) for k, node in settings])
    )
    for point, pipeline in list(plan.pipelines.items())[:MOST_SHOWN]:
        listener.say(f"[{point}]\n{pipeline}" if point else str(pipeline))

    def connect() -> AbstractContextManager[workers.Workers]:
        if scheduler:
            return workers.cluster(scheduler)
        if len(slots) == 1:
            return workers.here(lambda share: listener.progress(share, 1))
        return workers.processes(min(jobs or parallel.cores(), len(slots)), listener.on_start)

    _Batch(plan, paths, folder, listener, records).work(slots, connect)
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


@dataclass
class _Batch:
    plan: Plan
    paths: list[tuple[Path, ...]]
    folder: RunFolder
    listener: Listener
    records: dict[str, Record]  # For each slot's place; filled in as the jobs end.
    done: int = 0
    kept: int = 0  # Done by an earlier run.

    def work(
        self, slots: list[Slot], connect: Callable[[], AbstractContextManager[workers.Workers]]
    ) -> None:
        pending: dict[Future[Result], tuple[Slot, str]] = {}

        def collect(leave: int) -> None:
            while len(pending) > leave:
                for future in wait(pending, return_when=FIRST_COMPLETED).done:
                    error = future.exception()
                    self._finish(
                        *pending.pop(future),
                        Result(error=cause(error)) if error else future.result(),
                    )

        with ExitStack() as stack:
            pool = None
            for slot in slots:
                try:
                    parcel = Parcel.of(
                        slot.views, self.plan.pipelines[slot.point], self.plan.plugins
                    )
                except SegpipeError as error:
                    self._finish(slot, "", Result(error=str(error)))
                    continue
                if self.folder.is_done(slot.place, key := parcel.key()):
                    self.records[slot.place], self.kept = (
                        self.folder.records[slot.place],
                        self.kept + 1,
                    )
                    continue
                pool = pool or stack.enter_context(connect())
                pending[pool.submit(parcel)] = slot, key
                collect(pool.room() - 1)
            collect(0)
        if self.kept:
            self.listener.say(f"{self.kept} of {len(slots)} jobs were done already")

    def _finish(self, slot: Slot, key: str, result: Result) -> None:
        """A job that fails leaves the files of an earlier success as they are, but not as done."""
        outcome, record = result.outcome, self.records[slot.place]
        if result.error:
            record = replace(record, error=result.error)
        else:
            if ":config" not in self.folder.records:
                write_config(self.plan, self.paths, self.folder)
            files = outcome.files | dict(zip(PREVIEWS, result.previews, strict=False))
            record = replace(
                record,
                key=key,
                rows=outcome.rows,
                message=outcome.message,
                energies=outcome.energies,
            )
            self.folder.store(
                record, {str(PurePosixPath(slot.place, n)): data for n, data in files.items()}
            )
            record = self.folder.records[slot.place]
        self.records[slot.place], self.done = record, self.done + 1
        if not result.error or len(self.records) > 1:
            said = f"failed: {result.error}" if result.error else outcome.message
            self.listener.say(
                f"{slot.views[0].name}{f' [{slot.point}]' * bool(slot.point)}: {said}"
            )
        self.listener.progress(self.done, len(self.records) - self.kept)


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
