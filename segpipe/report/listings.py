"""What `segpipe plugins` prints, taken from the classes themselves."""

import inspect
import json
import textwrap

from pydantic_core import to_jsonable_python

from segpipe.contracts.plugin import Plugin
from segpipe.errors import SegpipeError, suggest
from segpipe.registry import KINDS, Registry


def plugin_list() -> str:
    registry, lines = Registry(), []
    for kind in KINDS.values():
        lines.append(f"{kind.kind}s")
        for plugin in registry.of_kind(kind):
            origin = "" if registry.offers[plugin] == "segpipe" else f" [{registry.offers[plugin]}]"
            summary = _purpose(plugin).partition("\n")[0]
            lines.append(f"  {plugin.name:18}{summary}{origin}")
    return "\n".join(lines)


def plugin_help(name: str) -> str:
    offers = Registry().offers
    if not (matches := [plugin for plugin in offers if plugin.name == name]):
        raise SegpipeError(f"unknown plugin '{name}'; {suggest(name, (p.name for p in offers))}")
    lines = []
    for plugin in matches:
        lines += [f"{name}: a {plugin.kind} from {offers[plugin]}", "", _purpose(plugin), ""]
        for key, field in plugin.model_fields.items():
            default = "(required)"
            if not field.is_required():
                value = to_jsonable_python(field.get_default(call_default_factory=True))
                default = json.dumps(value).replace('"', "")
            lines.append(f"  {field.alias or key}: {default}")
            lines += textwrap.wrap(
                field.description or "", 100, initial_indent=" " * 6, subsequent_indent=" " * 6
            )
    return "\n".join(lines)


def _purpose(plugin: type[Plugin]) -> str:
    return inspect.cleandoc(plugin.__doc__ or "")
