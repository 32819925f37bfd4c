"""The one exception for everything that segpipe refuses."""

from collections.abc import Iterable
from difflib import get_close_matches


class SegpipeError(Exception):
    """A refusal whose message is one line: the cause and, where there is one, the cure."""


def suggest(name: str, valid: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest valid one, or else all of them."""
    choices = sorted(valid)
    if nearest := get_close_matches(name.lower(), choices, n=1):
        return f"did you mean '{nearest[0]}'?"
    return f"choose from {', '.join(choices)}" if choices else "there is none to choose from"
