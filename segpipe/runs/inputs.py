"""From files, folders and globs to a list of inputs, each with a name of its own."""

import glob
import re
from collections.abc import Iterable
from pathlib import Path

from segpipe.errors import SegpipeError
from segpipe.runs.folder import is_run_folder

LONGEST_NAME = 100


def expand(pattern: Path, suffixes: frozenset[str]) -> list[Path]:
    """A file stands for itself. A folder or a glob passes over hidden files and other kinds."""
    if pattern.is_file():
        return [pattern]
    if pattern.is_dir():
        found = [path for path in pattern.iterdir() if not path.name.startswith(".")]
    elif re.search(r"[*?[]", str(pattern)):
        # pathlib has no glob for a pattern that is absolute.
        matches = map(Path, glob.glob(str(pattern), recursive=True))  # noqa: PTH207
        found = [path for path in matches if not any(map(is_run_folder, path.parents[:3]))]
    else:
        raise SegpipeError(f"there is no file or folder {pattern}")
    files = sorted(path for path in found if path.suffix.lower() in suffixes and path.is_file())
    if not files:
        raise SegpipeError(f"{pattern} has no file that ends in {', '.join(sorted(suffixes))}")
    return files


def folder_names(names: Iterable[str], reserved: Iterable[str] = ()) -> list[str]:
    """Names that any file system takes, and that differ even where it ignores case."""
    taken, unique = set(reserved), []
    for name in names:
        name = re.sub(r'[<>:"/\\|?*\x00-\x1f]+', "_", name)[:LONGEST_NAME].strip(" .") or "_"
        candidate, repeat = name, 1
        while candidate.lower() in taken:
            repeat += 1
            candidate = f"{name}-{repeat}"
        taken.add(candidate.lower())
        unique.append(candidate)
    return unique
