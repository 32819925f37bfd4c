"""A run's folder, with a record of what was written there, by which jobs and for which config.

A record lists its files before they are written, and gets its key after. So a run that is killed at
any moment knows its own files, and never takes a job for done that is not.
"""

import itertools
import json
import time
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path, PurePosixPath

from segpipe.contracts.task import Row
from segpipe.errors import SegpipeError
from segpipe.files import disk
from segpipe.runs.parcel import digest

CONFIG = "config.yaml"
RESULTS = "results.csv"
REPORT = "report.html"
PLUGINS = "plugins"
RECORDS = ".segpipe"
VERSION = 1


@dataclass(frozen=True)
class Record:
    """Of one job; or of files that span the jobs, whose `place` then starts with a colon."""

    place: str  # The job's folder, within the run's.
    files: list[str] = field(default_factory=list)  # Within the run's folder.
    key: str = ""  # The parcel's, once all the files are written.
    input: str = ""  # Its absolute path.
    options: str = ""  # A digest of them,
    settings: str = ""  # and of those that the command line gave.
    rows: list[Row] = field(default_factory=list)
    message: str = ""
    energies: list[float] = field(default_factory=list)
    error: str | None = None


def is_run_folder(path: Path) -> bool:
    return (path / RECORDS / "run.json").is_file()


class RunFolder:
    """Created at the first write, so that a run that makes nothing leaves nothing."""

    def __init__(self, output: Path | None, name: str, source: str) -> None:
        """`source` tells the config apart from others: a preset's name, or a file's path."""
        self.path, self.source = output or _new_path(name), source
        self.records: dict[str, Record] = {}
        if self.path.is_file():
            raise SegpipeError(f"{self.path} is a file; -o names a folder")
        if is_run_folder(self.path):
            self._open()
        elif self.path.is_dir() and any(not p.name.startswith(".") for p in self.path.iterdir()):
            raise SegpipeError(f"{self.path} holds other files; choose a new or empty folder")
        self._own = {name for record in self.records.values() for name in record.files}

    def is_done(self, place: str, key: str) -> bool:
        record = self.records.get(place, Record(place))
        return record.key == key and all((self.path / name).is_file() for name in record.files)

    def store(self, record: Record, files: Mapping[str, bytes]) -> None:
        """Write the files, and remove those of the place's last record that they do not replace."""
        for name in files:
            if _is_outside(name):
                raise SegpipeError(f"a task may not write {name}, which is outside its folder")
            if name not in self._own and (self.path / name).exists():
                raise SegpipeError(
                    f"{self.path / name} is not this run's; move it, or choose another folder"
                )
        if not is_run_folder(self.path):
            disk.write(
                self.path / RECORDS / "run.json",
                json.dumps({"version": VERSION, "config": self.source}).encode(),
            )
        before = self.records.get(record.place, Record("")).files
        self._note(replace(record, key="", files=sorted({*before, *files})))
        self._own |= files.keys()
        for name, data in files.items():
            disk.write(self.path / name, data)
        for name in set(before) - files.keys():
            (self.path / name).unlink(missing_ok=True)
        self._note(replace(record, files=sorted(files)))

    def refuse_inputs(self, paths: Iterable[Path]) -> None:
        own = self.path.resolve()
        for path in paths:
            if own in path.resolve().parents:
                raise SegpipeError(
                    f"the input {path} is inside {self.path}; choose another folder for the results"
                )

    def _note(self, record: Record) -> None:
        self.records[record.place] = record
        disk.write(
            self.path / RECORDS / f"{digest(record.place)}.job", json.dumps(asdict(record)).encode()
        )

    def _open(self) -> None:
        try:
            run = json.loads(disk.read(self.path / RECORDS / "run.json"))
            if run["version"] != VERSION:
                raise SegpipeError(
                    f"{self.path} is from a later segpipe; upgrade, or choose another folder"
                )
            records = (
                Record(**json.loads(disk.read(path)))
                for path in (self.path / RECORDS).glob("*.job")
            )
            self.records = {record.place: record for record in records}
            if any(_is_outside(name) for record in self.records.values() for name in record.files):
                raise ValueError
        except (ValueError, TypeError, KeyError) as error:
            raise SegpipeError(
                f"the records in {self.path / RECORDS} are damaged; choose another folder"
            ) from error
        if self.source not in (run["config"], str((self.path / CONFIG).resolve())):
            raise SegpipeError(
                f"{self.path} holds the results of another config, {run['config']}; "
                "choose another folder"
            )


def _is_outside(name: str) -> bool:
    path = PurePosixPath(name)
    return path.is_absolute() or ".." in path.parts


def _new_path(name: str) -> Path:
    stem = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    names = (f"{stem}-{repeat}" if repeat > 1 else stem for repeat in itertools.count(1))
    return next(path for name in names if not (path := Path("runs", name)).exists())
