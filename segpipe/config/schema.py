"""A JSON Schema of configs, from the installed plugins, for editors to complete and check by."""

import inspect
from typing import Any

from pydantic.json_schema import models_json_schema

from segpipe.config.validate import SECTIONS
from segpipe.registry import Registry
from segpipe.shipped import presets


def config_schema() -> dict[str, Any]:
    registry = Registry()
    references, shared = models_json_schema([(plugin, "validation") for plugin in registry.offers])
    definitions = shared["$defs"]
    for definition in definitions.values():
        if features := definition.get("properties", {}).get("features"):  # One needs no list.
            features["anyOf"] = [
                features["items"],
                {"type": features.pop("type"), "items": features.pop("items")},
            ]
    for key, kind in SECTIONS.items():
        named = {
            plugin.name: _or_null(references[plugin, "validation"])
            | {"description": inspect.getdoc(plugin) or ""}
            for plugin in registry.of_kind(kind)
        }
        # Any other name may be a local plugin's.
        names = {"anyOf": [{"enum": list(named)}, {"type": "string"}]}
        named |= {"one_of": {"$ref": "#/$defs/data_term"}} if key == "data_term" else {}
        one = {"anyOf": [names, {"type": "object", "properties": named}]}
        definitions[key] = _or_null(one, {"type": "array", "items": one})
    varied: dict[str, Any] = {key: {"$ref": f"#/$defs/{key}"} for key in SECTIONS}
    varied["seed"] = {"type": "integer", "minimum": 0}
    paths = _or_null({"type": "string"}, {"type": "array", "items": {"type": "string"}})
    variant = {"type": "object", "properties": varied, "additionalProperties": False}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A segpipe config",
        "$defs": definitions,
        **variant,
        "properties": varied
        | {
            "extends": {"anyOf": [{"enum": list(presets())}, {"type": "string"}]},
            "plugins": paths,
            "inputs": paths,
            "pairs": {"type": "array", "items": paths},
            "example": variant,
            "variants": {"type": "object", "additionalProperties": variant},
            "sweep": {"type": "object", "additionalProperties": {"type": "array", "minItems": 1}},
            "versions": {"type": "object"},
        },
    }


def _or_null(*choices: dict[str, Any]) -> dict[str, Any]:
    return {"anyOf": [*choices, {"type": "null"}]}
