"""TIFF files: which pages are the image, and what their samples mean."""

import io
import math
from dataclasses import replace
from typing import Any

import numpy as np
import tifffile
from PIL import ExifTags, Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffPageSeries

from segpipe.arrays import Array, Bools
from segpipe.errors import SegpipeError
from segpipe.files.metadata import descriptions
from segpipe.files.picture import XMP, Picture, check_size
from segpipe.files.tiff_calibration import with_calibration

STARTS = b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"
# A smaller page is a thumbnail if it has the image's proportions, within this share, or no side
# longer than this.
SAME_PROPORTIONS, THUMBNAIL_SIDE = 0.05, 256

_Tag = ExifTags.Base
_DESCRIPTIVE_TAGS = _Tag.Make, _Tag.Model, _Tag.DateTime, _Tag.Artist, _Tag.Copyright
_YCBCR_DECODED = COMPRESSION.JPEG, COMPRESSION.OJPEG  # Their decoders give RGB.


def read_tiff(data: bytes) -> Picture:
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        file.filehandle.seek(file.pages.next_page_offset or 0)
        if any(file.filehandle.read(file.tiff.offsetsize)):
            raise SegpipeError("it is cut short: its last page points to one more")
        parts, more = _image_series(file)
        page = parts[0].keyframe
        check_size((len(parts), *parts[0].shape) if parts[1:] else parts[0].shape)
        converted = _needs_converting(page)
        pixels, axes = _channels_last(
            *(_as_rgb(data, parts) if converted else _stored(parts)), page
        )
        picture = Picture(pixels, None, axes, "band" if axes else None, more=more)
        if not converted:
            picture = _interpreted(picture, page, _mask(file, page, pixels.shape, axes), file)
        metadata = descriptions(_exif(data, page), page.tags.valueof("XMP"))
        picture = with_calibration(replace(picture, metadata=metadata), file, page)
        if converted or picture.georeference:  # A map's transform is of the pixels as stored.
            return picture
        return picture.upright(page.tags.valueof("Orientation"))


def write_tiff(picture: Picture) -> bytes:
    channels = picture.pixels.shape[-1] if "C" in picture.axes else 1
    colours = 3 if channels - picture.has_alpha > 2 else 1
    extra = ["unspecified"] * (channels - colours - picture.has_alpha)
    xmp = picture.metadata.get(XMP)
    tifffile.imwrite(
        file := io.BytesIO(),
        picture.pixels,
        photometric="rgb" if colours == 3 else "minisblack",
        planarconfig="contig" if channels > 1 else None,
        extrasamples=extra + ["unassalpha"] * picture.has_alpha,
        iccprofile=picture.profile,
        compression="zlib",
        metadata={"axes": picture.axes.replace("C", "S")} if "Z" in picture.axes else {},
        extratags=[(_Tag.XMLPacket, "B", len(xmp), xmp, True)] if xmp else None,
    )
    return file.getvalue()


def _image_series(file: tifffile.TiffFile) -> tuple[list[TiffPageSeries], bool]:
    """The image's series, or its slices' if each has its own; and whether others are left out."""
    every = [series for series in file.series if not series.keyframe.is_mask] or file.series
    largest = max((series.keyframe for series in every), key=lambda p: p.imagelength * p.imagewidth)
    images = [series for series in every if not _is_thumbnail(series.keyframe, largest)]
    first = images[0]

    def is_slice(series: TiffPageSeries) -> bool:
        kinds = ((s.shape, s.dtype, s.keyframe.photometric) for s in (series, first))
        return len(series.pages) == 1 and next(kinds) == next(kinds)

    return (images, False) if all(map(is_slice, images)) else ([first], len(images) > 1)


def _is_thumbnail(page: Any, image: Any) -> bool:
    sides, full = (np.array([each.imagelength, each.imagewidth]) for each in (page, image))
    if not (sides < full).all():
        return False
    alike = abs(math.log(sides[0] * full[1] / (sides[1] * full[0]))) < SAME_PROPORTIONS
    small = sides.max() <= min(THUMBNAIL_SIDE, full.max() / 2)
    return bool(page.is_reduced or small or (alike and sides.max() <= full.max() / 2))


def _needs_converting(page: Any) -> bool:
    if page.photometric == PHOTOMETRIC.YCBCR:
        return page.compression not in _YCBCR_DECODED
    if page.photometric in (PHOTOMETRIC.ICCLAB, PHOTOMETRIC.ITULAB, PHOTOMETRIC.CFA):
        raise SegpipeError(f"its colours are {page.photometric.name}; save it as RGB or grey")
    return bool(page.photometric == PHOTOMETRIC.CIELAB)


def _stored(parts: list[TiffPageSeries]) -> tuple[Array, str]:
    if len(parts) == 1:
        return parts[0].asarray(), parts[0].axes
    return np.stack([series.asarray() for series in parts]), "Z" + parts[0].axes


def _as_rgb(data: bytes, parts: list[TiffPageSeries]) -> tuple[Array, str]:
    """Pillow converts the colours, and turns the pages upright."""
    image, slices = Image.open(io.BytesIO(data), formats=["TIFF"]), []
    for page in (page for series in parts for page in series.pages if page):
        image.seek(page.index)
        slices.append(np.asarray(image.convert("RGB")))
    return (slices[0], "YXS") if len(slices) == 1 else (np.stack(slices), "ZYXS")


def _channels_last(pixels: Array, names: str, page: Any) -> tuple[Array, str]:
    """Also gives the axes as a `Picture` names them."""
    channel_axes = [names.index(name) for name in "CS" if name in names]
    if channel_axes:
        pixels = np.moveaxis(pixels, channel_axes, range(-len(channel_axes), 0))
        pixels = pixels.reshape(*pixels.shape[: -len(channel_axes)], -1)
    spatial = len(names) - len(channel_axes)
    # An array of (rows, columns, bands) that was saved with no names looks like a stack of rows.
    unnamed = names == "QYX" and page.photometric == PHOTOMETRIC.MINISBLACK
    if spatial > 3 or (unnamed and page.imagelength != page.imagewidth):
        return pixels, ""
    return pixels, "ZYX"[-spatial:] + "C" * bool(channel_axes)


def _mask(file: tifffile.TiffFile, image: Any, shape: tuple[int, ...], axes: str) -> Bools | None:
    """The values that a page of GDAL's kind marks as no data."""
    for series in file.series if axes else ():
        page = series.keyframe
        if page.is_mask and page.shape == (image.imagelength, image.imagewidth):
            hidden = page.asarray() == 0
            return np.broadcast_to(hidden[..., None] if "C" in axes else hidden, shape)
    return None


def _interpreted(
    picture: Picture, page: Any, missing: Bools | None, file: tifffile.TiffFile
) -> Picture:
    """Samples as they were stored become grey or RGB, then further bands, then straight alpha."""
    values = picture.pixels if "C" in picture.axes else picture.pixels[..., None]
    kinds = [EXTRASAMPLE.UNSPECIFIED] * (values.shape[-1] - len(page.extrasamples))
    kinds += page.extrasamples
    alpha = next((n for n, kind in enumerate(kinds) if kind != EXTRASAMPLE.UNSPECIFIED), None)
    opacity = values[..., :0] if alpha is None else values[..., alpha : alpha + 1]
    colours = values if alpha is None else np.delete(values, alpha, axis=-1)
    absent = None if missing is None else missing.reshape(values.shape)[..., :1]
    if (no_data := page.tags.valueof("GDAL_NODATA")) is not None:
        no_data = float(no_data.replace(",", "."))
        # A whole number may be a true value in one colour, as 0 is in pure red.
        test = np.any if colours.dtype.kind == "f" else np.all
        found = test(colours == no_data, axis=-1, keepdims=True)
        absent = found if absent is None else absent | found
    bits = int(np.max(page.bitspersample))
    top = 1 if values.dtype.kind == "f" else 2 ** (bits - (values.dtype.kind == "i")) - 1
    if alpha is not None and kinds[alpha] == EXTRASAMPLE.ASSOCALPHA:
        colours = _typed(colours / np.maximum(opacity / top, 1e-12), colours.dtype, top)
    # The colour table of ImageJ's stacks only tints their intensities.
    if page.photometric == PHOTOMETRIC.PALETTE and not (file.is_imagej and "Z" in picture.axes):
        table = page.colormap.T >> 8 * (page.colormap.max() > 255)
        colours = table.astype(np.uint8)[colours[..., 0].astype(np.intp)]
        opacity, bits = _typed(opacity * (255 / top), np.uint8, 255), 8
    else:
        colours = _as_light(colours, page.photometric, top)
    values = np.concatenate([colours, opacity], axis=-1) if opacity.size else colours
    if bits < 8:
        values = values.astype(np.uint8) * np.uint8(255 // top)
    plain = values.shape[-1] == 1
    if absent is not None:
        absent = absent[..., 0] if plain else np.broadcast_to(absent, values.shape)
    return replace(
        picture,
        pixels=values[..., 0] if plain else values,
        profile=None if page.photometric == PHOTOMETRIC.SEPARATED else page.iccprofile,
        axes=picture.axes.removesuffix("C") + "C" * (not plain),
        last_channel="alpha" if opacity.size else picture.last_channel,
        depth=bits if 8 < bits < 8 * values.itemsize else None,
        no_data=no_data,
        missing=absent,
    )


def _as_light(colours: Array, photometric: int, top: int) -> Array:
    """Values that rise with the light, from those that rise with the ink."""
    if photometric == PHOTOMETRIC.MINISWHITE:
        if colours.dtype.kind == "f":
            return np.asarray(np.nanmax(colours, initial=1) - colours)
        return np.asarray(top - colours if colours.dtype.kind == "u" else ~colours)
    if photometric != PHOTOMETRIC.SEPARATED:
        return colours
    if colours.shape[-1] != 4:
        raise SegpipeError(f"it has {colours.shape[-1]} inks, and only CMYK's 4 can be read")
    light = top - colours.astype(np.float32)
    return _typed(light[..., :3] * (light[..., 3:] / top), colours.dtype, top)


def _typed(values: Array, dtype: Any, top: int) -> Array:
    whole = np.dtype(dtype).kind != "f"
    return np.asarray(np.rint(values).clip(0, top) if whole else values, dtype)


def _exif(data: bytes, page: Any) -> bytes | None:
    """A TIFF's EXIF is among its own tags."""
    folders = ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo
    if not any(int(tag) in page.tags for tag in (*_DESCRIPTIVE_TAGS, *folders)):
        return None
    tags, kept = Image.Exif(), Image.Exif()
    tags.bigtiff, tags.endian = page.parent.is_bigtiff, page.parent.byteorder
    tags.load_from_fp(io.BytesIO(data), page.offset)
    kept.update({tag: tags[tag] for tag in _DESCRIPTIVE_TAGS if tag in tags})
    kept.update({tag: tags.get_ifd(tag) for tag in folders if tag in tags})
    return kept.tobytes()
