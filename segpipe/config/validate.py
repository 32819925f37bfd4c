"""From a layered config to plugin objects, with each mistake traced to its line."""

import reprlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from segpipe.config.nodes import Node
from segpipe.contracts.codec import Codec
from segpipe.contracts.data_term import DataTerm
from segpipe.contracts.feature import Feature
from segpipe.contracts.plugin import Plugin
from segpipe.contracts.regularizer import Regularizer
from segpipe.contracts.solver import Solver
from segpipe.contracts.task import Task
from segpipe.errors import SegpipeError, suggest
from segpipe.pipeline import Pipeline
from segpipe.registry import Registry
from segpipe.terms.competing import OneOf

Used = dict[str, bool]  # For each feature and layer, whether an option names it.

SECTIONS: dict[str, type[Plugin]] = {
    "task": Task,
    "features": Feature,
    "data_term": DataTerm,
    "regularizers": Regularizer,
    "solver": Solver,
    "codecs": Codec,
}


def build(config: Node, registry: Registry) -> Pipeline:
    features = {feature.name: feature for feature in registry.of_kind(Feature)}
    used = dict.fromkeys(features, False)  # Validating an option that names one marks it.
    built = {}
    for key in SECTIONS:
        built[key] = _section(config.value.get(key, config.holding({})), key, registry, used)
        for layer in built[key][0].layer_names() if key == "task" and built[key] else ():
            if layer in (*used, "image"):
                raise config.value[key].error(f"'{layer}' names a feature or a layer already")
            used[layer] = False
    configured = [feature.name for feature in built["features"]]
    for name, feature in features.items():
        # A plugin of the same file may read a feature that no option names.
        local = registry.offers[feature].endswith(".py") and not required_options(feature)
        if name not in configured and (used[name] or local):
            built["features"] += (_instance(feature, config.holding({}), used),)
    for key in ("task", "solver"):
        if len(built[key]) > 1:
            names = " and ".join(plugin.name for plugin in built[key])
            raise config.value[key].error(
                f"name one {key}, not {names}; options go indented under its name"
            )
    needed = ["task", *(key for task in built["task"] for key in task.needs)]
    if "codecs" in needed and any(codec.uses_energy for codec in built["codecs"]):
        needed += ["data_term", "solver"]
    for key in needed:
        if not built[key]:
            names = ", ".join(sorted(plugin.name for plugin in registry.of_kind(SECTIONS[key])))
            raise config.error(f"the config needs `{key}:` ({names}), or a preset under `extends:`")
    pipeline = Pipeline(
        built["task"][0],
        built["data_term"],
        built["regularizers"],
        next(iter(built["solver"]), None),
        built["codecs"],
        _seed(config),
        built["features"],
    )
    _check_solver(pipeline, config, registry)
    return pipeline


def dump(pipeline: Pipeline) -> dict[str, Any]:
    """A config that builds this pipeline again, with every option spelled out."""
    sections: dict[str, Sequence[Plugin]] = {
        "task": [pipeline.task],
        "features": [each for each in pipeline.features if type(each).model_fields],
        "data_term": pipeline.data_terms,
        "regularizers": pipeline.regularizers,
        "solver": [pipeline.solver] if pipeline.solver else [],
        "codecs": pipeline.codecs,
    }
    config: dict[str, Any] = {}
    for key, plugins in sections.items():
        entries = list(map(_entry, plugins))
        if entries:
            config[key] = entries if len(entries) > 1 else entries[0]
    return config | {"seed": pipeline.seed}


def required_options(plugin: type[Plugin]) -> list[str]:
    return [field.alias or key for key, field in plugin.model_fields.items() if field.is_required()]


def _entry(plugin: Plugin) -> dict[str, Any]:
    if isinstance(plugin, OneOf):
        return {plugin.name: list(map(_entry, plugin.terms))}
    return {plugin.name: plugin.model_dump(mode="json", by_alias=True)}


def _section(section: Node, key: str, registry: Registry, used: Used) -> tuple[Any, ...]:
    plugins: list[Plugin] = []
    for name, options in section.value.items():
        competing = (key, name) == ("data_term", "one_of")
        kinds = _section(options, key, registry, used) if competing else None
        try:
            if kinds is not None:
                plugins.append(OneOf.among(kinds))
                continue
            plugin = registry.find(SECTIONS[key], name.partition("/")[0])
        except SegpipeError as error:
            raise options.error(error) from error
        if options.value is not None:
            plugins.append(_instance(plugin, options, used))
    return tuple(plugins)


def _instance[P: Plugin](plugin: type[P], options: Node, used: Used) -> P:
    given = options.mapping(f"the options of '{plugin.name}'")
    try:
        instance = _validated(plugin, options, used)
    except ValidationError as error:
        raise _traced(error, plugin, options) from error
    written: dict[str, Any] = {}
    for key, value in instance:
        if key in given and isinstance(value, Path):
            written[key] = given[key].path()
        elif key in given and isinstance(value, tuple) and any(isinstance(v, Path) for v in value):
            written[key] = tuple(node.path() for node in given[key].each())
        elif key in given and isinstance(value, dict):
            nodes = given[key].value
            written[key] = value | {k: nodes[k].path() for k in value if isinstance(value[k], Path)}
        elif key in given and isinstance(value, str) and value == str(given[key].value):
            written[key] = given[key].text or value  # pydantic makes the text "1.5" of 1.50.
    return instance.model_copy(update=written)


def _validated[P: Plugin](plugin: type[P], options: Node, used: Used) -> P:
    """An option that takes a path gets it as written, even if it is like a number."""
    values = options.plain()
    try:
        return plugin.model_validate(values, context=used)
    except ValidationError as error:
        for problem in error.errors():
            if problem["type"] == "path_type":
                values = _as_written(values, options, problem["loc"])
        return plugin.model_validate(values, context=used)


def _as_written(value: Any, node: Node, trail: tuple[int | str, ...]) -> Any:
    """The node's plain value, with the number at the end of this trail of keys as its text."""
    if not trail:
        return node.text if node.text and type(value) in (int, float) else value
    children = dict(enumerate(node.value)) if isinstance(node.value, list) else node.value
    if isinstance(children, dict) and trail[0] in children:
        value[trail[0]] = _as_written(value[trail[0]], children[trail[0]], trail[1:])
    return value


def _traced(error: ValidationError, plugin: type[Plugin], options: Node) -> SegpipeError:
    """pydantic's first complaint, at its line. A union has one for each of its types."""
    problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    first, node, trail = problems[0], options, [plugin.name]
    for part in first["loc"]:
        children = dict(enumerate(node.value)) if isinstance(node.value, list) else node.value
        if isinstance(children, dict) and part in children:
            node = children[part]
            trail.append(str(part))
    name = str(first["loc"][-1]) if first["loc"] else ""
    if first["type"] == "extra_forbidden":
        owner = ".".join(trail[:-1])
        fields = _fields(plugin, trail[1:-1])
        return node.error(f"'{owner}' has no option '{name}'; {suggest(name, fields)}")
    if first["type"] == "missing":
        return node.error(f"'{'.'.join(trail)}' needs the option '{name}'")
    related = [problem for problem in problems if problem["loc"][:1] == first["loc"][:1]]
    wanted = " or ".join(dict.fromkeys(_wish(problem["msg"]) for problem in related))
    if not first["loc"]:
        return node.error(f"{plugin.name}: {wanted}")
    choices = [
        choice
        for problem in related
        for choice in str(problem.get("ctx", {}).get("expected", "")).split("'")[1::2]
    ]
    cure = suggest(str(node.plain()), choices)
    cure = f"; {cure}" if cure.endswith("?") else ""
    should = "should be " if first["msg"].startswith("Input should be ") else ""
    return node.error(f"{'.'.join(trail)} is {reprlib.repr(node.plain())}: {should}{wanted}{cure}")


def _fields(options: Any, trail: list[str]) -> list[str]:
    """The valid keys at a place within nested options."""
    if not hasattr(options, "model_fields"):  # A list or a union of them, or no options at all.
        return [key for inner in get_args(options) for key in _fields(inner, trail)]
    fields = {field.alias or key: field.annotation for key, field in options.model_fields.items()}
    steps = [step for step in trail if step in fields]
    return _fields(fields[steps[0]], steps[1:]) if steps else list(fields)


def _wish(message: str) -> str:
    message = message.removeprefix("Input should be ").removeprefix("Value error, ")
    return message.partition(", unable to")[0]


def _seed(config: Node) -> int:
    node = config.value.get("seed", config.holding(0))
    if not str(node.value).isdecimal():
        raise node.error(f"the seed must be a whole number from 0, not {node.plain()!r}")
    return int(node.value)


def _check_solver(pipeline: Pipeline, config: Node, registry: Registry) -> None:
    if (solver := pipeline.solver) is None:
        return
    node = config.value["solver"]
    if missing := [method for method in solver.needs if not pipeline.data_term.offers(method)]:
        names = " + ".join(f"'{term.name}'" for term in pipeline.data_terms)
        raise node.error(
            f"solver '{solver.name}' needs a data term with {' and '.join(missing)}(), "
            f"which {names} lacks"
        )
    demands = set().union(*(regularizer.demands() for regularizer in pipeline.regularizers))
    for regularizer in pipeline.regularizers:
        if unmet := sorted(regularizer.demands() - solver.handles):
            able = [other.name for other in registry.of_kind(Solver) if demands <= other.handles]
            raise node.error(
                f"solver '{solver.name}' cannot handle the {' or '.join(unmet)} of "
                f"'{regularizer.name}'; remove it (`{regularizer.name}: null`)"
                + (f" or use {' or '.join(able)}" if able else "")
            )
