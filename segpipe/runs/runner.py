"""Running every input under every point of a config, and writing the run's folder."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from segpipe.arrays import Array
from segpipe.config.layers import Source
from segpipe.config.nodes import Node
from segpipe.config.plan import Plan
from segpipe.contracts.task import Job, Outcome, Row
from segpipe.errors import SegpipeError
from segpipe.files import disk
from segpipe.runs.folder import CONFIG, RESULTS, RunFolder
from segpipe.runs.inputs import PathName, folder_names, inputs_of

MOST_SHOWN = 6  # Energies printed for a sweep; config.yaml has all of them.
MOST_COMPARED = 60  # Points in one figure.


@dataclass
class Run:
    folder: Path
    rows: list[Row] = field(default_factory=list)  # Those of results.csv.


@dataclass(frozen=True)
class Listener:
    """Hears a run as it goes."""

    say: Callable[[str], None] = lambda message: None
    progress: Callable[[float], None] = lambda share: None


def run(
    config: Source,
    inputs: PathName | Iterable[PathName] | None = None,
    output: PathName | None = None,
) -> Run:
    """Do what `segpipe run` does. If a job fails, the others finish before this raises."""
    return execute(config, inputs, output, (), Listener())


def execute(
    config: Source,
    inputs: PathName | Iterable[PathName] | None,
    output: PathName | None,
    settings: Iterable[tuple[str, Node]],
    listener: Listener,
) -> Run:
    plan = Plan.of(config, settings)
    paths = inputs_of(plan, inputs)
    name = plan.first.task.name if isinstance(config, Mapping) else Path(config).stem
    folder = RunFolder(Path(output) if output else None, name, plan.resolved(paths))
    result, failures = Run(folder.path), []
    for point, pipeline in list(plan.pipelines.items())[:MOST_SHOWN]:
        listener.say(f"[{point}]\n{pipeline}" if point else str(pipeline))
    stems = folder_names((views[0].stem for views in paths), (CONFIG, RESULTS))
    places = folder_names(plan.pipelines) if "" not in plan.pipelines else [""]
    done, jobs = 0, len(paths) * len(places)

    def progress(share: float) -> None:
        listener.progress((done + share) / jobs)

    for (path, *others), stem in zip(paths, stems, strict=True):
        compared: dict[str, Array] = {}
        for (point, pipeline), place in zip(plan.pipelines.items(), places, strict=True):
            keys, under = {"input": str(path), "point": point}, PurePosixPath(stem, place)
            try:
                outcome = pipeline.task.run(Job(path, pipeline, progress, tuple(others)))
            except SegpipeError as error:
                failures.append(str(error) if str(path) in str(error) else f"{path}: {error}")
                result.rows.append(keys | {"error": str(error)})
            else:
                folder.write(outcome.files, str(under))
                result.rows += [keys | _located(row, under) for row in outcome.rows]
                listener.say(f"{path.name}{f' [{point}]' * bool(point)}: {outcome.message}")
                if outcome.pictures and point and len(places) <= MOST_COMPARED:
                    compared |= {"input": outcome.pictures[0], point: outcome.pictures[1]}
            progress(1)
            done += 1
        if compared:
            from segpipe.report.figures import picture_grid, render

            folder.write({"comparison.png": render(picture_grid(compared.items()))}, stem)
    if len(failures) < jobs:
        summary = plan.first.task.summarise([row for row in result.rows if "error" not in row])
        _finish(folder, result, summary, listener)
    if failures:
        more = f" ({len(failures)} of {jobs} jobs failed)" if jobs > 1 else ""
        raise SegpipeError(failures[0] + more)
    return result


def _located(row: Row, under: PurePosixPath) -> Row:
    return row | {"file": str(under / row["file"])} if "file" in row else row


def _finish(folder: RunFolder, result: Run, summary: Outcome, listener: Listener) -> None:
    folder.write(summary.files | {RESULTS: disk.as_csv(result.rows)})
    listener.say("\n".join(filter(None, [summary.message, f"Results are in {folder.path}"])))
