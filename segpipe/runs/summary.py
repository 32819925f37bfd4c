"""The files that span a run's jobs: its config, its table and its report."""

import itertools
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import yaml

from segpipe.config.plan import Plan
from segpipe.contracts.task import Row
from segpipe.files import disk
from segpipe.files.images import read_image
from segpipe.report.page import page
from segpipe.runs.folder import CONFIG, PLUGINS, REPORT, RESULTS, Record, RunFolder
from segpipe.runs.inputs import folder_names
from segpipe.runs.paths import relative, short_names, with_relative_paths
from segpipe.runs.slots import Slot

PREVIEWS = "preview-input.jpg", "preview.jpg"
MOST_COMPARED = 60  # Points in one figure,
MOST_FIGURES = 20  # and inputs that get one. The report shows them all.
_HEADING = (
    "# A segpipe run, with every option as resolved. `segpipe run` on this file repeats it.\n"
)


def write_config(plan: Plan, slots: list[Slot], folder: RunFolder) -> None:
    """With a copy of each local plugin, which it names in place of the original.

    It leaves out an earlier input that is gone, which would keep the others from running again.
    """
    names = [f"{PLUGINS}/{name}.py" for name in folder_names(path.stem for path in plan.plugins)]
    inputs = [
        [relative(view, folder.path) for view in views]
        for views in dict.fromkeys(slot.views for slot in slots)
        if all(view.exists() for view in views)
    ]
    config = with_relative_paths(plan.resolved(inputs, names), plan.pipelines.values(), folder.path)
    text = yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
    copies = dict(zip(names, plan.plugins.values(), strict=True))
    folder.store(Record(":config"), copies | {CONFIG: (_HEADING + text).encode()})


def write_summary(
    plan: Plan, name: str, slots: list[Slot], folder: RunFolder
) -> tuple[list[Row], str]:
    """The table, the report, and the task's own files. Gives the rows, and the task's message."""
    rows: list[Row] = []
    names = short_names({view for slot in slots for view in slot.views})
    records = {slot.place: _current(folder.records[slot.place]) for slot in slots}
    for slot in slots:
        record = records[slot.place]
        keys = {"input": names[slot.views[0]], "point": slot.point}
        keys |= {"second": names[slot.views[1]]} if slot.views[1:] else {}
        if record.error:
            rows.append(keys | {"error": record.error})
        else:
            rows += [keys | _located(row, slot.place) for row in record.rows]
    good = [row for row in rows if "error" not in row]
    files, message = {}, ""
    if good:
        summary = plan.first.task.summarise(good)
        files, message = dict(summary.files), summary.message
    inputs = [list(group) for _, group in itertools.groupby(slots, lambda slot: slot.stem)]
    if 1 < len(plan.pipelines) <= MOST_COMPARED and len(inputs) <= MOST_FIGURES:
        for group in inputs:
            drawn = [slot for slot in group if _has_previews(records[slot.place])]
            files |= _comparison(drawn, folder, plan.columns)
    gallery = [
        {"name": names[g[0].views[0]], "jobs": [_shown(slot, records[slot.place]) for slot in g]}
        for g in inputs
    ]
    report = page(name, gallery, rows, plan.columns, sorted(files))
    folder.store(Record(":summary"), files | {RESULTS: disk.as_csv(rows), REPORT: report})
    if others := sum(bool(r.files) and r.place not in records for r in folder.jobs()):
        message += f"\nThe table leaves out {others} jobs of earlier commands; their files stay."
    return rows, message


def _current(record: Record) -> Record:
    """A failure shows none of the files of an earlier success."""
    return replace(record, files=[]) if record.error else record


def _located(row: Row, place: str) -> Row:
    return row | {
        key: str(PurePosixPath(place, row[key])) for key in ("file", "picture") if key in row
    }


def _has_previews(record: Record) -> bool:
    return f"{record.place}/{PREVIEWS[1]}" in record.files


def _shown(slot: Slot, record: Record) -> dict[str, Any]:
    previews = [f"{slot.place}/{name}" for name in PREVIEWS] if _has_previews(record) else None
    files = [name for name in record.files if not name.endswith(PREVIEWS)]
    return {
        "point": slot.point,
        "message": record.message,
        "error": record.error,
        "energies": record.energies,
        "previews": previews,
        "place": slot.place,
        "files": [name.removeprefix(f"{slot.place}/") for name in files],
    }


def _comparison(slots: list[Slot], folder: RunFolder, columns: int | None) -> dict[str, bytes]:
    from segpipe.report.figures import picture_grid, render

    if not slots:
        return {}
    paths = [
        ("input", f"{slots[0].place}/{PREVIEWS[0]}"),
        *((s.point, f"{s.place}/{PREVIEWS[1]}") for s in slots),
    ]
    panels: list[tuple[str, Any]] = [
        (title, read_image(folder.path / path).pixels) for title, path in paths
    ]
    if columns:  # The input heads the first row of the sweep's grid, and gaps head the others.
        for start in reversed(range(1 + columns, len(panels), columns)):
            panels.insert(start, ("", None))
    figure = picture_grid(panels, columns and columns + 1)
    return {f"{slots[0].stem}/comparison.png": render(figure)}
