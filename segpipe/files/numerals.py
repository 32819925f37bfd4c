"""Numbers as spreadsheets write them: with a decimal point or comma, and grouped thousands."""

import math
import re
from collections.abc import Iterable

MARKS = ".", ","
MINUS = "\u2212"
_GROUPED = re.compile(
    r"\s*[-+\u2212]?[1-9]\d{0,2}(?P<mark>[.,'\u2019\xa0\u202f])\d{3}(?P<more>((?P=mark)\d{3})*)"
    r"((?!(?P=mark))(?P<decimal>[.,])\d+)?\s*"
)


def number(cell: str) -> float:
    """NaN if it is none. On its own, 1,234 is taken to have a decimal comma."""
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        if MINUS in cell:
            return number(cell.replace(MINUS, "-"))
        grouped = _GROUPED.fullmatch(cell)
        return number(cell.replace(grouped["mark"], "")) if grouped else math.nan


def is_number(cell: str) -> bool:
    return math.isfinite(number(cell))


def shows(cells: Iterable[str], mark: str) -> bool:
    """Whether any cell shows that this is the decimal mark."""
    return mark in map(_decimal_mark, cells)


def _decimal_mark(cell: str) -> str | None:
    """1,234 shows none, and 1,234,567 shows a point."""
    if not (grouped := _GROUPED.fullmatch(cell)):
        return next((mark for mark in MARKS if mark in cell), None)
    if grouped["more"] and grouped["mark"] in MARKS:
        return "," if grouped["mark"] == "." else "."
    return grouped["decimal"]
