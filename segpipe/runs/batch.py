"""Handing a run's unfinished jobs to its workers, and storing each result as it comes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from segpipe.config.plan import Plan
from segpipe.errors import SegpipeError
from segpipe.runs.blockwise import LABELS, BlockJob, in_blocks
from segpipe.runs.folder import Record, RunFolder
from segpipe.runs.models import Models
from segpipe.runs.parcel import Parcel, Result
from segpipe.runs.slots import Slot
from segpipe.runs.summary import PREVIEWS, write_config
from segpipe.runs.workers import Connect, hand_out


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
    models: dict[str, Models]  # For each point.
    done: int = 0
    kept: int = 0  # Done by an earlier run.
    died: int = 0

    def work(self, slots: list[Slot], here: Connect, anywhere: Connect) -> None:
        """`here` are workers on this machine, and `anywhere` may be the same or a cluster's."""
        large = [slot for slot in slots if in_blocks(slot, self.plan)]
        places = {slot.place for slot in large}
        whole = self._unfinished([slot for slot in slots if slot.place not in places], packed=True)
        hand_out(whole, anywhere, lambda job, result: self._finish(*job, result))
        for (slot, key), parcel in self._unfinished(large, packed=False):
            job = BlockJob(parcel, self.folder.unfinished(slot.place) / key)
            self._finish(slot, key, self._label_blocks(slot, job, here, anywhere), job.labels)
        if self.kept:
            self.listener.say(f"{self.kept} of {len(slots)} jobs were done already")

    def _unfinished(
        self, slots: list[Slot], packed: bool
    ) -> Iterator[tuple[tuple[Slot, str], Parcel]]:
        """The jobs that are yet to be done, each with its key."""
        for slot in slots:
            pipeline, models = self.plan.pipelines[slot.point], self.models[slot.point]
            try:
                parcel = Parcel.of(slot.views, pipeline, self.plan.plugins, models.data)
                is_done = self.folder.is_done(slot.place, key := parcel.key())
                parcel = parcel.packed() if packed and not is_done else parcel
            except SegpipeError as error:
                self._finish(slot, "", Result(error=str(error)))
                continue
            record = self.records[slot.place]
            record = replace(record, checksum=parcel.checksum(), models=models.digest())
            self.records[slot.place] = record
            if models.failure:
                self._finish(slot, "", models.failure)
            elif is_done:
                models.keep(self.folder)
                self._keep(record)
                self.kept += 1
            else:
                yield (slot, key), parcel

    def _label_blocks(self, slot: Slot, job: BlockJob, here: Connect, anywhere: Connect) -> Result:
        def progress(share: float) -> None:
            self.listener.progress(self.done + share, len(self.records) - self.kept)

        if failure := job.prepare(here):
            return failure
        self._begin(slot)
        missing, total = job.missing(), job.count()
        if len(missing) < total:
            said = f"{total - len(missing)} of {total} blocks were done already"
            self.listener.say(f"{slot.views[0].name}: {said}")
        return job.label(missing, anywhere, progress) or job.finish(here)

    def _begin(self, slot: Slot) -> None:
        """Write what a job's results rest on. Until there are any, the folder stays empty."""
        if ":config" not in self.folder.records:
            write_config(self.plan, self.listed, self.folder)
        self.models[slot.point].keep(self.folder)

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

    def _finish(self, slot: Slot, key: str, result: Result, labels: Path | None = None) -> None:
        """A job that fails leaves the files of an earlier success as they are, but not as done."""
        outcome, record = result.outcome, self.records[slot.place]
        if result.error:
            record = replace(record, error=result.error)
            self.died += result.died
        else:
            self._begin(slot)
            files: dict[str, bytes | Path] = {LABELS: labels} if labels else {}
            files |= outcome.files | dict(zip(PREVIEWS, result.previews, strict=False))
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
