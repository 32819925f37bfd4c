"""A job with all that it needs, so that any process on any machine can do it."""

import glob
import hashlib
import inspect
import json
import pickle
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from segpipe.blame import explained
from segpipe.config import layers
from segpipe.config.validate import build, dump
from segpipe.contracts.task import Job, Outcome, beside
from segpipe.errors import SegpipeError
from segpipe.files import disk
from segpipe.files.ome_zarr import is_zarr, open_zarr
from segpipe.pipeline import Pipeline
from segpipe.registry import Registry
from segpipe.report.pictures import preview
from segpipe.runs.paths import option_paths, renamed

Progress = Callable[[float], None]


def _run(job: Job) -> Outcome:
    task = job.pipeline.task
    if not isinstance(outcome := task.run(job), Outcome):
        raise SegpipeError(f"task '{task.name}' must return a segpipe.Outcome from `run`")
    return outcome


@dataclass(frozen=True)
class Parcel:
    config: dict[str, Any]  # Every option, spelled out.
    plugins: dict[str, bytes]  # Each local file's source, by its path.
    views: list[str]  # The input's paths.
    files: dict[str, bytes]  # The `contents` of those, and of the files that options name.
    named: dict[str, str]  # The latter's paths, by the option's value.
    code: str  # A digest of the installed plugins that it uses.
    models: bytes | None = None  # The batch's.
    step: Callable[[Job], Any] = _run
    # The files within each Zarr folder. None keeps it on this machine, where it reads in place.
    folders: dict[str, dict[str, bytes]] | None = None

    @classmethod
    def of(
        cls,
        views: tuple[Path, ...],
        pipeline: Pipeline,
        plugins: Mapping[Path, bytes],
        models: bytes | None = None,
    ) -> Parcel:
        named = {str(each): beside(each, views[0]) for each in option_paths(pipeline) if views}
        named = {key: path for key, path in named.items() if path.is_file() or is_zarr(path)}
        return cls(
            dump(pipeline),
            {str(path): source for path, source in plugins.items()},
            list(map(str, views)),
            {str(path): contents(path) for path in (*views, *named.values())},
            {pattern: str(path) for pattern, path in named.items()},
            digest(sorted({_code_of(type(plugin).__module__) for plugin in pipeline.plugins()})),
            models,
        )

    def packed(self) -> Parcel:
        """Ready to travel, as it can if each of its Zarr images could be read whole."""
        folders = {}
        for folder in filter(is_zarr, map(Path, self.files)):
            open_zarr(folder).check_fits()
            folders[str(folder)] = dict(_members(folder))
        return replace(self, folders=folders)

    def key(self) -> str:
        """It changes with the input, the options or the plugins' code, and not with their paths."""
        config = renamed(self.config, {pattern: Path(pattern).name for pattern in self.named})
        models = [] if self.models is None else [self.models]
        return digest(config, self.code, *self.plugins.values(), *self.files.values(), *models)

    def checksum(self) -> str:
        """Of the input alone."""
        return digest(*(self.files[view] for view in self.views))

    def unpack(self, folder: Path) -> dict[str, Path]:
        """Write what it carries, and give the copies by their originals' paths."""
        copies: dict[str, Path] = {}
        if self.folders is not None:
            for number, (name, data) in enumerate(self.files.items()):
                copies[name] = Path(folder, str(number), Path(name).name)
                for member, content in self.folders.get(name, {"": data}).items():
                    disk.write(copies[name] / member, content)
        return copies

    def do(self, registry: Registry, copies: dict[str, Path], progress: Progress) -> Any:
        moved = {key: str(copies[path]) for key, path in self.named.items() if path in copies}
        pipeline = build(layers.load(renamed(self.config, moved)), registry)
        first, *others = [copies.get(name, Path(name)) for name in self.views] or [Path()]
        return self.step(Job(first, pipeline, progress, tuple(others), self.models))


@dataclass(frozen=True)
class Call:
    """A function that a task gave, which can be unpickled only once its plugins are loaded."""

    plugins: dict[str, bytes]
    function: bytes
    arguments: tuple[Any, ...]


Work = Parcel | Call


@dataclass(frozen=True)
class Result:
    outcome: Outcome = field(default_factory=Outcome)
    previews: tuple[bytes, ...] = ()  # The outcome's pictures, as small JPEG files.
    error: str | None = None
    died: bool = False  # Whether the error is the end of its process.
    value: Any = None  # What a step gave that is no outcome.


def perform(work: Work, progress: Progress = lambda share: None) -> Result:
    """Unpack the job into a folder of its own, and do it. What goes wrong is part of the result."""
    copies: dict[str, Path] = {}
    try:
        registry = Registry()
        for path, source in work.plugins.items():
            registry.add_source(Path(path), source)
        if isinstance(work, Call):
            return _as_result(pickle.loads(work.function)(*work.arguments))
        with tempfile.TemporaryDirectory(prefix="segpipe-") as folder:
            copies = work.unpack(Path(folder))
            return _as_result(work.do(registry, copies, progress))
    except (Exception, SystemExit) as error:
        message = explained(error)
        for name, copy in copies.items():
            message = message.replace(str(copy), name)
        return Result(error=message)


def contents(path: Path) -> bytes:
    """A file's bytes; or, since a Zarr folder may not fit in memory, a digest of its files."""
    if not is_zarr(path):
        return disk.read(path)
    hashed = hashlib.sha256()
    for name, data in _members(path):
        hashed.update(digest(name, data).encode())
    return hashed.digest()


def _members(folder: Path) -> Iterator[tuple[str, bytes]]:
    # pathlib's glob would pass over a linked folder, whose chunks would then read as zeros.
    names = glob.glob("**", root_dir=folder, recursive=True, include_hidden=True)  # noqa: PTH207
    try:
        for name in sorted(Path(name).as_posix() for name in names):
            if (folder / name).is_file():
                yield name, (folder / name).read_bytes()
    except OSError as error:
        raise SegpipeError(f"cannot read {error.filename}: {error.strerror}") from error


def _as_result(value: Any) -> Result:
    if not isinstance(value, Outcome):
        return Result(value=value)
    rows = json.loads(json.dumps(value.rows, default=_as_json))
    return Result(
        replace(value, rows=rows, pictures=None), tuple(map(preview, value.pictures or ()))
    )


def digest(*parts: Any) -> str:
    hashed = (hashlib.sha256(p if isinstance(p, bytes) else json.dumps(p).encode()) for p in parts)
    return hashlib.sha256(b"".join(each.digest() for each in hashed)).hexdigest()[:32]


@cache
def _code_of(module: str) -> str:
    """The version of segpipe, and the source of the package that holds a module."""
    if module.startswith("segpipe_local_"):
        return ""
    top = Path(inspect.getfile(sys.modules[module.partition(".")[0]]))
    files = sorted(top.parent.rglob("*.py")) if top.stem == "__init__" else [top]
    return digest(version("segpipe"), *(path.read_bytes() for path in files))


def _as_json(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)
