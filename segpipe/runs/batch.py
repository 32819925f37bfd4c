"""Handing a run's unfinished jobs to its workers, and storing each result as it comes."""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from segpipe.blame import cause
from segpipe.config.plan import Plan
from segpipe.errors import SegpipeError
from segpipe.runs import workers
from segpipe.runs.folder import Record, RunFolder
from segpipe.runs.parcel import Parcel, Result
from segpipe.runs.slots import Slot
from segpipe.runs.summary import PREVIEWS, write_config

POLL_SECONDS = 2  # How often the workers are asked after while no job ends.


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
    listed: list[Slot]  # What the folder's config names: these jobs, and earlier commands' too.
    folder: RunFolder
    listener: Listener
    records: dict[str, Record]  # For each slot's place; filled in as the jobs end.
    done: int = 0
    kept: int = 0  # Done by an earlier run.
    died: int = 0

    def work(
        self, slots: list[Slot], connect: Callable[[], AbstractContextManager[workers.Workers]]
    ) -> None:
        pending: dict[Future[Result], tuple[Slot, str]] = {}

        def collect(pool: workers.Workers, until_room: bool) -> None:
            while pending:
                try:
                    room = pool.room()
                finally:  # What has come in is kept, even if the workers are gone.
                    store_ended()
                if not pending or (until_room and len(pending) < room):
                    break
                ended = wait(pending, POLL_SECONDS, FIRST_COMPLETED).done
                store_ended()
                if any(future.cancelled() for future in ended):
                    raise SegpipeError(pool.lost)

        def store_ended() -> None:
            for future in [each for each in pending if each.done() and not each.cancelled()]:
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
                record = replace(self.records[slot.place], checksum=parcel.checksum())
                self.records[slot.place] = record
                if self.folder.is_done(slot.place, key := parcel.key()):
                    self._keep(record)
                    self.kept += 1
                    continue
                pool = pool or stack.enter_context(connect())
                pending[pool.submit(parcel)] = slot, key
                collect(pool, until_room=True)
            if pool:
                collect(pool, until_room=False)
        if self.kept:
            self.listener.say(f"{self.kept} of {len(slots)} jobs were done already")

    def _keep(self, blank: Record) -> None:
        """A job that is done already, though its input may have moved since."""
        self.folder.amend(
            replace(
                self.folder.records[blank.place],
                input=blank.input,
                others=blank.others,
                checksum=blank.checksum,
                options=blank.options,
            )
        )
        self.records[blank.place] = self.folder.records[blank.place]

    def _finish(self, slot: Slot, key: str, result: Result) -> None:
        """A job that fails leaves the files of an earlier success as they are, but not as done."""
        outcome, record = result.outcome, self.records[slot.place]
        if result.error:
            record = replace(record, error=result.error)
            self.died += result.died
        else:
            if ":config" not in self.folder.records:
                write_config(self.plan, self.listed, self.folder)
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
