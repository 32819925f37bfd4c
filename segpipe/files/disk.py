"""Reading and writing whole files, and the bytes of CSV and JSON."""

import csv
import dataclasses
import io
import json
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from segpipe.arrays import Array
from segpipe.errors import SegpipeError

# A spreadsheet runs a cell that starts with one of these.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"[-+][\d.,]+([eE][-+]?\d+)?")


def suffix(path: Path) -> str:
    """In lower case. That of a gzipped NIfTI file is both of its own."""
    return ".nii.gz" if path.name.lower().endswith(".nii.gz") else path.suffix.lower()


def stem(path: Path) -> str:
    """The name without its suffix, or without both of `a.nii.gz` and `a.ome.zarr`."""
    is_double = path.name.lower().endswith((".nii.gz", ".ome.zarr"))
    return Path(path.stem).stem if is_double else path.stem


def write(path: Path, data: bytes) -> None:
    """Whole, or not at all."""
    temporary = path.with_name(f".segpipe-{os.getpid()}.part")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            temporary.write_bytes(data)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SegpipeError(f"cannot write {path}: {error.strerror}") from error


def read(path: Path) -> bytes:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise SegpipeError(f"cannot read {path}: {error.strerror}") from error
    if not data:
        raise SegpipeError(f"{path} is empty")
    return data


def as_array(data: bytes) -> Array:
    """The array in an NPY file. Its header is not trusted with the size to allocate."""
    file = io.BytesIO(data)
    if np.lib.format.read_magic(file) == (1, 0):
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    else:
        shape, _, dtype = np.lib.format.read_array_header_2_0(file)
    if math.prod(shape) * dtype.itemsize > len(data):
        raise SegpipeError(f"it is cut short: it claims the shape {shape}")
    return np.asarray(np.load(io.BytesIO(data), allow_pickle=False))


def as_csv(rows: Iterable[Mapping[str, Any]]) -> bytes:
    """UTF-8 with a header of every key that any row has."""
    rows = list(rows)
    text = io.StringIO()
    keys = list({key: None for row in rows for key in row})
    writer = csv.writer(text)
    writer.writerow(map(_escaped, keys))
    writer.writerows([_cell(row.get(key)) for key in keys] for row in rows)
    return text.getvalue().encode(errors="backslashreplace")


def columns_as_csv(columns: Mapping[str, Any]) -> bytes:
    """The same from named columns, with every digit of their numbers."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_escaped, columns))
    cells = map(_column, columns.values())
    writer.writerows(zip(*cells, strict=True))
    return text.getvalue().encode(errors="backslashreplace")


def as_json(value: Any) -> bytes:
    """A list gets a line for each item."""
    if isinstance(held := plain(value), list):
        return ("[\n" + ",\n".join(map(json.dumps, held)) + "\n]\n").encode()
    return json.dumps(held, indent=1).encode()


def _column(cells: Any) -> Iterable[Any]:
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "biuf":
        numbers: list[Any] = cells.tolist()
        return numbers
    return map(_escaped, cells.tolist() if isinstance(cells, np.ndarray) else cells)


def _cell(value: Any) -> Any:
    return f"{value:.10g}" if isinstance(value, float) else _escaped(value)


def _escaped(value: Any) -> Any:
    """Anything but a number is judged by the text that it is written as."""
    if value is None or isinstance(value, int | float):
        return value
    text = str(value)
    return f"'{text}" if text.startswith(_FORMULA_STARTS) and not _NUMBER.fullmatch(text) else text


def plain(value: Any) -> Any:
    """What JSON can hold of arrays, records and objects. It has no infinity, so that is null."""
    if isinstance(value, np.void) and value.dtype.names:
        value = {name: value[name] for name in value.dtype.names}
    elif isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    elif dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, str | int | None) else repr(value)
