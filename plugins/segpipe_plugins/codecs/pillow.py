"""The usual codecs, through Pillow, to compare with. Each is set for its best PSNR."""

import io
from abc import abstractmethod
from typing import Annotated, Any, ClassVar

from PIL import Image
from pydantic import Field

from segpipe import Codec, Encoded, Pipeline, SegpipeError
from segpipe.coding.container import storable_pixels
from segpipe.files.images import Picture, decode_image

Qualities = Annotated[tuple[Annotated[int, Field(ge=0, le=100)], ...], Field(min_length=1)]


class PillowCodec(Codec):
    setting = "quality"
    holds_alpha: ClassVar[bool] = True

    qualities: Qualities = (5, 15, 30, 50, 70, 85, 95)
    """The points of its curve, from 0 to 100."""

    @abstractmethod
    def save_options(self, grey: bool) -> dict[str, Any]: ...

    def settings(self) -> list[float]:
        return list(self.qualities)

    def encode(self, picture: Picture, setting: float | None, pipeline: Pipeline) -> Encoded:
        pixels, file = storable_pixels(picture), io.BytesIO()
        channels = pixels.shape[2]
        if setting is None:
            raise SegpipeError(f"{self.name} needs a quality")
        if pixels.itemsize > 1:
            raise SegpipeError(f"{self.name} cannot hold 16 bits")
        if channels % 2 == 0 and not self.holds_alpha:
            raise SegpipeError(f"{self.name} cannot hold alpha")
        image = Image.fromarray(pixels[..., 0] if channels == 1 else pixels)
        options = self.save_options(channels == 1) | {"icc_profile": picture.profile or b""}
        try:
            image.save(file, self.name, quality=int(setting), **options)
        except (OSError, ValueError, RuntimeError, KeyError) as error:
            raise SegpipeError(f"{self.name} cannot hold this image: {error}") from error
        return Encoded(file.getvalue())

    def decode(self, data: bytes) -> Picture:
        return decode_image(data)


class Jpeg(PillowCodec):
    """Baseline JPEG with optimised Huffman tables, and chroma at half resolution (4:2:0)."""

    name = "jpeg"
    suffix = ".jpg"
    holds_alpha = False

    def save_options(self, grey: bool) -> dict[str, Any]:
        return {"optimize": True}


class Webp(PillowCodec):
    """Lossy WebP, at method 5."""

    name = "webp"
    suffix = ".webp"

    def save_options(self, grey: bool) -> dict[str, Any]:
        return {"method": 5, "exact": True}


class Avif(PillowCodec):
    """AVIF with full chroma (4:4:4), tuned for PSNR, on one thread."""

    name = "avif"
    suffix = ".avif"

    qualities: Qualities = (10, 25, 45, 65, 82)
    """The points of its curve, from 0 to 100."""

    def save_options(self, grey: bool) -> dict[str, Any]:
        subsampling = "4:0:0" if grey else "4:4:4"
        return {"subsampling": subsampling, "advanced": {"tune": "psnr"}, "max_threads": 1}
