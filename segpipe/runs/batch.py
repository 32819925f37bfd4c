"""Handing a run's unfinished jobs to its workers, and storing each result as it comes."""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from segpipe.blame import cause
from segpipe.config.plan import Plan
from segpipe.errors import SegpipeError
from segpipe.runs import workers
from segpipe.runs.folder import Record, RunFolder
from segpipe.runs.parcel import Parcel, Result
from segpipe.runs.summary import PREVIEWS, Slot, write_config


@dataclass(frozen=True)
class Listener:
    """Hears a run as it goes."""

    say: Callable[[str], None] = lambda message: None
    # Takes how many jobs are done, and how many there are to do.
    progress: Callable[[float, int], None] = lambda done, jobs: None
    on_start: Callable[[], None] | None = None  # Called in each worker's process.


@dataclass
class Batch:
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
                    result = Result(error=cause(error)) if error else future.result()
                    self._finish(*pending.pop(future), result)

        with ExitStack() as stack:
            pool = None
            for slot in slots:
                pipeline = self.plan.pipelines[slot.point]
                try:
                    parcel = Parcel.of(slot.views, pipeline, self.plan.plugins)
                except SegpipeError as error:
                    self._finish(slot, "", Result(error=str(error)))
                    continue
                if self.folder.is_done(slot.place, key := parcel.key()):
                    self.records[slot.place] = self.folder.records[slot.place]
                    self.kept += 1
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
            placed = {str(PurePosixPath(slot.place, name)): data for name, data in files.items()}
            self.folder.store(record, placed)
            record = self.folder.records[slot.place]
        self.records[slot.place] = record
        self.done += 1
        if not result.error or len(self.records) > 1:
            said = f"failed: {result.error}" if result.error else outcome.message
            point = f" [{slot.point}]" if slot.point else ""
            self.listener.say(f"{slot.views[0].name}{point}: {said}")
        self.listener.progress(self.done, len(self.records) - self.kept)
