"""Image files as a viewer shows them: upright, with their depth, alpha and colour profile."""

import io
import math
import struct
import warnings
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import imagecodecs
import numpy as np
import tifffile
from PIL import ExifTags, Image, UnidentifiedImageError

from segpipe.arrays import Array, Bools
from segpipe.errors import SegpipeError
from segpipe.files import disk

SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp", ".avif", ".bmp", ".gif", ".jp2"}
    | {".jfif", ".pbm", ".pgm", ".ppm", ".npy"}
)
MOST_PIXELS = 1 << 28

# Pillow refuses twice this, which by default is less than some phones' photographs.
if Image.MAX_IMAGE_PIXELS:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MOST_PIXELS // 2)

# Among Pillow's others is EPS, for which it would run a program.
_FORMATS = "PNG", "JPEG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF", "JPEG2000"
_PNG_HEADER_END = 33  # The signature and the IHDR chunk.
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PLAIN_MODES = ("L", "LA", "RGB", "RGBA", "I;16", "I;16B", "F")
# For each EXIF orientation: whether to transpose, then the steps along rows and columns.
_UPRIGHT = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


@dataclass(frozen=True)
class Picture:
    pixels: Array  # Channels come last, and grey has no axis for them.
    profile: bytes | None = None  # ICC
    volume: bool = False  # The file says that its first three axes are all spatial.
    bands: bool = False  # The file says that its last axis is channels, and that none is alpha.
    more: bool = False  # The file has further frames or pages, which are not here.
    missing: Bools | None = None  # The values that only stand for "no data", if there are any.


def as_picture(image: Any) -> Picture:
    """Take a path, a Pillow image, or anything that numpy reads as an array of numbers."""
    if isinstance(image, Picture):
        return image
    if isinstance(image, str | Path):
        return read_image(Path(image))
    if isinstance(image, Image.Image):
        return _from_pillow(image, None)
    try:
        pixels = np.asarray(image)
    except ValueError as error:
        raise SegpipeError(f"the image is not a rectangular array: {error}") from error
    if pixels.dtype.kind not in "biuf" or pixels.ndim < 2 or not pixels.size:
        raise SegpipeError(
            "an image is an array of real numbers with two or more axes, none empty; "
            f"this has shape {pixels.shape} and type {pixels.dtype}"
        )
    missing = np.ma.getmaskarray(image) if np.ma.is_masked(image) else None
    return Picture(pixels.astype(pixels.dtype.newbyteorder("="), copy=False), missing=missing)


def read_image(path: Path) -> Picture:
    data = disk.read(path)
    try:
        return decode_image(data)
    except UnidentifiedImageError as error:
        raise SegpipeError(f"{path} is not an image; use PNG, JPEG, TIFF, WebP or NPY") from error
    except Exception as error:  # Each decoder has its own ways of meeting a damaged file.
        raise SegpipeError(f"cannot read the image {path}: {error}") from error


def decode_image(data: bytes) -> Picture:
    if data.startswith(b"\x93NUMPY"):
        return as_picture(disk.as_array(data))
    if data.startswith(_TIFF_STARTS) and (picture := _from_tiff(data)):
        return picture
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
    if image.width * image.height > MOST_PIXELS:
        raise SegpipeError(f"it is over the limit of {MOST_PIXELS:,} pixels")
    image.load()
    return _from_pillow(image, _deep_pixels(image, data))


def _deep_pixels(image: Image.Image, data: bytes) -> Array | None:
    """Pillow cuts deep colour to 8 bits, and these decoders do not."""
    if image.format == "PNG" and data[24] == 16:
        pixels = imagecodecs.png_decode(data)
    elif image.format == "PPM" and image.mode == "RGB":
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)[..., ::-1]  # type: ignore[index]
    elif image.format == "JPEG2000":
        pixels = imagecodecs.jpeg2k_decode(data)
    elif image.format == "AVIF" and (flags := data[data.find(b"av1C") + 6]) & 0x40:
        top = 4095 if flags & 0x20 else 1023  # AV1's high_bitdepth and twelve_bit.
        pixels = np.rint(imagecodecs.avif_decode(data, index=0) * (65535 / top)).astype(np.uint16)
    else:
        return None
    return np.asarray(pixels) if pixels.dtype == np.uint16 else None


def encode_image(picture: Picture, suffix: str = ".png") -> bytes:
    """A file that keeps every value, or a refusal."""
    pixels = in_c_order(picture.pixels)
    file = io.BytesIO()
    if suffix.lower() == ".png":
        # Three times as quick as zlib's usual search, and no larger on photographs or label maps.
        paeth, runs = imagecodecs.PNG.FILTER.PAETH, imagecodecs.PNG.STRATEGY.RLE
        data = bytes(imagecodecs.png_encode(pixels, level=1, filter=paeth, strategy=runs))
        if not picture.profile:
            return data
        chunk = b"iCCP" + b"profile\0\0" + zlib.compress(picture.profile)
        framed = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        return data[:_PNG_HEADER_END] + framed + data[_PNG_HEADER_END:]
    if suffix.lower() in (".tif", ".tiff"):
        channels = 1 if picture.volume or pixels.ndim == 2 else pixels.shape[-1]
        tifffile.imwrite(
            file,
            pixels,
            photometric="rgb" if channels > 2 else "minisblack",
            planarconfig="contig" if channels > 1 else None,
            extrasamples=["unassalpha"] if channels in (2, 4) else None,
            iccprofile=picture.profile,
            compression="zlib",
            metadata={"axes": "ZYX"} if picture.volume else {},
        )
    elif suffix.lower() == ".npy":
        np.save(file, pixels)
    else:
        raise SegpipeError(f"a '{suffix}' file might not keep every value; use .png, .tif or .npy")
    return file.getvalue()


def in_c_order(pixels: Array) -> Array:
    """imagecodecs minds the stride of an axis of length 1 too, which ascontiguousarray leaves."""
    return pixels.ravel().reshape(pixels.shape)


def encode_pfm(values: Array) -> bytes:
    """One channel of little-endian floats, from the bottom row up."""
    return b"Pf\n%d %d\n-1.0\n" % values.shape[::-1] + values[::-1].astype("<f4").tobytes()


def _from_pillow(image: Image.Image, pixels: Array | None) -> Picture:
    profile = None if image.mode == "CMYK" else image.info.get("icc_profile")
    # The second picture of a camera's JPEG is only a preview, or a map of depth or gain.
    more = getattr(image, "is_animated", False) and image.format != "MPO"
    orientation = image.getexif().get(ExifTags.Base.Orientation)
    if pixels is None and image.mode.startswith("I"):
        pixels = np.asarray(image)
        pixels = pixels.astype(np.uint16) if 0 <= pixels.min() <= pixels.max() < 65536 else pixels
    if pixels is None:
        if image.mode not in _PLAIN_MODES or "transparency" in image.info:
            colours = "L" if image.mode in ("1", "L") else "RGB"
            image = image.convert(colours + "A" * image.has_transparency_data)
        pixels = np.asarray(image)
    return Picture(_upright(pixels, orientation), profile or None, more=more)


def _from_tiff(data: bytes) -> Picture | None:
    """Pillow misreads planar and deep TIFFs. It gets those whose colours need converting."""
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        series, page = file.series[0], file.pages.first
        file.filehandle.seek(file.pages.next_page_offset or 0)
        if any(file.filehandle.read(file.tiff.offsetsize)):
            raise SegpipeError("it is cut short: its last page points to one more")
        if page.photometric not in (tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.RGB):
            return None
        if math.prod(series.shape) > 4 * MOST_PIXELS:
            raise SegpipeError(f"its shape {series.shape} is over the limit of 2^30 values")
        pixels = series.asarray()
        pixels = pixels * np.uint8(255) if pixels.dtype == bool else pixels
        if tifffile.EXTRASAMPLE.ASSOCALPHA in page.extrasamples and series.axes.endswith("S"):
            pixels = _unmultiplied(pixels)
        channel_axes = [series.axes.index(axis) for axis in "CS" if axis in series.axes]
        if channel_axes:
            pixels = np.moveaxis(pixels, channel_axes, range(-len(channel_axes), 0))
            pixels = pixels.reshape(*pixels.shape[: -len(channel_axes)], -1)
        volume = bool(set(series.axes) & set("ZIT"))
        bands = bool(channel_axes) and not any(page.extrasamples)
        if series.ndim - len(channel_axes) == 2:
            pixels = _upright(pixels, page.tags.valueof("Orientation"))
        pixels = as_picture(pixels).pixels
        missing = None
        if (text := page.tags.valueof("GDAL_NODATA")) is not None:
            colours = pixels.shape[-1] - (not bands) if channel_axes else 0
            missing = _no_data(pixels, float(text.replace(",", ".")), colours)
        return Picture(pixels, page.iccprofile, volume, bands, len(file.series) > 1, missing)


def _no_data(pixels: Array, value: float, colours: int) -> Bools:
    """A whole number may be a true value in one of the `colours`, as 0 is in pure red."""
    missing = pixels == value
    if colours and pixels.dtype.kind != "f":
        missing &= missing[..., :colours].all(axis=-1, keepdims=True)
    return np.asarray(missing)


def _unmultiplied(pixels: Array) -> Array:
    """From colours that were multiplied by their alpha."""
    top = 1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max
    colours = pixels[..., :-1] / np.maximum(pixels[..., -1:] / top, 1e-12)
    pixels[..., :-1] = colours if top == 1 else np.rint(colours).clip(0, top)
    return pixels


def _upright(pixels: Array, orientation: Any) -> Array:
    transposed, rows, columns = _UPRIGHT.get(orientation, (False, 1, 1))
    return (pixels.swapaxes(0, 1) if transposed else pixels)[::rows, ::columns]
