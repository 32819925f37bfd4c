"""A run's folder, with a record of what was written there, by which jobs and for which config.

A record lists its files before they are written, and gets its key after. So a run that is killed at
any moment knows its own files, and never takes a job for done that is not.
"""

import json
import shutil
import time
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Self

import yaml
from filelock import FileLock, Timeout

from segpipe.contracts.task import Row
from segpipe.errors import SegpipeError
from segpipe.files import disk, ome_zarr
from segpipe.runs.parcel import digest
from segpipe.runs.paths import relative

CONFIG = "config.yaml"
RESULTS = "results.csv"
REPORT = "report.html"
MODELS = "models.json"
PLUGINS = "plugins"
RECORDS = ".segpipe"
VERSION = 2  # Version 1 has absolute paths, and neither `others` nor `checksum` in a record.


@dataclass(frozen=True)
class Record:
    """Of one job; or of files that span the jobs, whose `place` then starts with a colon."""

    place: str  # The job's folder, within the run's.
    files: list[str] = field(default_factory=list)  # Within the run's folder; Zarr folders too.
    key: str = ""  # The parcel's, once all the files are written.
    input: str = ""  # Its path from the run's folder,
    others: list[str] = field(default_factory=list)  # and those of its further views.
    checksum: str = ""  # Of the views, by which they are known after a move.
    options: str = ""  # A digest of them,
    settings: str = ""  # and of those that the command line gave.
    models: str = ""  # A digest of the batch's, which the job was given.
    rows: list[Row] = field(default_factory=list)
    message: str = ""
    energies: list[float] = field(default_factory=list)
    error: str | None = None


def is_run_folder(path: Path) -> bool:
    return (path / RECORDS / "run.json").is_file()


class RunFolder:
    """One run's at a time, within `with`. A run that makes nothing leaves nothing."""

    def __init__(self, output: Path | None, name: str, source: str | Path) -> None:
        """`source` tells the config apart from others: a preset's name, or a file's path."""
        now = time.strftime("%Y%m%d-%H%M%S")
        self.path, self.source = output or Path("runs", f"{name}-{now}"), source
        self.records: dict[str, Record] = {}
        self.runs_own_config = False
        self._is_named = output is not None
        self._version = 0  # That of run.json, or 0 if it is yet to be written.
        self._own: set[str] = set()

    def __enter__(self) -> Self:
        if self._is_named and self.path.is_file():
            raise SegpipeError(f"{self.path} is a file; -o names a folder")
        is_other = self._is_named and self.path.is_dir() and not is_run_folder(self.path)
        if is_other and any(not path.name.startswith(".") for path in self.path.iterdir()):
            raise SegpipeError(f"{self.path} holds other files; choose a new or empty folder")
        with ExitStack() as stack:
            try:
                self._lock(stack)
            except Timeout as error:
                raise SegpipeError(
                    f"another run is using {self.path}; wait for it, or choose another folder"
                ) from error
            except OSError as error:
                raise SegpipeError(f"cannot write {self.path}: {error.strerror}") from error
            if is_run_folder(self.path):
                self._open()
            self._release = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._release.close()

    def jobs(self) -> list[Record]:
        return [record for record in self.records.values() if record.input]

    def views(self, record: Record) -> tuple[Path, ...]:
        return tuple((self.path / name).resolve() for name in (record.input, *record.others))

    def is_done(self, place: str, key: str) -> bool:
        record = self.records.get(place, Record(place))
        return record.key == key and all((self.path / name).exists() for name in record.files)

    def unfinished(self, place: str) -> Path:
        """A folder for what a job has made so far, which lasts until the job is stored."""
        return self.path / RECORDS / f"{digest(place)}.unfinished"

    def store(self, record: Record, files: Mapping[str, bytes | Path]) -> None:
        """Write the files, and remove those of the place's last record that they do not replace.

        A path is that of a finished Zarr folder, which is moved.
        """
        if outside := next(filter(_is_outside, files), None):
            raise SegpipeError(f"a task may not write {outside}, which is outside its folder")
        names = {_owned(name, record.place) for name in files}
        for name in sorted(names):
            if name not in self._own and (self.path / name).exists():
                raise SegpipeError(
                    f"{self.path / name} is not this run's; move it, or choose another folder"
                )
        before = self.records.get(record.place, Record("")).files
        self._note(replace(record, key="", files=sorted({*before, *names})))
        self._own |= names
        for name in before:  # Zarr leaves out a chunk of zeros, so an older one would show.
            if name.endswith(ome_zarr.SUFFIX):
                shutil.rmtree(self.path / name, ignore_errors=True)
        for name, data in files.items():
            if isinstance(data, Path):
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                data.replace(self.path / name)
            else:
                disk.write(self.path / name, data)
        for name in set(before) - names:
            (self.path / name).unlink(missing_ok=True)
        self._note(replace(record, files=sorted(names)))
        shutil.rmtree(self.unfinished(record.place), ignore_errors=True)

    def amend(self, record: Record) -> None:
        """Replace a place's record, and leave its files as they are."""
        old = self.records.get(record.place, Record(""))
        if (record := replace(record, files=old.files)) != old:
            self._note(record)

    def refuse_inputs(self, paths: Iterable[Path]) -> None:
        own = self.path.resolve()
        for path in paths:
            if own in path.resolve().parents:
                raise SegpipeError(
                    f"the input {path} is inside {self.path}; choose another folder for the results"
                )

    def _lock(self, stack: ExitStack) -> None:
        """The system drops the lock when this process ends, so none is ever left stale."""
        folders = self.path / RECORDS, self.path, *self.path.parents
        for folder in reversed([each for each in folders if not each.exists()]):
            stack.callback(_remove_if_empty, folder)
        if not self._is_named:
            self.path = _claimed(self.path)
            stack.callback(_remove_if_empty, self.path)
            stack.callback(_remove_if_empty, self.path / RECORDS)
        file = self.path / RECORDS / "lock"
        file.parent.mkdir(parents=True, exist_ok=True)
        stack.enter_context(FileLock(file, timeout=0))

        @stack.callback
        def tidy() -> None:
            if not is_run_folder(self.path):
                with suppress(OSError):  # Windows refuses, and there the release removes it.
                    file.unlink()

    def _note(self, record: Record) -> None:
        if self._version != VERSION:
            self._describe()
        self.records[record.place] = record
        disk.write(
            self.path / RECORDS / f"{digest(record.place)}.job", json.dumps(asdict(record)).encode()
        )

    def _describe(self) -> None:
        """Write run.json, and make the paths in any records of version 1 relative."""
        source = self.source
        name = relative(source, self.path) if isinstance(source, Path) else source
        disk.write(
            self.path / RECORDS / "run.json",
            json.dumps({"version": VERSION, "config": name}).encode(),
        )
        self._version = VERSION
        for old in self.jobs():
            views = list(map(Path, (old.input, *old.others)))
            if views[0].is_absolute():
                # A file that has moved keeps its path, whose name it may yet be known by.
                first, *more = (relative(v, self.path) if v.exists() else str(v) for v in views)
                self._note(replace(old, input=first, others=more))

    def _open(self) -> None:
        try:
            run = json.loads(disk.read(self.path / RECORDS / "run.json"))
            self._version, source = run["version"], str(run["config"])
            if self._version > VERSION:
                raise SegpipeError(
                    f"{self.path} is from a later segpipe; upgrade, or choose another folder"
                )
            records = (
                Record(**json.loads(disk.read(path)))
                for path in (self.path / RECORDS).glob("*.job")
            )
            self.records = {record.place: record for record in sorted(records, key=_place)}
            if self._version == 1:
                self._recall_pairs()
            if any(_is_outside(name) for record in self.records.values() for name in record.files):
                raise ValueError
        except (ValueError, TypeError, KeyError) as error:
            raise SegpipeError(
                f"the records in {self.path / RECORDS} are damaged; choose another folder"
            ) from error
        self._own = {name for record in self.records.values() for name in record.files}
        if self.source == (self.path / CONFIG).resolve():
            self.runs_own_config = True
            self.source = Path(source) if Path(source).is_absolute() else source
        elif not self._is_source(source):
            raise SegpipeError(
                f"{self.path} holds the results of another config, {source}; choose another folder"
            )
        elif isinstance(self.source, Path) and source != relative(self.source, self.path):
            self._version = 0  # The config has moved, so the next write says where to.

    def _recall_pairs(self) -> None:
        """Version 1 names a pair's second view in the folder's config only."""
        with suppress(OSError, yaml.YAMLError, AttributeError):  # It is the user's to edit.
            pairs = yaml.safe_load((self.path / CONFIG).read_bytes()).get("pairs", [])
            seconds = {str(Path(first).resolve()): second for first, second in pairs}
            for record in self.jobs():
                if record.input in seconds:
                    self.records[record.place] = replace(record, others=[seconds[record.input]])

    def _is_source(self, recorded: str) -> bool:
        """A file that is no longer where it was is known by its name."""
        if isinstance(self.source, str):
            return self.source == recorded
        path = (self.path / recorded).resolve()
        return path == self.source or (not path.exists() and path.name == self.source.name)


def _place(record: Record) -> str:
    return record.place


def _owned(name: str, place: str) -> str:
    """A record lists a Zarr folder in a job's place as one file."""
    within = name.find(f"{ome_zarr.SUFFIX}/", len(place)) if name.startswith(f"{place}/") else -1
    return name if within < 0 else name[: within + len(ome_zarr.SUFFIX)]


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _is_outside(name: str) -> bool:
    path = PurePosixPath(name)
    return path.is_absolute() or ".." in path.parts


def _claimed(path: Path) -> Path:
    """A new folder of this name or a numbered one, which no run at the same moment gets too."""
    path.parent.mkdir(exist_ok=True)
    candidate, repeat = path, 1
    while True:
        try:
            candidate.mkdir()
        except FileExistsError:
            repeat += 1
            candidate = path.with_name(f"{path.name}-{repeat}")
        else:
            return candidate
