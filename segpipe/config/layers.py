"""Laying one config over another: `extends`, `variants`, `sweep` and `--set`."""

import json
from collections import Counter
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from segpipe.config.nodes import Node, from_file, from_python, from_yaml
from segpipe.errors import SegpipeError, suggest
from segpipe.shipped import presets

if TYPE_CHECKING:
    from segpipe.pipeline import Pipeline

Source = str | PathLike[str] | Mapping[str, Any]

PLUGIN_KEYS = ("task", "features", "data_term", "regularizers", "solver", "codecs")
RUN_KEYS = ("extends", "plugins", "inputs", "pairs", "example", "variants", "sweep", "versions")
KEYS = (*PLUGIN_KEYS, "seed", *RUN_KEYS)


def load(source: Source) -> Node:
    """Read a preset, a file or a dict, with all that it extends."""
    if isinstance(source, Mapping):
        return _extended(from_python(source), ())
    path = locate(str(source), Path())
    return _extended(from_file(path), (path.resolve(),))


def identify(source: Source, pipeline: Pipeline) -> str | Path:
    """What stays the same when a config's options are edited."""
    if isinstance(source, Mapping):
        return " + ".join(plugin.name for plugin in pipeline.plugins())
    return str(source) if str(source) in presets() else locate(str(source), Path()).resolve()


def locate(name: str, folder: Path) -> Path:
    """A preset's name means the preset; anything else is a path."""
    path = presets().get(name) or folder / Path(name).expanduser()
    if path.is_file():
        return path
    if path.suffix:
        raise SegpipeError(f"there is no config file {path}")
    raise SegpipeError(f"'{name}' is neither a preset nor a file; {suggest(name, presets())}")


def overlay(base: Node, top: Node) -> Node:
    """`top` over `base`.

    Data terms, a solver or codecs replace the inherited ones. Regularizers and features join the
    inherited ones option by option, and so does a task of the same name. Plugin files add up.
    """
    config = dict(base.value)
    for key, node in top.mapping("a config").items():
        _check_key(key, node)
        below = config.get(key, node.holding(None))
        if key == "plugins":
            node = node.holding(below.each() + node.each())
        elif key in PLUGIN_KEYS:
            node = _by_name(node, key)
            joins = key in ("regularizers", "features") and node.value
            if joins or (key == "task" and node.value.keys() == (below.value or {}).keys()):
                node = _merged(below, node)
        elif key in ("inputs", "pairs"):  # Either replaces both, and their example.
            for other in {"inputs", "pairs", "example"} - top.value.keys():
                config.pop(other, None)
        config[key] = node
    return top.holding(config)


def assign(config: Node, key: str, value: Node) -> Node:
    """Set one dotted key. Naming another task, data term or solver replaces the present one."""
    head, *rest = key.split(".")
    _check_key(head, value)
    if not rest and head != "regularizers":
        return config.holding(overlay(config, value.holding({head: value})).value)
    below = config.value.get(head, value.holding({}))
    if not rest:
        return config.holding(config.value | {head: _by_name(value, head)})
    if head in ("task", "data_term", "solver") and rest[0] not in below.value:
        below = value.holding({})
    if rest == ["one_of"]:
        value = _by_name(value, "one_of")
        below = below.holding(below.value | {"one_of": value})
    if head == "sweep":  # Its keys are dotted themselves.
        rest = [".".join(rest)]
    for name in reversed(rest):
        value = value.holding({name: value})
    return config.holding(config.value | {head: _merged(below, value)})


def keywords(source: Source, options: Mapping[str, Any]) -> list[tuple[str, Node]]:
    """Python's keywords as settings. `__` is a dot, and any other key is an option of the task."""
    tasks = load(source).value.get("task") if options else None
    settings = []
    for word, value in options.items():
        key = word.replace("__", ".")
        if key.partition(".")[0] not in KEYS and tasks and tasks.value:
            key = f"task.{next(iter(tasks.value))}.{key}"
        settings.append((key, from_python(value, word)))
    return settings


def parse_assignment(text: str) -> tuple[str, Node]:
    """Split the command line's KEY=VALUE; the value is YAML."""
    key, equals, value = text.partition("=")
    if not equals:
        raise SegpipeError(f"--set {text}: write KEY=VALUE, as in regularizers.potts.weight=4")
    if value.startswith("{stem}"):  # YAML would take it for a mapping.
        value = json.dumps(value)
    return key.strip(), from_yaml(value, f"--set {key}", Path.cwd())


def _extended(node: Node, chain: tuple[Path, ...]) -> Node:
    entries, base = node.mapping("a config"), node.holding({})
    if parent := entries.pop("extends", None):
        try:
            path = locate(parent.text or str(parent.plain()), parent.folder)
        except SegpipeError as error:
            raise parent.error(error) from error
        if path.resolve() in chain:
            raise parent.error(f"`extends` goes round in a loop through {path.name}; break it")
        base = _extended(from_file(path), (*chain, path.resolve()))
    return overlay(base, node.holding(entries))


def _check_key(key: str, node: Node) -> None:
    if key not in KEYS:
        raise node.error(f"unknown key '{key}'; {suggest(key, KEYS)}")


def _by_name(node: Node, key: str) -> Node:
    """Plugins, however written, as a mapping from name to options. A repeat is `name/2`."""
    named: dict[str, Node] = {}
    repeats: Counter[str] = Counter()
    for item in node.each():
        entries = {item.value: item.holding({})} if isinstance(item.value, str) else None
        for name, options in (entries or item.mapping(f"an entry of `{key}`")).items():
            repeats[name] += 1
            options = _by_name(options, name) if name == "one_of" else options
            named[name if repeats[name] == 1 else f"{name}/{repeats[name]}"] = options
    return node.holding(named)


def _merged(base: Node, top: Node) -> Node:
    if not (isinstance(base.value, dict) and isinstance(top.value, dict)):
        return top
    below = top.value | base.value
    changed = {key: _merged(below[key], node) for key, node in top.value.items()}
    return top.holding(base.value | changed)
