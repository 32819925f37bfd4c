"""What every kind of plugin shares."""

from typing import ClassVar

from pydantic import BaseModel, ConfigDict


class Options(BaseModel):
    """Fields that a config sets. The string under a field is its help text."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )


class Plugin(Options):
    """One class: `name` is how a config calls it, and its fields are its options."""

    name: ClassVar[str]
    kind: ClassVar[str]

    def offers(self, method: str) -> bool:
        """Whether this plugin has a method of its own by that name, beyond its contract's."""
        owner = next((base for base in type(self).__mro__ if method in vars(base)), None)
        return owner is not None and "kind" not in vars(owner)
