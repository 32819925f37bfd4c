"""From files, folders and globs to a list of inputs, each with a name of its own."""

import glob
import re
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from segpipe.config.nodes import Node
from segpipe.config.plan import Plan
from segpipe.contracts.task import Task
from segpipe.errors import SegpipeError
from segpipe.files import disk
from segpipe.files.ome_zarr import is_zarr
from segpipe.runs.folder import is_run_folder

LONGEST_NAME = 100
# Windows keeps these names for devices, with any extension too.
DEVICE = re.compile(r"^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³])(?= *(\.|$))", re.I)


PathName = str | PathLike[str]


def inputs_of(plan: Plan, given: PathName | Iterable[PathName] | None) -> list[tuple[Path, ...]]:
    """The views of each input: those given, or else the config's own."""
    task = plan.first.task
    patterns = [given] if isinstance(given, str | PathLike) else [*(() if given is None else given)]
    if not all(isinstance(pattern, str | PathLike) for pattern in patterns):
        raise SegpipeError("a run's inputs are paths; for an array, use segpipe.segment or .fit")
    paths = [path for pattern in patterns for path in expand(Path(pattern), task)]
    pairs: list[tuple[Path, ...]] = []
    for node in plan.inputs if given is None else ():
        paths += _named(node, task)
    for node in plan.pairs if given is None else ():
        pairs.append(tuple(path for view in node.each() for path in _named(view, task)))
        if len(pairs[-1]) != 2:
            raise node.error("each of `pairs` is two images, as in [left.png, right.png]")
        if task.views(plan.first, pairs[-1][0]) != 2:
            raise node.error("this config takes one file at a time; list them under `inputs`")
    halves = [path for path in paths if task.views(plan.first, path) == 2]
    if len(halves) not in (0, 2):
        raise SegpipeError(
            f"this config takes two images as one input, not {len(halves)}; for a batch, list them "
            "under `pairs:`, as in `pairs: [[a1.png, a2.png], [b1.png, b2.png]]`"
        )
    singles = {path.resolve(): (path,) for path in paths if path not in halves}
    if not (inputs := [*singles.values(), *pairs] + [tuple(halves)] * bool(halves)):
        raise SegpipeError("there is no input; name one after the config, or under `inputs:` in it")
    return inputs


def _named(node: Node, task: Task) -> list[Path]:
    path = node.path().resolve()
    try:
        return expand(path, task)
    except SegpipeError as error:
        raise node.error(error) from error


def expand(pattern: Path, task: Task) -> list[Path]:
    """A file or a Zarr folder stands for itself.

    Any other folder, or a glob, passes over hidden files and other kinds.
    """
    if pattern.is_file() or (".zarr" in task.suffixes and is_zarr(pattern)):
        return [pattern]
    if pattern.is_dir():
        if any(map(is_run_folder, (pattern, *pattern.resolve().parents))):
            raise SegpipeError(
                f"{pattern} holds a run's results; to take them as inputs, name the files"
            )
        found = [path for path in pattern.iterdir() if not path.name.startswith(".")]
    elif re.search(r"[*?[]", str(pattern)):
        # pathlib has no glob for a pattern that is absolute.
        matches = map(Path, glob.glob(str(pattern), recursive=True))  # noqa: PTH207
        found = [path for path in matches if not any(map(is_run_folder, path.parents))]
    else:
        raise SegpipeError(f"there is no file or folder {pattern}")
    suffixes = task.suffixes
    suited = (path for path in found if disk.suffix(path) in suffixes)
    files = sorted(path for path in suited if path.is_file() or is_zarr(path))
    if not files:
        raise SegpipeError(f"{pattern} has no file that ends in {', '.join(sorted(suffixes))}")
    return task.among(files)


def folder_names(names: Iterable[str], reserved: Iterable[str] = ()) -> list[str]:
    """Names that any file system takes, and that differ even where it ignores case."""
    taken, unique = set(reserved), []
    for name in names:
        name = re.sub(r'[<>:"/\\|?*\x00-\x1f]+', "_", name)[:LONGEST_NAME].strip(" .") or "_"
        name = DEVICE.sub(r"\1_", name)
        candidate, repeat = name, 1
        while candidate.lower() in taken:
            repeat += 1
            candidate = f"{name}-{repeat}"
        taken.add(candidate.lower())
        unique.append(candidate)
    return unique
