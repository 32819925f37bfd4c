"""Which of a table's columns are the coordinates that a data term asks for."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segpipe.arrays import Array
from segpipe.errors import SegpipeError, suggest
from segpipe.files.tables import Table

FRAME = "{}"  # In a coordinate's name: a frame's number, from 1.
_NO_COORDINATE = re.compile(
    r"|#|i|n|no|nr|num(ber)?|row|unnamed.*|(.*[ _])?(id|idx|index|label)s?"
    r"|class|cluster|group|truth"
)

Wanted = tuple[str, ...] | None


@dataclass(frozen=True)
class Frame:
    """A table whose columns are arrays already."""

    title: str
    names: list[str]
    columns: list[Array]

    def is_numeric(self, column: int) -> bool:
        return self.columns[column].dtype.kind in "iuf"

    def numbers(self, column: int) -> Array:
        if not self.is_numeric(column):
            raise SegpipeError(f"column '{self.names[column]}' of {self.title} holds no numbers")
        return self.columns[column]


def coordinate_names(wanted: Wanted, count: int) -> list[str]:
    """The coordinates, where `count` columns are on offer."""
    if wanted is None:
        return list("xyz"[:count]) if count <= 3 else [f"x{n + 1}" for n in range(count)]
    frames = max(2, count // len(wanted)) if FRAME in wanted[0] else 1
    return [name.format(frame + 1) for frame in range(frames) for name in wanted]


def plain_name(name: str) -> str:
    """`X_1 (px)` is x1."""
    return re.sub(r"\s*[(\[].*|[ _](?=\d)", "", name).strip().lower()


def find_column(column: str | int, names: Sequence[str]) -> int:
    if isinstance(column, int):
        if not 1 <= column <= len(names):
            raise SegpipeError(f"there is no column {column}: they count from 1 to {len(names)}")
        return column - 1
    found = [n for n, name in enumerate(names) if name == column]
    found = found or [n for n, name in enumerate(names) if plain_name(name) == plain_name(column)]
    if len(found) != 1:
        cure = "give numbers from 1 in the task's `columns`"
        cure = cure if found or not any(names) else suggest(column, names)
        raise SegpipeError(f"there are {len(found)} columns named '{column}'; {cure}")
    return found[0]


def coordinate_columns(table: Table | Frame, wanted: Wanted) -> list[int]:
    """By name; or else all the columns that could be coordinates, if they are as many."""
    plain = list(map(plain_name, table.names or []))
    named = coordinate_names(wanted, len(plain))
    if wanted and FRAME in wanted[0]:
        named = coordinate_names(wanted, len(list(itertools.takewhile(plain.__contains__, named))))
    if wanted and set(named) <= set(plain):
        return [find_column(name, table.names or []) for name in named]
    columns = [n for n in range(len(table.columns)) if table.is_numeric(n)]
    columns = [n for n in columns if not (plain and _NO_COORDINATE.fullmatch(plain[n]))]
    is_large = len(columns) > 2 and len(table.columns[0]) > 4
    if is_large and (np.diff(table.numbers(columns[0])) == 1).all():
        columns = columns[1:]  # Row numbers.
    named = coordinate_names(wanted, len(columns))
    misplaced = plain and any(
        plain[n] in named and plain[n] != name for n, name in zip(columns, named, strict=False)
    )
    if len(columns) != len(named) or misplaced or not columns:
        raise SegpipeError(
            f"it is unclear which of the {len(table.columns)} columns of {table.title} are "
            f"{', '.join(named[:6])}; name them in a header, or set the task's `columns` to their "
            "names or their numbers from 1"
        )
    return columns
