"""Where each job's files go, and how a command's jobs stand to those that the folder holds."""

import itertools
from collections import defaultdict
from dataclasses import replace
from pathlib import Path, PurePath, PurePosixPath
from typing import NamedTuple

from segpipe.config.plan import Plan
from segpipe.config.validate import dump
from segpipe.errors import SegpipeError
from segpipe.files import disk
from segpipe.report.comparison import CURVES
from segpipe.runs.folder import CONFIG, MODELS, PLUGINS, REPORT, RESULTS, Record, RunFolder
from segpipe.runs.inputs import folder_names
from segpipe.runs.parcel import contents, digest
from segpipe.runs.paths import relative, with_relative_paths


class Slot(NamedTuple):
    """One input under one point of the sweep."""

    views: tuple[Path, ...]
    point: str
    stem: str
    place: str


class Point(NamedTuple):
    name: str
    options: str  # Their digest, with paths that start from the run's folder.
    absolute: str  # The same with absolute paths, as a run folder of version 1 has it.

    def made(self, record: Record) -> bool:
        return record.options in (self.options, self.absolute)


def points_of(plan: Plan, folder: RunFolder) -> dict[str, Point]:
    """By their folder within an input's, which is "" if there is no sweep."""
    places = [""] if "" in plan.pipelines else folder_names(plan.pipelines)
    points = {}
    for place, (name, pipeline) in zip(places, plan.pipelines.items(), strict=True):
        config = dump(pipeline)
        portable = with_relative_paths(config, [pipeline], folder.path)
        points[place] = Point(name, digest(portable), digest(config))
    return points


def slots_of(
    points: dict[str, Point], paths: list[tuple[Path, ...]], folder: RunFolder
) -> list[Slot]:
    """An input keeps the folder that an earlier run gave it, and no other input gets that."""
    earlier = {_stem(record): record for record in folder.jobs()}
    stems = _earlier_stems(paths, earlier, folder)
    new = [number for number in range(len(paths)) if number not in stems]
    reserved = CONFIG, RESULTS, REPORT, MODELS, PLUGINS, CURVES, *map(str.lower, earlier)
    stems |= zip(new, folder_names((disk.stem(paths[n][0]) for n in new), reserved), strict=True)
    return [
        Slot(views, point.name, stems[number], str(PurePosixPath(stems[number], place)))
        for number, views in enumerate(paths)
        for place, point in points.items()
    ]


def blank_records(
    points: dict[str, Point], slots: list[Slot], folder: RunFolder, settings: str
) -> dict[str, Record]:
    """An edited config may replace its own results, but another command line may not."""
    results = [record for record in folder.jobs() if record.files or record.key]
    if results and folder.runs_own_config and settings == digest([]):
        settings = results[0].settings  # The folder's config has them written in.
    others = {r.place for r in results if r.settings != settings and not _is_current(r, points)}
    is_newcomer = all(record.settings != settings for record in results)
    if others and (is_newcomer or any(slot.place in others for slot in slots)):
        raise SegpipeError(
            f"{folder.path} holds results with other options from --set or --seed; "
            "choose another folder"
        )
    options = {point.name: point.options for point in points.values()}
    records = {}
    for views, group in itertools.groupby(slots, lambda slot: slot.views):
        first, *more = (relative(view, folder.path) for view in views)
        blank = Record("", input=first, others=more, settings=settings)
        for slot in group:
            records[slot.place] = replace(blank, place=slot.place, options=options[slot.point])
    return records


def earlier_slots(points: dict[str, Point], slots: list[Slot], folder: RunFolder) -> list[Slot]:
    """The jobs that earlier commands finished on other inputs, with the same options.

    A failure is forgotten once its input is gone, since removing a bad file is its usual cure.
    """
    own = {slot.stem for slot in slots}
    earlier = []
    for stem in sorted({_stem(record) for record in folder.jobs()} - own):
        for place, point in points.items():
            record = folder.records.get(str(PurePosixPath(stem, place)))
            if record and point.made(record):
                views = folder.views(record)
                if views[0].exists() if record.error else record.key:
                    earlier.append(Slot(views, point.name, stem, record.place))
    return earlier


def _earlier_stems(
    paths: list[tuple[Path, ...]], earlier: dict[str, Record], folder: RunFolder
) -> dict[int, str]:
    """For each input, by its number, that is known by its path, or has moved since."""
    known = {folder.views(record): stem for stem, record in sorted(earlier.items(), reverse=True)}
    moved = defaultdict(list)
    for views, stem in known.items():
        if not views[0].exists():
            moved[PurePath(earlier[stem].input).name].append(stem)
    stems = {}
    for number, views in enumerate(paths):
        resolved = tuple(view.resolve() for view in views)
        # A record of version 1 may know a pair by its first view alone.
        if stem := known.pop(resolved, "") or known.pop(resolved[:1], ""):
            stems[number] = stem
        elif candidates := moved[views[0].name]:
            checksum = _checksum(views)
            if same := [each for each in candidates if earlier[each].checksum in ("", checksum)]:
                stems[number] = min(same)
                candidates.remove(stems[number])
    return stems


def _checksum(views: tuple[Path, ...]) -> str:
    try:
        return digest(*map(contents, views))
    except SegpipeError:  # Its job reports that.
        return ""


def _stem(record: Record) -> str:
    return record.place.partition("/")[0]


def _is_current(record: Record, points: dict[str, Point]) -> bool:
    point = points.get(record.place.partition("/")[2])
    return point is not None and point.made(record)
