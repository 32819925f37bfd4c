"""Tables of numbers, laid out as people save them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from segpipe.arrays import Floats
from segpipe.errors import SegpipeError
from segpipe.files import disk
from segpipe.files.numerals import MARKS, is_number, number, shows

SEPARATORS = ";", "\t", ",", "|", " "
COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?])|//|%)+")  # But not a spreadsheet's #VALUE!
TOTAL = re.compile(r'"?((grand )?totals?|sum|mean|average):?"?[;\t,| ]', re.IGNORECASE)
TAGGED = re.compile(r"#\w")  # As an id such as #12 is, and a comment seldom.
USUAL_DECIMAL_MARKS = {";": ",", ",": ".", "|": ".", " ": "."}
MISSING = {"nan", "na", "n/a", "#n/a", "null", "none", "inf", "-inf", "-", "?"}
ENCODINGS = ["utf-8", "windows-1252"]  # For a file with no byte order mark, which UTF-16 has.
MOST_ROWS = 10_000_000  # Each takes some 400 bytes on its way in.
LONG_NUMBER = 14  # Characters. Only a float that is written in full has more.
JUDGED = 200  # Rows that the layout is judged on.


@dataclass(frozen=True)
class Table:
    path: Path
    names: list[str] | None  # From the header, if there is one.
    columns: list[Sequence[str]]
    lines: Sequence[int]  # Each row's, in the file.

    separator: str
    decimal_marks: set[str]  # Those that its last rows show to be in use.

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
        for mark, other in (".", ","), (",", "."):
            if mark not in text or shows(cells, mark):
                continue
            if shows(cells, other):
                return mark
            # Every such cell is like 1,234. The other columns, or else the usual form, may tell.
            marked = [mark in cell for cell in cells]
            usual = mark == USUAL_DECIMAL_MARKS.get(self.separator)
            three_decimals = all(marked) and other not in self.decimal_marks
            if mark in self.decimal_marks or usual or (three_decimals and mark != self.separator):
                return None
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
    decimal_marks: set[str]


class Body(NamedTuple):
    """Rows that are taken to be data, which the lines at the top are judged against."""

    path: Path
    separator: str
    rows: list[list[str]]
    numeric: list[bool]  # For each column.

    def cells(self, line: str) -> list[str]:
        """Without any mark of a comment."""
        comment = COMMENT.match(line)
        row = next(_split([line[comment.end() if comment else 0 :]], self.separator))
        return [cell.strip() for cell in row]

    def numbers_in(self, cells: list[str]) -> int:
        return sum(map(is_number, compress(cells, self.numeric)))

    def fits(self, cells: list[str]) -> bool:
        return len(cells) == len(self.numeric) and self.numbers_in(cells) == sum(self.numeric)

    def is_numbering(self, cells: list[str], place: int) -> bool:
        """Whether this is the 0, 1, ... with which pandas heads columns that have no names."""
        counting = list(map(str, range(len(self.numeric))))
        if cells != counting:
            return cells == ["", *counting[:-1]]  # The first is its index.
        others = [cell.strip() for row in self.rows if row != cells for cell in row]
        if not others or any(map(str.isdigit, others)):
            return False
        if any(cell.endswith(".0") or len(cell) > LONG_NUMBER for cell in others):
            return True
        raise SegpipeError(
            f"{self.path}:{place + 1}: this row may be a header or a point; "
            "delete it, or put a header of names above it"
        )


def read_table(path: Path) -> Table:
    from bs4 import UnicodeDammit

    data = disk.read(path)
    if data.count(b"\n") > MOST_ROWS:
        raise SegpipeError(f"{path} is too long: a table has at most {MOST_ROWS:,} lines")
    lines = str(UnicodeDammit(data, user_encodings=ENCODINGS).unicode_markup).splitlines()
    filled = [place for place, line in enumerate(lines) if line.strip(' \t,;|"')]
    places = [place for place in filled if not COMMENT.match(lines[place])]
    while places and TOTAL.match(lines[places[-1]]):
        places.pop()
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
    rows = [row for row in judged if len(row) == width]
    body = Body(path, separator, rows, list(map(_mostly_numbers, zip(*rows, strict=True))))
    tagged = [n for n, line in top.items() if TAGGED.match(line) and body.fits(body.cells(line))]
    if len(tagged) > max(2, len(top) / 4):
        raise SegpipeError(
            f"{path}:{tagged[0] + 1}: many rows start with #, and may be comments or data; "
            "delete either those rows or their #"
        )
    names, start = _header(top, body)
    if names and len(names) < width:  # R leaves its row names out of the header.
        names = [*names, ""] if not rows[0][-1].strip() else ["", *names]
    numbers = [cell for row in rows for cell in row if is_number(cell)]
    return Layout(separator, width, names, start, {m for m in MARKS if shows(numbers, m)})


def _header(top: dict[int, str], body: Body) -> tuple[list[str] | None, int]:
    """The names, if there are any, and the place of the first line of data.

    Above the first full row, a row of words is a header, even in a comment. What precedes the
    header, and a row of another shape, is a title. All else is data, which may be at fault.
    """
    names, start, words, width = None, 0, 0, len(body.numeric)
    for place, line in top.items():
        cells, is_comment = body.cells(line), COMMENT.match(line)
        written = [cell for cell in cells if cell and cell.lower() not in MISSING]
        if not (is_comment or names) and body.is_numbering(cells, place):
            names, start = cells, place + 1
        elif not is_comment and body.fits(cells):
            break
        elif written and not body.numbers_in(cells) and len(cells) in (width, width - 1):
            if len(set(written)) >= max(words, 2):
                names, words = cells, len(set(written))
            start = place + 1
        elif not names and len(cells) != width:
            start = place + 1 if len(cells) == 1 or not all(map(is_number, written)) else start
    return names, start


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
