"""Paths as a run's folder stores and shows them, so that it can be moved or sent."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from segpipe.pipeline import Pipeline


def relative(path: Path, folder: Path) -> str:
    """The way from a folder to a path. It keeps symbolic links wherever that leads to the file."""
    try:
        way = os.path.relpath(path, folder)
        if (folder.resolve() / way).resolve() != path.resolve():
            way = os.path.relpath(path.resolve(), folder.resolve())
    except ValueError:  # Windows has no way from one drive to another.
        way = str(path.resolve())
    return Path(way).as_posix()


def short_names(paths: Iterable[Path]) -> dict[Path, str]:
    """From the working folder if it holds them all, or else from the deepest folder that does."""
    whole = {path: Path(os.path.normpath(path.absolute())) for path in paths}
    shared = set.intersection(*(set(path.parents) for path in whole.values()))
    here = Path.cwd()
    if here not in shared or here == here.parent:
        here = max(shared, key=lambda folder: len(folder.parts), default=here)
    return {
        path: full.relative_to(here if shared else full.anchor).as_posix()
        for path, full in whole.items()
    }


def without_folders(text: str, paths: Iterable[Path]) -> str:
    """A message in which these files go by their names alone."""
    folders = {path.parent for path in paths if path.is_absolute() and len(path.parts) > 2}
    for folder in sorted(map(str, folders), key=len, reverse=True):
        text = text.replace(folder + os.sep, "")
    return text


def option_paths(pipeline: Pipeline) -> Iterator[Path]:
    """The files that a pipeline's options name."""
    for plugin in pipeline.plugins():
        for _, option in plugin:
            values = option.values() if isinstance(option, dict) else option
            values = values if isinstance(option, tuple | dict) else [option]
            yield from (value for value in values if isinstance(value, Path))


def with_relative_paths(config: Any, pipelines: Iterable[Pipeline], folder: Path) -> Any:
    """A dumped config in which these pipelines' files are named from the folder."""
    paths = {path for pipeline in pipelines for path in option_paths(pipeline)}
    return renamed(config, {str(path): relative(path, folder) for path in paths})


def renamed(value: Any, names: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: renamed(item, names) for key, item in value.items()}
    if isinstance(value, list):
        return [renamed(item, names) for item in value]
    return names.get(value, value) if isinstance(value, str) else value
