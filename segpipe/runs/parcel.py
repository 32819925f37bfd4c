"""A job with all that it needs, so that any process on any machine can do it."""

import hashlib
import inspect
import json
import sys
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from segpipe.blame import explained
from segpipe.config import layers
from segpipe.config.validate import build, dump
from segpipe.contracts.task import Job, Outcome, beside
from segpipe.files import disk
from segpipe.pipeline import Pipeline
from segpipe.registry import Registry
from segpipe.report.pictures import preview
from segpipe.runs.paths import option_paths, renamed


@dataclass(frozen=True)
class Parcel:
    config: dict[str, Any]  # Every option, spelled out.
    plugins: dict[str, bytes]  # Each local file's source, by its path.
    views: list[str]  # The input's paths.
    files: dict[str, bytes]  # Those, and the files that options name.
    named: dict[str, str]  # The latter's paths, by the option's value.
    code: str  # A digest of the installed plugins that it uses.

    @classmethod
    def of(
        cls, views: tuple[Path, ...], pipeline: Pipeline, plugins: Mapping[Path, bytes]
    ) -> "Parcel":
        named = {str(each): beside(each, views[0]) for each in option_paths(pipeline)}
        named = {pattern: path for pattern, path in named.items() if path.is_file()}
        return cls(
            dump(pipeline),
            {str(path): source for path, source in plugins.items()},
            list(map(str, views)),
            {str(path): disk.read(path) for path in (*views, *named.values())},
            {pattern: str(path) for pattern, path in named.items()},
            digest(sorted({_code_of(type(plugin).__module__) for plugin in pipeline.plugins()})),
        )

    def key(self) -> str:
        """It changes with the input, the options or the plugins' code, and not with their paths."""
        config = renamed(self.config, {pattern: Path(pattern).name for pattern in self.named})
        return digest(config, self.code, *self.plugins.values(), *self.files.values())

    def checksum(self) -> str:
        """Of the input alone."""
        return digest(*(self.files[view] for view in self.views))


@dataclass(frozen=True)
class Result:
    outcome: Outcome = field(default_factory=Outcome)
    previews: tuple[bytes, ...] = ()  # The outcome's pictures, as small JPEG files.
    error: str | None = None
    died: bool = False  # Whether the error is the end of its process.


def perform(parcel: Parcel, progress: Callable[[float], None] = lambda share: None) -> Result:
    """Unpack the job into a folder of its own, and do it. What goes wrong is part of the result."""
    copies: dict[str, Path] = {}
    try:
        with tempfile.TemporaryDirectory(prefix="segpipe-") as folder:
            for number, (name, data) in enumerate(parcel.files.items()):
                copies[name] = Path(folder, str(number), Path(name).name)
                disk.write(copies[name], data)
            registry = Registry()
            for path, source in parcel.plugins.items():
                registry.add_source(Path(path), source)
            moved = {pattern: str(copies[path]) for pattern, path in parcel.named.items()}
            pipeline = build(layers.load(renamed(parcel.config, moved)), registry)
            first, *others = (copies[name] for name in parcel.views)
            outcome = pipeline.task.run(Job(first, pipeline, progress, tuple(others)))
            rows = json.loads(json.dumps(outcome.rows, default=_as_json))
            previews = tuple(map(preview, outcome.pictures or ()))
            return Result(replace(outcome, rows=rows, pictures=None), previews)
    except (Exception, SystemExit) as error:
        message = explained(error)
        for name, copy in copies.items():
            message = message.replace(str(copy), name)
        return Result(error=message)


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
