"""Points from tables and point clouds, with the columns that a data term asks for."""

import io
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from segpipe.arrays import Array, Floats, Ints
from segpipe.errors import SegpipeError, suggest
from segpipe.files import disk
from segpipe.files.tables import Table, read_table

SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".dat", ".xyz", ".ply", ".npy"})
MOST_POINTS = 50_000_000
FRAME = "{}"  # In a coordinate's name: a frame's number, from 1.
_NO_COORDINATE = re.compile(
    r"|#|i|n|no|nr|num(ber)?|row|unnamed.*|(.*[ _])?(id|idx|index|label)s?"
    r"|class|cluster|group|truth"
)

Wanted = tuple[str, ...] | None


@dataclass(frozen=True)
class Points:
    values: Floats  # (points, coordinates)
    columns: dict[str, Any] = field(default_factory=dict)  # All of the file's, in its order.

    def with_labels(self, labels: Ints, added: dict[str, Any] | None = None) -> dict[str, Any]:
        """The columns and these. An own `label` becomes `truth`; no other own name is lost."""
        new, columns = (added or {}) | {"label": labels}, {}
        for name, cells in self.columns.items():
            if name.lower() in new:
                is_truth = name.lower() == "label" and "truth" not in self.columns
                name = "truth" if is_truth else f"own_{name}"
            columns[name] = cells
        return columns | new

    def column(self, name: str) -> Array | None:
        """By its name in any case."""
        found = [cells for key, cells in self.columns.items() if _plain(key) == _plain(name)]
        return np.asarray(found[0]) if found else None


def as_points(data: Any, wanted: Wanted, chosen: Sequence[str | int] = ()) -> Points:
    """Take a path, or anything that numpy reads as rows of numbers."""
    if isinstance(data, Points):
        return data
    if isinstance(data, str | Path):
        return read_points(Path(data), wanted, chosen)
    try:
        values = np.asarray(data)
        values = values.astype(float, casting="same_kind" if values.dtype != object else "unsafe")
    except (ValueError, TypeError) as error:
        raise SegpipeError(f"the points are not a rectangular array of numbers: {error}") from error
    if values.ndim == 3 and values.shape[2] == 2:  # (points, frames, 2)
        values = values.reshape(len(values), 2 * values.shape[1])
    if values.ndim != 2 or not values.size:
        raise SegpipeError(f"points have shape (points, coordinates), not {values.shape}")
    if len(values) > MOST_POINTS:
        raise SegpipeError(f"an input has at most {MOST_POINTS:,} points")
    if chosen:
        values = values[:, [_find(each, [""] * values.shape[1]) for each in chosen]]
    names = _names(wanted, values.shape[1])
    if len(names) != values.shape[1]:
        raise SegpipeError(
            f"the data term takes the {len(names)} coordinates {', '.join(names[:6])}, and the "
            f"points have {values.shape[1]}; pick them with the task's `columns`"
        )
    if not (finite := np.isfinite(values).all(axis=1)).all():
        raise SegpipeError(f"point {finite.argmin()} (from 0) has a value that is NaN or infinite")
    return Points(values, dict(zip(names, values.T, strict=True)))


def read_points(path: Path, wanted: Wanted, chosen: Sequence[str | int] = ()) -> Points:
    if path.suffix.lower() in (".npy", ".ply"):
        array = _read_array(path)
        if not (names := array.dtype.names):
            return as_points(array, wanted, chosen)
        picked = [_find(each, names) for each in chosen or _names(wanted, 3)]
        values = as_points(np.column_stack([array[names[each]] for each in picked]), wanted).values
        return Points(values, {name: array[name] for name in names if array[name].dtype != object})
    table = read_table(path)
    if path.suffix.lower() == ".xyz" and not (table.names or chosen) and wanted == ("x", "y", "z"):
        chosen = 1, 2, 3  # Colours or normals may follow.
    headings = table.names or [""] * len(table.columns)
    picked = [_find(each, headings) for each in chosen] or _coordinates(table, wanted)
    points = as_points(np.column_stack([table.numbers(each) for each in picked]), wanted)
    own = dict(zip(picked, points.columns.items(), strict=True))
    columns: dict[str, Any] = {}
    for number, (heading, cells) in enumerate(zip(headings, table.columns, strict=True)):
        name, cells = own.get(number, (f"column{number + 1}", cells))
        if heading or any(cells) or number in own:
            columns[heading if heading and heading not in columns else name] = cells
    return Points(points.values, columns)


def in_order(values: Floats, distinct: bool) -> tuple[Floats, Ints]:
    """The rows sorted, so that their order plays no part; and where each went."""
    order = values[:, 0].argsort()
    if (np.diff(values[order, 0]) == 0).any():
        order = np.lexsort(values.T[::-1])
    ordered = values.take(order, axis=0)
    new = np.ones(len(values), bool)
    rows = np.empty_like(order)
    if distinct:
        new[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    rows[order] = new.cumsum() - 1
    return ordered[new], rows


def encode_ply(columns: dict[str, Array]) -> bytes:
    from plyfile import PlyData, PlyElement

    vertices = np.rec.fromarrays(list(columns.values()), names=list(columns))  # type: ignore[call-overload]
    PlyData([PlyElement.describe(vertices, "vertex")]).write(file := io.BytesIO())
    return file.getvalue()


def _read_array(path: Path) -> Array:
    from plyfile import PlyData

    data = disk.read(path)
    try:
        if path.suffix.lower() == ".npy":
            return disk.as_array(data)
        counts = re.findall(rb"element \S+ (\d+)", data[: data.find(b"end_header")])
        if max(map(int, counts), default=0) > min(2 * MOST_POINTS, len(data)):
            raise SegpipeError(
                f"it is cut short, or too large: at most {MOST_POINTS:,} points are taken"
            )
        return np.array(PlyData.read(path)["vertex"].data)
    except Exception as error:  # Each reader has its own ways of meeting a damaged file.
        raise SegpipeError(f"cannot read the points in {path}: {error}") from error


def _names(wanted: Wanted, count: int) -> list[str]:
    """The coordinates, where `count` columns are on offer."""
    if wanted is None:
        return list("xyz"[:count]) if count <= 3 else [f"x{n + 1}" for n in range(count)]
    frames = max(2, count // len(wanted)) if FRAME in wanted[0] else 1
    return [name.format(frame + 1) for frame in range(frames) for name in wanted]


def _plain(name: str) -> str:
    """`X_1 (px)` is x1."""
    return re.sub(r"\s*[(\[].*|[ _](?=\d)", "", name).strip().lower()


def _find(column: str | int, names: Sequence[str]) -> int:
    if isinstance(column, int):
        if not 1 <= column <= len(names):
            raise SegpipeError(f"there is no column {column}: they count from 1 to {len(names)}")
        return column - 1
    found = [n for n, name in enumerate(names) if name == column]
    found = found or [n for n, name in enumerate(names) if _plain(name) == _plain(column)]
    if len(found) != 1:
        cure = "give numbers from 1 in the task's `columns`"
        cure = cure if found or not any(names) else suggest(column, names)
        raise SegpipeError(f"there are {len(found)} columns named '{column}'; {cure}")
    return found[0]


def _coordinates(table: Table, wanted: Wanted) -> list[int]:
    """By name; or else all the columns that could be coordinates, if they are as many."""
    plain = list(map(_plain, table.names or []))
    named = _names(wanted, len(plain))
    if wanted and FRAME in wanted[0]:
        named = _names(wanted, len(list(itertools.takewhile(plain.__contains__, named))))
    if wanted and set(named) <= set(plain):
        return [_find(name, table.names or []) for name in named]
    columns = [n for n in range(len(table.columns)) if table.is_numeric(n)]
    columns = [n for n in columns if not (plain and _NO_COORDINATE.fullmatch(plain[n]))]
    is_large = len(columns) > 2 and len(table.lines) > 4
    if is_large and (np.diff(table.numbers(columns[0])) == 1).all():
        columns = columns[1:]  # Row numbers.
    named = _names(wanted, len(columns))
    misplaced = plain and any(
        plain[n] in named and plain[n] != name for n, name in zip(columns, named, strict=False)
    )
    if len(columns) != len(named) or misplaced or not columns:
        raise SegpipeError(
            f"it is unclear which of the {len(table.columns)} columns of {table.path} are "
            f"{', '.join(named[:6])}; name them in a header, or set the task's `columns` to their "
            "names or their numbers from 1"
        )
    return columns
