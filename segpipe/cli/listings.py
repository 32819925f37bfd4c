"""What `segpipe plugins` prints, taken from the classes themselves."""

import inspect
import json
import textwrap
from collections.abc import Iterator

from pydantic_core import to_jsonable_python

from segpipe.config.validate import SECTIONS
from segpipe.contracts.plugin import Plugin, meanings
from segpipe.errors import SegpipeError, suggest
from segpipe.registry import Registry

KINDS = [*list(SECTIONS.values())[1:], SECTIONS["task"]]


def plugin_list() -> str:
    registry, lines = Registry(), []
    for kind in KINDS:
        lines.append(f"{kind.kind}s")
        for plugin in registry.of_kind(kind):
            origin = "" if registry.offers[plugin] == "segpipe" else f" [{registry.offers[plugin]}]"
            summary = _purpose(plugin).partition("\n")[0]
            lines.append(f"  {plugin.name:19}{summary}{origin}")
    return "\n".join(lines)


def plugin_help(name: str) -> str:
    offers = Registry().offers
    if not (matches := [plugin for plugin in offers if plugin.name == name]):
        raise SegpipeError(f"unknown plugin '{name}'; {suggest(name, (p.name for p in offers))}")
    lines = []
    for plugin in matches:
        lines += [f"{name}: a {plugin.kind} from {offers[plugin]}", "", _purpose(plugin), ""]
        for key, default, meaning in _options(plugin):
            lines.append(f"  {key}: {default}")
            lines += textwrap.wrap(meaning, 100, initial_indent=" " * 6, subsequent_indent=" " * 6)
    return "\n".join(lines)


def reference() -> str:
    """Every installed plugin, in Markdown. Options that a family shares are listed once."""
    registry = Registry()
    listed = dict[tuple[str, str, str], str]()
    lines = [
        "# Plugin reference",
        "",
        "`segpipe plugins --markdown` writes this page from the classes.",
    ]
    for kind in KINDS:
        lines += ["", f"## {kind.kind.capitalize()}s"]
        common = list(_options(kind))
        lines += ["", "Every one has:", *_table(common)] if common else []
        for plugin in registry.of_kind(kind):
            options = [each for each in _options(plugin) if each not in common]
            own = [each for each in options if listed.setdefault(each, plugin.name) == plugin.name]
            lines += ["", f"### {plugin.name}", "", _purpose(plugin).replace("|", "\\|")]
            lines += _table(own) if own else []
            for owner in dict.fromkeys(listed[each] for each in options if each not in own):
                keys = ", ".join(f"`{each[0]}`" for each in options if listed[each] == owner)
                lines += ["", f"As for [{owner}](#{owner}): {keys}."]
    return "\n".join(lines)


def _table(options: list[tuple[str, str, str]]) -> list[str]:
    rows = [f"| `{key}` | `{value}` | {' '.join(text.split())} |" for key, value, text in options]
    return ["", "| Option | Default | Meaning |", "|---|---|---|", *rows]


def _options(plugin: type[Plugin]) -> Iterator[tuple[str, str, str]]:
    """Each one's key, default and meaning."""
    for (key, meaning), field in zip(
        meanings(plugin).items(), plugin.model_fields.values(), strict=True
    ):
        default = "(required)"
        if not field.is_required():
            value = to_jsonable_python(field.get_default(call_default_factory=True))
            default = json.dumps(value).replace('"', "")
        yield key, default, meaning


def _purpose(plugin: type[Plugin]) -> str:
    return inspect.cleandoc(plugin.__doc__ or "")
