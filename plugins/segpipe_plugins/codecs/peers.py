"""The usual codecs, to compare with."""

import io
from abc import abstractmethod
from typing import Annotated, Any, ClassVar

import imagecodecs
from PIL import Image
from pydantic import Field

from segpipe import Codec, Encoded, Picture, Pipeline, SegpipeError
from segpipe.arrays import Array
from segpipe.coding import storable_pixels
from segpipe.files import decode_image, in_c_order

_HELP = "The points of its curve, from 1 to 100. A higher quality gives a larger, truer file."
_OnePoint = Annotated[int, Field(ge=1, le=100)]
Qualities = Annotated[tuple[_OnePoint, ...], Field(min_length=1, description=_HELP)]


class Peer(Codec):
    setting = "quality"
    limits = (1, 100)
    holds_alpha: ClassVar[bool] = True

    qualities: Qualities = (5, 15, 30, 50, 70, 85, 95)

    @abstractmethod
    def save_options(self, quality: int, grey: bool) -> dict[str, Any]: ...

    def settings(self) -> list[float]:
        return list(self.qualities)

    def encode(self, picture: Picture, setting: float | None, pipeline: Pipeline) -> Encoded:
        if setting is None:
            raise SegpipeError(f"{self.name} needs a quality; give a psnr, bpp or lambda")
        if picture.has_extra_band:
            raise SegpipeError(f"{self.name} would take the last band for alpha")
        try:
            return Encoded(self.save(storable_pixels(picture), picture.profile, round(setting)))
        except (OSError, ValueError, RuntimeError, KeyError) as error:
            raise SegpipeError(f"{self.name} cannot hold this image: {error}") from error

    def save(self, pixels: Array, profile: bytes | None, quality: int) -> bytes:
        channels, file = pixels.shape[2], io.BytesIO()
        if pixels.itemsize > 1:
            raise SegpipeError(f"{self.name} cannot hold 16 bits")
        if channels % 2 == 0 and not self.holds_alpha:
            raise SegpipeError(f"{self.name} cannot hold alpha")
        image = Image.fromarray(pixels[..., 0] if channels == 1 else pixels)
        options = self.save_options(quality, channels == 1)
        image.save(file, self.name, icc_profile=profile or b"", **options)
        return file.getvalue()

    def decode(self, data: bytes) -> Picture:
        return decode_image(data)


class Jpeg(Peer):
    """Baseline JPEG with optimised Huffman tables, and chroma at half resolution (4:2:0)."""

    name = "jpeg"
    suffix = ".jpg"
    holds_alpha = False

    def save_options(self, quality: int, grey: bool) -> dict[str, Any]:
        return {"quality": quality, "optimize": True}


class Webp(Peer):
    """Lossy WebP, at method 5."""

    name = "webp"
    suffix = ".webp"

    def save_options(self, quality: int, grey: bool) -> dict[str, Any]:
        return {"quality": quality, "method": 5, "exact": True}


class Avif(Peer):
    """AVIF with full chroma (4:4:4), tuned for PSNR, on one thread."""

    name = "avif"
    suffix = ".avif"

    qualities: Qualities = (10, 25, 45, 65, 82)

    def save_options(self, quality: int, grey: bool) -> dict[str, Any]:
        fixed = {"advanced": {"tune": "psnr"}, "max_threads": 1}
        return {"quality": quality, "subsampling": "4:0:0" if grey else "4:4:4", **fixed}


class Jpeg2000(Peer):
    """JPEG 2000 with the 9/7 wavelet. A quality of 100 is 4 bits a pixel, and 15 less is half."""

    name = "jpeg2000"
    suffix = ".jp2"

    qualities: Qualities = (25, 40, 55, 70, 85)

    def save_options(self, quality: int, grey: bool) -> dict[str, Any]:
        ratio = (8 if grey else 24) / (4 * 2 ** ((quality - 100) / 15))
        return {"irreversible": True, "mct": int(not grey), "quality_layers": [ratio]}


class JpegXl(Peer):
    """JPEG XL at effort 7, on one thread. It aims at how an image looks, and not at PSNR."""

    name = "jpegxl"
    suffix = ".jxl"

    qualities: Qualities = (15, 40, 65, 80, 90, 95)

    def save_options(self, quality: int, grey: bool) -> dict[str, Any]:
        return {"level": quality, "effort": 7, "numthreads": 1}

    def save(self, pixels: Array, profile: bytes | None, quality: int) -> bytes:
        options = self.save_options(quality, pixels.shape[2] == 1)
        return bytes(imagecodecs.jpegxl_encode(in_c_order(pixels), **options))

    def decode(self, data: bytes) -> Picture:
        return Picture(imagecodecs.jpegxl_decode(data))
