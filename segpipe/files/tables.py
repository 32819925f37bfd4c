"""Tables of numbers, laid out as people save them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

import numpy as np
from charset_normalizer import from_bytes

from segpipe.arrays import Floats
from segpipe.errors import SegpipeError
from segpipe.files import disk
from segpipe.files.numerals import MARKS, decimal_mark, is_number, number

SEPARATORS = ";", "\t", ",", "|", " "
COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?])|//|%)+")  # But not a spreadsheet's #VALUE!
TAGGED = re.compile(r"#\w")  # As an id such as #12 is, and a comment seldom.
USUAL_DECIMAL_MARKS = {";": ",", ",": ".", "|": ".", " ": "."}
MISSING = {"nan", "na", "n/a", "#n/a", "null", "none", "inf", "-inf", "-", "?"}
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
MOST_ROWS = 10_000_000  # Each takes some 400 bytes on its way in.
JUDGED = 200  # Rows that the layout is judged on.


@dataclass(frozen=True)
class Table:
    path: Path
    names: list[str] | None  # From the header, if there is one.
    columns: list[Sequence[str]]
    lines: Sequence[int]  # Each row's, in the file.

    separator: str
    decimal_marks: set[str | None]  # Those that its last rows show, or that its separator implies.

    @property
    def title(self) -> str:
        return str(self.path)

    def is_numeric(self, column: int) -> bool:
        return _mostly_numbers(self.columns[column][:JUDGED])

    def numbers(self, column: int) -> Floats:
        cells = self.columns[column]
        if mark := self._thousands_mark(column):
            cells = [cell.replace(mark, "") for cell in cells]
        values = np.fromiter(map(number, cells), float, len(cells))
        if (finite := np.isfinite(values)).all():
            return values
        cell = cells[row := int(finite.argmin())]
        cause = f"'{cell}' is not a number" if cell.strip() else "the value is missing"
        raise self._fault(row, column, cause)

    def _thousands_mark(self, column: int) -> str | None:
        """The column's, if it has one that could be taken for a decimal mark."""
        cells = self.columns[column]
        text = "".join(cells)
        for mark, other in permutations(MARKS):
            if mark not in text or mark in map(decimal_mark, cells):
                continue
            if other in map(decimal_mark, cells):
                return mark
            marked = [mark in cell for cell in cells]
            three_decimals = all(marked) and mark != self.separator
            if not (three_decimals or mark in self.decimal_marks):
                cell = cells[row := marked.index(True)]
                cure = "save it with no thousands separator, or with a fourth decimal"
                raise self._fault(row, column, f"'{cell}' may have decimals or thousands; {cure}")
        return None

    def _fault(self, row: int, column: int, cause: str) -> SegpipeError:
        name = self.names[column] if self.names else column + 1
        return SegpipeError(f"{self.path}:{self.lines[row]}: in column {name}, {cause}")


class Layout(NamedTuple):
    separator: str
    width: int
    names: list[str] | None
    start: int  # The first line below any title and header.
    decimal_marks: set[str | None]


def read_table(path: Path) -> Table:
    data = disk.read(path)
    if data.count(b"\n") > MOST_ROWS:
        raise SegpipeError(f"{path} is too long: a table has at most {MOST_ROWS:,} lines")
    text = from_bytes(data, cp_isolation=ENCODINGS, threshold=1).best()
    lines = str(text or "").removeprefix("\ufeff").splitlines()
    filled = [place for place, line in enumerate(lines) if line.strip(' \t,;|"')]
    places = [place for place in filled if not COMMENT.match(lines[place])]
    top, last = filled[:JUDGED], places[-JUDGED:]
    layout = _layout(path, {place: lines[place] for place in top}, [lines[each] for each in last])
    width, places = layout.width, [place for place in places if place >= layout.start]
    cells: list[str] = []  # A list for each row would keep the garbage collector busy.
    rows = _split(map(lines.__getitem__, places), layout.separator)
    for place, row in zip(places, rows, strict=False):
        if len(row) == width:
            cells += row
        elif any(cell.strip() for cell in row[width:]) or layout.separator == " ":
            raise SegpipeError(f"{path}:{place + 1}: this row has {len(row)} values, not {width}")
        else:
            cells += (row + [""] * width)[:width]
    if len(cells) != width * len(places):
        raise SegpipeError(f"{path} has a quotation mark that is not closed on its line")
    columns: list[Sequence[str]] = [cells[column::width] for column in range(width)]
    numbers = np.add(places, 1).tolist()
    return Table(path, layout.names, columns, numbers, layout.separator, layout.decimal_marks)


def _layout(path: Path, top: dict[int, str], last: list[str]) -> Layout:
    """From the first lines, by their places; and the last, which are taken to be data."""
    separator = max(SEPARATORS, key=lambda each: _count_numbers(_split(last, each)))
    judged = list(_split(last, separator))
    widths = Counter(len(row) for row in judged if _count_numbers([row]))
    if not widths:
        raise SegpipeError(f"{path} has no rows of two or more numbers")
    width = max(widths, key=lambda each: (widths[each], each))
    even = [row for row in judged if len(row) == width]
    numeric = [_mostly_numbers(column) for column in zip(*even, strict=True)]
    sample = [cell for row in even for cell in row if is_number(cell)]

    def numbers_in(row: list[str]) -> int:
        return sum(is_number(cell) for cell, wanted in zip(row, numeric, strict=False) if wanted)

    def is_full(row: list[str]) -> bool:
        return len(row) == width and numbers_in(row) == sum(numeric)

    def is_counting(row: list[str]) -> bool:
        """pandas heads unnamed columns 0, 1, ..., and writes none of its floats like that."""
        counts = row[row[0] == "" :] == list(map(str, range(width - (row[0] == ""))))
        values = (cell for other in even if other != row for cell in other[row[0] == "" :])
        return counts and (row[0] == "" or not any(map(str.isdigit, values)))

    tagged = [place for place, line in top.items() if TAGGED.match(line)]
    tagged = [place for place in tagged if is_full(next(_split([top[place][1:]], separator)))]
    if len(tagged) > max(2, len(top) / 4):
        raise SegpipeError(
            f"{path}:{tagged[0] + 1}: many rows start with #, and may be comments or data; "
            "delete either those rows or their #"
        )
    # Above the first full row, a row of words is a header, even in a comment. What precedes the
    # header, and a row of another shape, is a title. All else is data, which may be at fault.
    names, start, words = None, 0, 0
    for place, line in top.items():
        comment = COMMENT.match(line)
        row = next(_split([line[comment.end() if comment else 0 :]], separator))
        cells = [cell.strip() for cell in row]
        written = [cell for cell in cells if cell and cell.lower() not in MISSING]
        if not (comment or names) and is_counting(row):
            names, start = row, place + 1
        elif not comment and is_full(row):
            break
        elif written and not numbers_in(row) and len(row) in (width, width - 1):
            if len(set(written)) >= max(words, 2):
                names, words = cells, len(set(written))
            start = place + 1
        elif not names and len(row) != width:
            start = place + 1 if len(row) == 1 or not all(map(is_number, written)) else start
    if names and len(names) < width:  # R leaves its row names out of the header.
        names = [*names, ""] if not even[0][-1].strip() else ["", *names]
    marks = {USUAL_DECIMAL_MARKS.get(separator), *map(decimal_mark, sample)}
    return Layout(separator, width, names, start, marks)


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
