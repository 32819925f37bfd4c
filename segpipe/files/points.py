"""Points from tables and point clouds, with the columns that a data term asks for."""

import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from segpipe.arrays import Array, Floats, Ints
from segpipe.errors import SegpipeError
from segpipe.files import disk
from segpipe.files.columns import (
    Frame,
    Wanted,
    coordinate_columns,
    coordinate_names,
    find_column,
    plain_name,
)
from segpipe.files.tables import Table, read_table

POINT_SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".dat", ".xyz", ".ply", ".npy"})
"""The endings of the tables and point clouds that segpipe reads."""
MOST_POINTS = 50_000_000
# Squared distances, and their sums over all the points, must neither overflow nor underflow.
LARGEST_COORDINATE = 1e100
SMALLEST_SPAN = 1e-100


@dataclass(frozen=True)
class Points:
    """Coordinates, with the other columns of their table."""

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
        found = [
            cells for key, cells in self.columns.items() if plain_name(key) == plain_name(name)
        ]
        return np.asarray(found[0]) if found else None


def as_points(data: Any, wanted: Wanted, chosen: Sequence[str | int] = ()) -> Points:
    """Take a path; named columns, as in a data frame; or what numpy reads as rows of numbers."""
    if isinstance(data, Points):
        return data
    if isinstance(data, str | Path):
        return read_points(Path(data), wanted, chosen)
    if frame := _as_frame(data, "the points"):
        return _from_table(frame, wanted, chosen)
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
    if np.ma.is_masked(data):
        raise SegpipeError("some of the points are masked; drop them with np.ma.compress_rows")
    if chosen:
        values = values[:, [find_column(each, [""] * values.shape[1]) for each in chosen]]
    names = coordinate_names(wanted, values.shape[1])
    if len(names) != values.shape[1]:
        transposed = len(values) == len(names)
        cure = "give a row for each point" if transposed else "pick them with the task's `columns`"
        raise SegpipeError(
            f"the data term takes the {len(names)} coordinates {', '.join(names[:6])}, and the "
            f"points have {values.shape[1]}; {cure}"
        )
    if not (finite := np.isfinite(values).all(axis=1)).all():
        raise SegpipeError(f"point {finite.argmin()} (from 0) has a value that is NaN or infinite")
    _check_scale(values)
    return Points(values, dict(zip(names, values.T, strict=True)))


def _check_scale(values: Floats) -> None:
    if max(values.max(), -values.min()) > LARGEST_COORDINATE:
        point, axis = np.unravel_index(abs(values).argmax(), values.shape)
        raise SegpipeError(
            f"point {point} (from 0) has the coordinate {values[point, axis]:.3g}, which is too "
            f"large to compute with; scale the points to within {LARGEST_COORDINATE:g}"
        )
    if 0 < (span := max(map(np.ptp, values.T))) < SMALLEST_SPAN:
        raise SegpipeError(
            f"the points span only {span:.3g}, which is too small to compute with; "
            f"scale them to span at least {SMALLEST_SPAN:g}"
        )


def read_points(path: Path, wanted: Wanted, chosen: Sequence[str | int] = ()) -> Points:
    if path.suffix.lower() in (".npy", ".ply"):
        array = _read_array(path)
        if not (frame := _as_frame(array, str(path))):
            return as_points(array, wanted, chosen)
        usual = coordinate_names(wanted, 3) if path.suffix.lower() == ".ply" else ()
        return _from_table(frame, wanted, chosen or usual)
    table = read_table(path)
    if path.suffix.lower() == ".xyz" and not (table.names or chosen) and wanted == ("x", "y", "z"):
        chosen = 1, 2, 3  # Colours or normals may follow.
    return _from_table(table, wanted, chosen)


def _as_frame(data: Any, title: str) -> Frame | None:
    """A data frame, a dict or an array of records, without any column that holds lists."""
    names = data.dtype.names if isinstance(data, np.ndarray) else None
    if isinstance(data, Mapping) or hasattr(data, "columns"):
        names = list(getattr(data, "columns", data))
    if not names:
        return None
    columns = {str(name): _as_column(data[name]) for name in names}
    if len({column.shape[:1] for column in columns.values()}) > 1:
        raise SegpipeError(f"the columns of {title} differ in length")
    flat = {
        name: column
        for name, column in columns.items()
        if column.ndim == 1 and not any(map(np.ndim, column[:1]))
    }
    return Frame(title, list(flat), list(flat.values()))


def _as_column(cells: Any) -> Array:
    """Numbers that are kept as objects become floats, and masked ones NaN."""
    column = np.asarray(cells)
    if column.dtype == object and all(isinstance(cell, Real) for cell in column.flat):
        column = column.astype(float)
    if np.ma.is_masked(cells) and column.dtype.kind in "iuf":
        return np.where(cells.mask, np.nan, column)
    return column


def _from_table(table: Table | Frame, wanted: Wanted, chosen: Sequence[str | int]) -> Points:
    headings = table.names or [""] * len(table.columns)
    picked = [find_column(each, headings) for each in chosen] or coordinate_columns(table, wanted)
    points = as_points(np.column_stack([table.numbers(each) for each in picked]), wanted)
    own = dict(zip(picked, points.columns.items(), strict=True))
    columns: dict[str, Any] = {}
    for number, (heading, cells) in enumerate(zip(headings, table.columns, strict=True)):
        name, cells = own.get(number, (f"column{number + 1}", cells))
        if heading or number in own or any(cells):
            columns[heading if heading and heading not in columns else name] = cells
    return Points(points.values, columns)


def encode_ply(columns: dict[str, Array]) -> bytes:
    """A PLY file whose vertices have these properties."""
    from plyfile import PlyData, PlyElement

    vertices = np.rec.fromarrays(list(columns.values()), names=list(columns))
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
