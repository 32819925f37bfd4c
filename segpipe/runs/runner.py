"""Running every input under every point of a config, and writing the run's folder."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from segpipe import parallel
from segpipe.blame import blaming
from segpipe.config.layers import Source, identify, keywords
from segpipe.config.nodes import Node
from segpipe.config.plan import Plan
from segpipe.contracts.task import Row
from segpipe.errors import SegpipeError
from segpipe.runs import workers
from segpipe.runs.batch import Batch, Listener
from segpipe.runs.blockwise import in_blocks
from segpipe.runs.cluster import cluster
from segpipe.runs.folder import RunFolder
from segpipe.runs.inputs import PathName, inputs_of
from segpipe.runs.models import Models, batch_models
from segpipe.runs.parcel import digest
from segpipe.runs.paths import option_paths, without_folders
from segpipe.runs.slots import Slot, blank_records, earlier_slots, points_of, slots_of
from segpipe.runs.summary import PREVIEWS, write_config, write_summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_SHOWN = 6  # Energies printed for a sweep; config.yaml has all of them.


@dataclass
class Run:
    """What `segpipe.run` returns."""

    folder: Path
    rows: list[Row] = field(default_factory=list, repr=False)  # Those of results.csv.

    def figure(self) -> Figure:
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
    **options: Any,
) -> Run:
    """Do what `segpipe run` does, with `options` as `segment` takes them.

    If a job fails, the others finish before this raises.
    """
    return execute(config, inputs, output, keywords(config, options), Listener(), jobs, scheduler)


def execute(
    config: Source,
    inputs: PathName | Iterable[PathName] | None,
    output: PathName | None,
    settings: Sequence[tuple[str, Node]],
    listener: Listener,
    jobs: int | None,
    scheduler: str | None,
    may_fork: bool = False,
) -> Run:
    """`may_fork` says that this process is segpipe's own, with no caller's threads in it."""
    if jobs is not None and jobs < 1:
        raise SegpipeError(f"the number of workers must be 1 or more, not {jobs}")
    plan = Plan.of(config, settings, own_inputs=inputs is None or inputs == [])
    paths = inputs_of(plan, inputs)
    name = plan.first.task.name if isinstance(config, Mapping) else Path(config).stem

    @cache
    def here() -> workers.Workers:
        count = jobs or parallel.cores()
        if not any(in_blocks(slot, plan) for slot in slots):
            count = min(count, len(slots))
            if len(slots) == 1:
                progress = partial(_lone_progress, listener)
                return pools.enter_context(workers.alone(progress, listener.on_start, may_fork))
        return pools.enter_context(workers.processes(count, listener.on_start))

    @cache
    def anywhere() -> workers.Workers:
        return pools.enter_context(cluster(scheduler, listener.say)) if scheduler else here()

    with RunFolder(Path(output) if output else None, name, identify(config, plan.first)) as folder:
        folder.refuse_inputs(path for views in paths for path in views)
        points = points_of(plan, folder)
        slots = slots_of(points, paths, folder)
        given = digest([(key, node.plain()) for key, node in settings])
        records = blank_records(points, slots, folder, given)
        listed = earlier_slots(points, slots, folder) + slots
        for point, pipeline in list(plan.pipelines.items())[:MOST_SHOWN]:
            listener.say(f"[{point}]\n{pipeline}" if point else str(pipeline))
        with ExitStack() as pools:
            models = batch_models(plan, points, listed, folder, here, listener.say)
            listed = [s for s in listed if s.place in records or _agrees(s, folder, models)]
            batch = Batch(plan, listed, folder, listener, records, models)
            batch.work(slots, here, anywhere)
        errors = [(slot, error) for slot in slots if (error := records[slot.place].error)]
        result = Run(folder.path)
        # A lone job's refusal is a mistake on the command line, which leaves no folder.
        if not errors or len(slots) > 1 or batch.died or folder.records:
            for slot, error in errors:
                named = *slot.views, *option_paths(plan.pipelines[slot.point])
                folder.amend(replace(records[slot.place], error=without_folders(error, named)))
            write_config(plan, listed, folder)
            with blaming():
                result.rows, message = write_summary(plan, name, listed, folder)
            listener.say(f"{message}\nResults are in {folder.path}".strip())
    if errors:
        more = f" ({len(errors)} of {len(slots)} jobs failed)" if len(slots) > 1 else ""
        raise SegpipeError(_failure(*errors[0]) + more)
    return result


def _lone_progress(listener: Listener, share: float) -> None:
    listener.progress(share, 1)


def _agrees(earlier: Slot, folder: RunFolder, models: dict[str, Models]) -> bool:
    """Whether an earlier command's job has labels that mean what this one's will."""
    record, shared = folder.records[earlier.place], models[earlier.point]
    return bool(record.error or shared.failure) or record.models == shared.digest()


def _failure(slot: Slot, error: str) -> str:
    named = any(str(view) in error for view in slot.views)
    return error if named else f"{' and '.join(map(str, slot.views))}: {error}"
