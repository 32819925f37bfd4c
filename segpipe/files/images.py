"""Image files as a viewer shows them: upright, with their depth, alpha and colour profile."""

import io
import re
import warnings
from pathlib import Path
from typing import Any

import cv2
import imagecodecs
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from segpipe.arrays import Array
from segpipe.errors import SegpipeError
from segpipe.files import disk, metadata, nifti, tiff
from segpipe.files.ome_zarr import ZarrImage, is_zarr, open_zarr
from segpipe.files.picture import APPEARANCE, EXIF, MOST_PIXELS, XMP, Picture

IMAGE_SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp", ".avif", ".bmp", ".gif", ".jp2"}
    | {".jfif", ".pbm", ".pgm", ".ppm", ".npy", ".nii", ".nii.gz", ".zarr"}
)  # The endings of the image files that segpipe reads.

# Pillow refuses twice this, which by default is less than some phones' photographs.
if Image.MAX_IMAGE_PIXELS:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MOST_PIXELS // 2)

# Among Pillow's others is EPS, for which it would run a program.
_FORMATS = "PNG", "JPEG", "BMP", "GIF", "PPM", "WEBP", "AVIF", "JPEG2000"
_PLAIN_MODES = ("L", "LA", "RGB", "RGBA", "I;16", "I;16B", "F")
# The fourth field of a PGM or PPM file's header.
_MAXVAL = re.compile(rb"P[2356](?:(?:\s|#.*)+(\d+)){3}")
# The metadata that each kind of file that segpipe writes can hold.
HELD_METADATA = {".png": {*APPEARANCE, EXIF, XMP}, ".tif": {XMP}, ".tiff": {XMP}, ".npy": set()}


def as_picture(image: Any) -> Picture:
    """Take a path, a Pillow image, or anything that numpy reads as an array of numbers."""
    if isinstance(image, Picture):
        return image
    if isinstance(image, str | Path):
        return read_image(Path(image))
    if isinstance(image, Image.Image):
        return _from_pillow(image)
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


def open_image(path: Path, channel_axis: int | str | None = "auto") -> Picture | ZarrImage:
    """Leave a Zarr image on the disk until its parts are asked for, and read any other.

    `channel_axis` is for a Zarr array that does not name its axes.
    """
    return open_zarr(path, channel_axis) if is_zarr(path) else read_image(path)


def read_image(path: Path) -> Picture:
    """The picture in an image file, or a refusal that names the file and the cause."""
    if is_zarr(path):
        return open_zarr(path).read()
    data = disk.read(path)
    try:
        return decode_image(data)
    except UnidentifiedImageError as error:
        kinds = "PNG, JPEG, TIFF, WebP, NIfTI, Zarr or NPY"
        raise SegpipeError(f"{path} is not an image; use {kinds}") from error
    except Exception as error:  # Each decoder has its own ways of meeting a damaged file.
        raise SegpipeError(f"cannot read the image {path}: {error}") from error


def decode_image(data: bytes) -> Picture:
    """The picture in an image file's bytes."""
    if data.startswith(b"\x93NUMPY"):
        return as_picture(disk.as_array(data))
    if data.startswith(tiff.STARTS):
        return tiff.read_tiff(data)
    if nifti.version(data):
        return nifti.read_nifti(data)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
    if image.width * image.height > MOST_PIXELS:
        raise SegpipeError(f"it is over the limit of {MOST_PIXELS:,} pixels")
    return _from_pillow(image, data)


def _deep_pixels(image: Image.Image, data: bytes) -> tuple[Array, int | None] | None:
    """Pixels that Pillow would cut to 8 bits, rescale or shift; and the depth that is in use."""
    if image.format == "PNG" and data[24] == 16:
        return imagecodecs.png_decode(data), None
    if (header := _MAXVAL.match(data)) and int(header[1]) > 255:
        pixels: Any = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
        return pixels[..., ::-1] if pixels.ndim == 3 else pixels, int(header[1]).bit_length()
    if image.format == "JPEG2000":
        pixels = imagecodecs.jpeg2k_decode(data)
        return None if pixels.dtype == np.uint8 else (pixels, None)
    if image.format == "AVIF" and (flags := data[data.find(b"av1C") + 6]) & 0x40:
        top = 4095 if flags & 0x20 else 1023  # AV1's high_bitdepth and twelve_bit.
        pixels = imagecodecs.avif_decode(data, index=0)
        return np.rint(pixels * (65535 / top)).astype(np.uint16), None
    return None


def encode_image(picture: Picture, suffix: str = ".png") -> bytes:
    """A file that keeps every value and its meaning, or a refusal."""
    if suffix.lower() not in HELD_METADATA:
        raise SegpipeError(f"a '{suffix}' file might not keep every value; use .png, .tif or .npy")
    if suffix.lower() == ".npy":
        np.save(file := io.BytesIO(), in_c_order(picture.pixels))
        return file.getvalue()
    if suffix.lower() != ".png":
        return tiff.write_tiff(picture)
    if picture.has_extra_band:
        raise SegpipeError("a PNG would turn the last band into transparency; use .tif or .npy")
    # Three times as quick as zlib's usual search, and no larger on photographs or label maps.
    paeth, runs = imagecodecs.PNG.FILTER.PAETH, imagecodecs.PNG.STRATEGY.RLE
    data = imagecodecs.png_encode(in_c_order(picture.pixels), level=1, filter=paeth, strategy=runs)
    return metadata.png_with(bytes(data), picture.profile, picture.metadata)


def in_c_order(pixels: Array) -> Array:
    """imagecodecs minds the stride of an axis of length 1 too, which ascontiguousarray leaves."""
    return pixels.ravel().reshape(pixels.shape)


def encode_pfm(values: Array) -> bytes:
    """One channel of little-endian floats, from the bottom row up."""
    return b"Pf\n%d %d\n-1.0\n" % values.shape[::-1] + values[::-1].astype("<f4").tobytes()


def _from_pillow(image: Image.Image, data: bytes = b"") -> Picture:
    """`data` is the file that the image was opened from, where that is known."""
    image.load()  # That turns a TIFF upright, and takes its orientation out of its EXIF.
    pixels, depth = (data and _deep_pixels(image, data)) or (_plain_pixels(image), None)
    found = metadata.descriptions(image.info.get("exif"), image.info.get("xmp"))
    if data and image.format == "PNG":
        found |= metadata.png_appearance(data)
    elif data and image.format == "AVIF":
        found |= metadata.avif_appearance(data)
    dots = image.info.get("dpi", (0, 0))
    picture = Picture(
        pixels,
        None if image.mode == "CMYK" else image.info.get("icc_profile") or None,
        last_channel="alpha" if pixels.shape[2:] in ((2,), (4,)) else "band",
        depth=depth,
        spacing=(1 / float(dots[1]), 1 / float(dots[0])) if all(dots) else None,
        unit="in" if all(dots) else None,
        nominal=all(dots),
        metadata=found,
        # The second picture of a camera's JPEG is only a preview, or a map of depth or gain.
        more=getattr(image, "is_animated", False) and image.format != "MPO",
    )
    return picture.upright(image.getexif().get(ExifTags.Base.Orientation))


def _plain_pixels(image: Image.Image) -> Array:
    if not image.mode.startswith("I"):
        if image.mode not in _PLAIN_MODES or "transparency" in image.info:
            colours = "L" if image.mode in ("1", "L") else "RGB"
            image = image.convert(colours + "A" * image.has_transparency_data)
        return np.asarray(image)
    pixels = np.asarray(image)
    if pixels.min() < 0 or pixels.max() > 65535:
        return pixels
    # Pillow inverts a TIFF in which white is zero, but only up to 8 bits.
    inverted = getattr(image, "tag_v2", {}).get(ExifTags.Base.PhotometricInterpretation) == 0
    return ~pixels.astype(np.uint16) if inverted else pixels.astype(np.uint16)
