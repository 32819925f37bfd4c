"""Features: values for each pixel, which data terms, superpixels and boundary cues can use."""

from abc import abstractmethod
from typing import Annotated, ClassVar

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from segpipe.arrays import Array, Floats
from segpipe.contracts.plugin import Plugin
from segpipe.errors import suggest


class Feature(Plugin):
    """Write `compute`. A config then uses the feature by its name, wherever `lab` may stand."""

    kind: ClassVar[str] = "feature"

    source: ClassVar[str | None] = None
    """A layer or feature to compute it from at the working size, on the scale of `lab`. By default
    it is computed from the image at full size, and may be in any units."""
    pointwise: ClassVar[bool] = False
    """Whether a pixel's value depends on its own colour alone, as the `regions` codec needs."""

    @abstractmethod
    def compute(self, image: Floats) -> Array:
        """(..., channels) values at any resolution, from a (..., channels) image from 0 to 255."""


def _known(name: str, info: ValidationInfo) -> str:
    """A config passes the names that it may use, and learns which of them it does."""
    if info.context is not None:
        if name not in info.context:
            raise ValueError(
                f"no feature or layer is named '{name}'; {suggest(name, info.context)}"
            )
        info.context[name] = True
    return name


FeatureName = Annotated[str, AfterValidator(_known)]
"""The type of an option that names a feature or a layer."""
Features = Annotated[
    tuple[FeatureName, ...],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
    Field(min_length=1),
]
"""The type of an option that names one of them, or a list."""
