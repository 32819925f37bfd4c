"""Turning an exception inside a plugin into one line that names it, and its author's own line."""

import linecache
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from segpipe.contracts.plugin import Plugin
from segpipe.errors import SegpipeError

_OURS = "segpipe", "segpipe_plugins"
_LIBRARIES = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})


def cause(error: BaseException) -> str:
    text = " ".join(str(error).split())
    if isinstance(error, SegpipeError):
        return text
    return f"{type(error).__name__}: {text}".removesuffix(": ")


def explained(error: BaseException) -> str:
    return blame(error) or cause(error)


def blame(error: BaseException) -> str | None:
    """The innermost third-party plugin that was at work, and the last line of its author's."""
    if isinstance(error, SegpipeError):
        return None
    culprit = place = None
    for frame, number in traceback.walk_tb(error.__traceback__):
        owner = frame.f_locals.get("self")
        file = frame.f_code.co_filename
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package in _OURS:
            continue
        if isinstance(owner, Plugin) and package != "pydantic":
            culprit = owner
        is_authors = not file.startswith((*_LIBRARIES, "<"))
        if culprit and (is_authors or culprit.__module__.partition(".")[0] == package):
            place = f"{Path(file).name}:{number}, in `{linecache.getline(file, number).strip()}`"
    if culprit is None:
        return None
    return f"{culprit.kind} '{culprit.name}' failed at {place}: {cause(error)}"


@contextmanager
def blaming() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if message := blame(error):
            raise SegpipeError(message) from error
        raise
