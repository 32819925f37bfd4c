"""A config as a tree in which every value knows where it was written."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml

from segpipe.errors import SegpipeError

MOST_BYTES = 1_000_000
MOST_VALUES = 100_000
MOST_DEPTH = 32

_STRING = "tag:yaml.org,2002:str"
_UNTAGGED = "?"

# What people most often mean where PyYAML's message has these words.
_CURES = {
    "'\\t'": "indent with spaces, not tabs",
    "alias": "put a value that starts with * in quotes",
    "escape": "write a Windows path in single quotes, or with forward slashes",
}


class _Loader(yaml.BaseLoader):
    """It guesses no types, so a scalar has a tag only if one is written."""

    DEFAULT_SCALAR_TAG = _UNTAGGED  # type: ignore[misc]


@dataclass(frozen=True)
class Node:
    value: Any  # A dict or a list of nodes, or a scalar.
    where: str  # `file:line`, for messages.
    folder: Path  # What a relative path starts from.
    text: str | None = None  # An unquoted scalar as it is written: 2024.10 may name a folder.

    def error(self, message: object) -> SegpipeError:
        return SegpipeError(f"{self.where}: {message}")

    def holding(self, value: Any) -> Node:
        return replace(self, value=value, text=None)

    def plain(self) -> Any:
        """The value as ordinary dicts, lists and scalars."""
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.plain() for node in self.value]
        return self.value

    def mapping(self, what: str) -> dict[str, Node]:
        if not isinstance(self.value, dict):
            raise self.error(f"{what} must be a mapping of `name: value`, not {self.plain()!r}")
        return dict(self.value)

    def each(self) -> list[Node]:
        """The items of a list; anything else is a list of one, or of none if it is empty."""
        if isinstance(self.value, list):
            return self.value
        return [] if self.value in (None, {}) else [self]

    def path(self) -> Path:
        if not isinstance(self.value, str | int | float):
            raise self.error(f"expected a path, not {self.plain()!r}")
        return self.folder / Path(self.text or str(self.value)).expanduser()


def from_file(path: Path) -> Node:
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise SegpipeError(f"cannot read {path}: {error.strerror}") from error
    if len(data) > MOST_BYTES:
        raise SegpipeError(f"{path} is no config: it is over {MOST_BYTES:,} bytes")
    return from_yaml(data, f"{path}:\0", path.absolute().parent)


@lru_cache(maxsize=64)  # Parsing a preset would be a tenth of a short function's time.
def from_yaml(text: bytes | str, place: str, folder: Path) -> Node:
    """Parse YAML. A NUL in `place` stands for the line number.

    PyYAML only finds the structure. Its own typing would read `1e-3` as text and `010` as 8.
    """
    values = 0

    def where(mark: yaml.Mark | None) -> str:
        return place.replace("\0", str(mark.line + 1 if mark else 1))

    def convert(node: yaml.Node, start: yaml.Node, depth: int) -> Node:
        nonlocal values
        values += 1
        here = Node(None, where(start.start_mark), folder)
        if values > MOST_VALUES or depth > MOST_DEPTH:
            raise here.error(f"a config holds at most {MOST_VALUES:,} values, {MOST_DEPTH} deep")
        if isinstance(node, yaml.ScalarNode):
            if node.tag == _STRING or (node.style and node.tag == _UNTAGGED):
                return here.holding(node.value)
            return replace(here, value=_scalar(node.value), text=node.value)
        if isinstance(node, yaml.SequenceNode):
            return here.holding([convert(item, item, depth + 1) for item in node.value])
        entries: dict[str, Node] = {}
        for key, value in node.value:
            entry = convert(value, key, depth + 1)
            if not isinstance(key, yaml.ScalarNode):
                raise entry.error("a key must be a plain name")
            if key.value in entries:
                first = entries[key.value].where
                raise entry.error(f"'{key.value}' is given twice, first at {first}; keep one")
            entries[key.value] = entry
        return here.holding(_with_merged(entries))

    try:
        root = yaml.compose(text, _Loader)
    except yaml.MarkedYAMLError as error:
        problem = ", ".join(filter(None, (error.context, error.problem)))
        cures = [f"; {cure}" for words, cure in _CURES.items() if words in problem]
        raise SegpipeError(f"{where(error.problem_mark)}: {problem}{''.join(cures)}") from error
    except (yaml.YAMLError, RecursionError) as error:
        cause = str(error).partition("\n")[0]
        raise SegpipeError(f"{where(None)}: this is not YAML in UTF-8: {cause}") from error
    return Node({}, where(None), folder) if root is None else convert(root, root, 0)


def from_python(value: Any, where: str = "config") -> Node:
    if isinstance(value, Mapping):
        value = {str(key): from_python(item, f"{where}[{key!r}]") for key, item in value.items()}
    elif isinstance(value, list | tuple):
        value = [from_python(item, f"{where}[{index}]") for index, item in enumerate(value)]
    elif isinstance(value, Path):
        value = str(value)
    elif hasattr(value, "tolist"):
        return from_python(value.tolist(), where)
    return Node(value, where, Path.cwd())


def _with_merged(entries: dict[str, Node]) -> dict[str, Node]:
    """YAML's `<<` brings in other mappings' entries. Own ones win, and then the earlier."""
    for other in entries.pop("<<").each() if "<<" in entries else ():
        entries = other.mapping("what `<<` merges") | entries
    return entries


def _scalar(text: str) -> Any:
    """An unquoted value: as JSON reads it, or else text for pydantic to type. None given is {}."""
    try:
        return json.loads("null" if text in ("~", "Null", "NULL") else text or "{}")
    except ValueError:
        return text
