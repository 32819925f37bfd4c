"""Options of a task that name a file in a config, and that take an array from Python."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import WrapValidator

from segpipe.contracts.task import beside


@dataclass(frozen=True, eq=False)
class InMemory:
    """An array on its way through a config, which would otherwise take it for a list."""

    value: Any


_OR_ARRAY = WrapValidator(lambda given, check: given if type(given) is InMemory else check(given))
FileOrArray = Annotated[Path, _OR_ARRAY]
"""The type of an option that names a file, in which {stem} stands for the input's name."""
ColumnOrArray = Annotated[str, _OR_ARRAY]
"""The type of an option that names a column of the input."""


def resolved(option: object, source: object) -> Any:
    """Such an option's array, column or path for this input; or None if it is not set."""
    if isinstance(option, Path) and isinstance(source, str | Path):
        return beside(option, Path(source))
    return option.value if isinstance(option, InMemory) else option
