"""What every kind of plugin shares."""

import ast
import inspect
import textwrap
from functools import cache
from itertools import pairwise
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict


def meanings(options: type[BaseModel]) -> dict[str, str]:
    """Each option's help text, by its key. pydantic would read them all at every start."""
    texts = {}
    for owner in reversed(options.__mro__):
        if not issubclass(owner, Options):
            continue
        try:
            (definition,) = ast.parse(textwrap.dedent(inspect.getsource(owner))).body
        except OSError, TypeError:  # It has no file, as in a notebook.
            continue
        for pair in pairwise(getattr(definition, "body", [])):
            match pair:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    texts[name] = inspect.cleandoc(text)
    return {
        field.alias or name: field.description or texts.get(name, "")
        for name, field in options.model_fields.items()
    }


def _describe(schema: dict[str, Any], options: type[BaseModel]) -> None:
    for key, meaning in meanings(options).items():
        if meaning and key in schema["properties"]:
            schema["properties"][key]["description"] = meaning


class Options(BaseModel):
    """Fields that a config sets. The string under a field is its help text."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        json_schema_extra=_describe,
        defer_build=True,
    )


class Plugin(Options):
    """One class: `name` is how a config calls it, and its fields are its options."""

    name: ClassVar[str]
    kind: ClassVar[str]

    def offers(self, method: str) -> bool:
        """Whether this plugin has a method of its own by that name, beyond its contract's."""
        return _adds(type(self), method)


@cache
def _adds(plugin: type, method: str) -> bool:
    owner = next((base for base in plugin.__mro__ if method in vars(base)), None)
    return owner is not None and "kind" not in vars(owner)
