"""Tables of numbers, laid out as people save them."""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from charset_normalizer import from_bytes

from segpipe.arrays import Floats
from segpipe.errors import SegpipeError
from segpipe.files import disk

SEPARATORS = ";", "\t", ",", "|", " "
COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?])|//|%)+")  # But not a spreadsheet's #VALUE!
MISSING = {"nan", "na", "n/a", "#n/a", "null", "none", "inf", "-inf", "-", "?"}
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
MOST_ROWS = 10_000_000  # Each takes some 600 bytes on its way in.
JUDGED = 200  # Rows that the layout is judged on.


@dataclass(frozen=True)
class Table:
    path: Path
    names: list[str] | None  # From the header, if there is one.
    columns: list[Sequence[str]]
    lines: Sequence[int]  # Each row's, in the file.

    def is_numeric(self, column: int) -> bool:
        return _mostly_numbers(self.columns[column][:JUDGED])

    def numbers(self, column: int) -> Floats:
        cells = self.columns[column]
        values = np.fromiter(map(_number, cells), float, len(cells))
        if not (finite := np.isfinite(values)).all():
            row = finite.argmin()
            name = self.names[column] if self.names else column + 1
            cause = (
                f"'{cells[row]}' is not a number" if cells[row].strip() else "the value is missing"
            )
            raise SegpipeError(f"{self.path}:{self.lines[row]}: in column {name}, {cause}")
        return values


def read_table(path: Path) -> Table:
    """Works out the separator, and which rows are a title, the header, comments or empty."""
    data = disk.read(path)
    if data.count(b"\n") > MOST_ROWS:
        raise SegpipeError(f"{path} is too long: a table has at most {MOST_ROWS:,} lines")
    text = from_bytes(data, cp_isolation=ENCODINGS, threshold=1).best()
    lines = str(text or "").removeprefix("\ufeff").splitlines()
    filled = [number for number, line in enumerate(lines) if line.strip(' \t,;|"')]
    numbers = [number for number in filled if not COMMENT.match(lines[number])]
    last = [lines[number] for number in numbers[-JUDGED:]]
    separator = max(SEPARATORS, key=lambda each: _count_numbers(_split(last, each)))
    judged = list(_split(last, separator))
    widths = Counter(len(row) for row in judged if _count_numbers([row]))
    if not widths:
        raise SegpipeError(f"{path} has no rows of two or more numbers")
    width = max(widths, key=lambda each: (widths[each], each))
    even = [row for row in judged if len(row) == width]
    numeric = [_mostly_numbers(column) for column in zip(*even, strict=True)]

    def numbers_in(row: list[str]) -> int:
        return sum(is_number(cell) for cell, wanted in zip(row, numeric, strict=False) if wanted)

    # Above the first full row, a row of words is a header, even in a comment. What precedes the
    # header, and a row of another shape, is a title. All else is data, which may be at fault.
    names, start, words = None, 0, 0
    for number in filled[:JUDGED]:
        comment = COMMENT.match(lines[number])
        row = next(_split([lines[number][comment.end() if comment else 0 :]], separator))
        if not comment and len(row) == width and numbers_in(row) == sum(numeric):
            break
        cells = [cell.strip() for cell in row]
        written = [cell for cell in cells if cell and cell.lower() not in MISSING]
        if written and not numbers_in(row) and len(row) in (width, width - 1):
            if len(set(written)) >= max(words, 2):
                names, words = cells, len(set(written))
            start = number + 1
        elif (
            not names and len(row) != width and (len(row) == 1 or not all(map(is_number, written)))
        ):
            start = number + 1
    if names and len(names) < width:  # R leaves its row names out of the header.
        names = [*names, ""] if not even[0][-1].strip() else ["", *names]
    numbers = [number for number in numbers if number >= start]
    rows = list(_split(map(lines.__getitem__, numbers), separator))
    for number, row in zip(numbers, rows, strict=False):
        if len(row) != width:
            if any(cell.strip() for cell in row[width:]) or (separator == " "):
                raise SegpipeError(
                    f"{path}:{number + 1}: this row has {len(row)} values, not {width}"
                )
            row[:] = (row + [""] * width)[:width]
    if len(rows) != len(numbers):
        raise SegpipeError(f"{path} has a quotation mark that is not closed on its line")
    columns: list[Sequence[str]] = [[row[column] for row in rows] for column in range(width)]
    return Table(path, names, columns, np.add(numbers, 1).tolist())


def is_number(cell: str) -> bool:
    return math.isfinite(_number(cell))


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return math.nan


def _split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.strip().replace("\t", " ") for line in lines)
    try:
        yield from csv.reader(lines, delimiter=separator, skipinitialspace=True)
    except csv.Error as error:
        raise SegpipeError(f"this is not a table: {error}") from error


def _count_numbers(rows: Iterable[list[str]]) -> float:
    """For each row of two or more numbers, the share of its cells that are numbers."""
    counts = ((sum(map(is_number, row)), sum(bool(cell.strip()) for cell in row)) for row in rows)
    return sum(1 + numbers / cells for numbers, cells in counts if numbers > 1)


def _mostly_numbers(cells: Sequence[str]) -> bool:
    return 2 * sum(map(is_number, cells)) >= len(cells)
