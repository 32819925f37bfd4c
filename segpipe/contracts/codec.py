"""Codecs: an image to bytes and back."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

from segpipe.arrays import Ints
from segpipe.contracts.plugin import Plugin
from segpipe.files.images import Picture

if TYPE_CHECKING:
    from segpipe.pipeline import Pipeline


@dataclass(frozen=True)
class Encoded:
    data: bytes  # The whole file.
    labels: Ints | None = None  # The label of each pixel, if the codec has labels.
    bits: dict[str, float] = field(default_factory=dict)  # Where the file's bits went, by part.
    description_length: float | None = None  # The bits that the config's energy counts.


class Codec(Plugin):
    """Write `settings`, `encode` and `decode`.

    A codec whose suffix is `.sgp` wraps its bytes with `segpipe.coding.container`, which records
    its name; `segpipe decode` then finds it. Its `decode` may not depend on its options.
    """

    kind: ClassVar[str] = "codec"

    suffix: ClassVar[str] = ".sgp"
    setting: ClassVar[str] = "lambda"
    """What the number that trades size against quality is called."""
    uses_energy: ClassVar[bool] = False
    """Whether it minimises the config's energy, and so needs a data term and a solver."""

    @abstractmethod
    def settings(self) -> list[float]:
        """The points of its rate-distortion curve."""

    @abstractmethod
    def encode(self, picture: Picture, setting: float | None, pipeline: "Pipeline") -> Encoded:
        """Compress an 8-bit or 16-bit picture. A setting of None asks for no loss."""

    @abstractmethod
    def decode(self, data: bytes) -> Picture: ...
