"""Codecs: an image to bytes and back."""

import math
import statistics
from abc import abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from segpipe.arrays import Array, Ints
from segpipe.coding.distortion import psnr
from segpipe.coding.quality import Quality
from segpipe.coding.tiles import colour_channels
from segpipe.contracts.plugin import Plugin
from segpipe.errors import SegpipeError
from segpipe.files.picture import Picture

if TYPE_CHECKING:
    from segpipe.pipeline import Pipeline


@dataclass(frozen=True)
class Encoded:
    """What a codec made of a picture."""

    data: bytes  # The whole file.
    labels: Ints | None = None  # The label of each pixel, if the codec has labels.
    bits: dict[str, float] = field(default_factory=dict)  # Where the file's bits went, by part.
    description_length: float | None = None  # The bits that the config's energy counts.
    method: str | None = None  # Which one it chose, if the codec has several.


class Codec(Plugin):
    """Write `settings`, `encode` and `decode`.

    A codec whose suffix is `.sgp` wraps its bytes with `segpipe.coding.container`, which records
    its name; `segpipe decode` then finds it. Its `decode` may not depend on its options.
    """

    kind: ClassVar[str] = "codec"

    suffix: ClassVar[str] = ".sgp"
    setting: ClassVar[str] = "lambda"
    """What the number that trades size against quality is called. Higher is better."""
    limits: ClassVar[tuple[float, float]] = (1e-6, 1e3)
    """The least and the most that it can be."""
    uses_energy: ClassVar[bool] = False
    """Whether it minimises the config's energy, and so needs a data term and a solver."""

    @abstractmethod
    def settings(self) -> list[float]:
        """The points of its rate-distortion curve."""

    @abstractmethod
    def encode(self, picture: Picture, setting: float | None, pipeline: Pipeline) -> Encoded:
        """Compress an 8-bit or 16-bit picture. A setting of None asks for no loss."""

    @abstractmethod
    def decode(self, data: bytes) -> Picture: ...

    def meet(self, picture: Picture, quality: Quality, pipeline: Pipeline) -> Encoded:
        """Encode to a PSNR floor or a rate ceiling too, by trying settings within `limits`."""
        if not (quality.psnr or quality.bpp):
            return self.encode(picture, quality.setting, pipeline)

        def margin(encoded: Encoded) -> float:
            return quality.margin(
                lambda: psnr(*self.comparable(picture, self.decode(encoded.data))),
                lambda: 8 * len(encoded.data) / math.prod(picture.pixels.shape[:2]),
            )

        guess = statistics.median(self.settings())
        found = quality.search(
            lambda each: self.encode(picture, each, pipeline), margin, guess, self.limits
        )
        # Where even the best setting leaves room under a ceiling, a lossless file may fit too.
        if quality.bpp and (found is None or margin(found[1]) > 1):
            with suppress(SegpipeError):  # Not every codec can make one.
                if margin(exact := self.encode(picture, None, pipeline)) >= 0:
                    return exact
        if found is None:
            raise quality.unmet(self.name)
        return found[1]

    def comparable(self, original: Picture, decoded: Picture) -> tuple[Array, Array]:
        """The colour channels of both. Some formats return grey as RGB, or drop an opaque alpha."""
        before, after = np.atleast_3d(original.pixels, decoded.pixels)
        if after.shape[:2] != before.shape[:2] or after.dtype != before.dtype:
            raise SegpipeError(
                f"codec '{self.name}' turned {before.dtype} {before.shape} "
                f"into {after.dtype} {after.shape}"
            )
        colours = (each[..., : colour_channels(each.shape[2])] for each in (before, after))
        before, after = np.broadcast_arrays(*colours)
        return before, after
