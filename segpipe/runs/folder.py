"""Where a run writes, without overwriting what is not its own."""

import itertools
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from segpipe.errors import SegpipeError
from segpipe.files import disk

CONFIG = "config.yaml"
RESULTS = "results.csv"
_HEADING = (
    "# A segpipe run, with every option as resolved. `segpipe run` on this file repeats it.\n"
)


def is_run_folder(path: Path) -> bool:
    try:
        with (path / CONFIG).open("rb") as file:
            return file.read(len(_HEADING)) == _HEADING.encode()
    except OSError:
        return False


class RunFolder:
    """Created at the first write, so that a run that makes nothing leaves nothing."""

    def __init__(self, output: Path | None, name: str, config: dict[str, Any]) -> None:
        self._record = (
            _HEADING + yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
        ).encode()
        self._opened = False
        self.path = output or _new_path(name)
        if self.path.is_file():
            raise SegpipeError(f"{self.path} is a file; -o names a folder")
        if is_run_folder(self.path):
            if disk.read(self.path / CONFIG) != self._record:
                raise SegpipeError(
                    f"{self.path} holds a run with other options or inputs; "
                    "choose another folder, or delete that one"
                )
        elif self.path.is_dir() and any(not p.name.startswith(".") for p in self.path.iterdir()):
            raise SegpipeError(f"{self.path} holds other files; choose a new or empty folder")

    def write(self, files: Mapping[str, bytes], under: str = "") -> None:
        if not self._opened:
            disk.write(self.path / CONFIG, self._record)
            self._opened = True
        for name, data in files.items():
            disk.write(self.path / under / name, data)


def _new_path(name: str) -> Path:
    stem = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    names = (f"{stem}-{repeat}" if repeat > 1 else stem for repeat in itertools.count(1))
    return next(path for name in names if not (path := Path("runs", name)).exists())
