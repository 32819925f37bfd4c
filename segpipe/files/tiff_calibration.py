"""The size and the position of a TIFF's pixels, as GeoTIFF, OME and ImageJ state them."""

import io
import math
from dataclasses import replace
from typing import Any

import numpy as np
import tifffile

from segpipe.arrays import Array
from segpipe.files import units
from segpipe.files.picture import Georeference, Picture

# No scanner or printer claims more dots to the inch, so a finer resolution is a microscope's.
FINEST_NOMINAL_DPI = 9600

_RESOLUTION_UNITS = {tifffile.RESUNIT.INCH: "in", tifffile.RESUNIT.CENTIMETER: "cm"}
_UNNAMED = "unit"  # What ImageJ calls a unit that has no name.

# GeoTIFF's tags, keys and codes.
_SCALE, _TIEPOINTS, _MATRIX, _KEYS, _KEY_NUMBERS, _KEY_TEXTS = _GEO_TAGS = (
    33550,
    33922,
    34264,
    34735,
    34736,
    34737,
)
_MODEL_TYPE, _RASTER_TYPE, _GEOGRAPHIC_CRS, _PROJECTED_CRS = 1024, 1025, 2048, 3072
_LINEAR_UNIT = 3076
_GEOGRAPHIC = _PIXEL_IS_POINT = 2
_USER_DEFINED = 32767
_LINEAR_UNITS = {9001: "m", 9002: "ft", 9003: "us-ft", 9036: "km"}
# A file may leave the unit to its CRS. These are Web Mercator and the UTM zones of WGS 84.
_IN_METRES = {3857, *range(32601, 32661), *range(32701, 32761)}


def with_calibration(picture: Picture, file: tifffile.TiffFile, page: Any) -> Picture:
    """With what the file says of its spacing and its place on a map."""
    count = 3 if "Z" in picture.axes else 2
    georeference, map_unit = _georeference(page)
    sizes: list[Any]
    nominal = False
    if georeference and georeference.transform and count == 2:
        (a, b, _), (d, e, _) = georeference.transform
        sizes, names = [math.hypot(b, e), math.hypot(a, d)], [map_unit] * 2
    elif file.is_ome:
        images = tifffile.xml2dict(file.ome_metadata or "")["OME"].get("Image", {})
        stated = (images[0] if isinstance(images, list) else images).get("Pixels", {})
        sizes = [stated.get(f"PhysicalSize{axis}") for axis in "ZYX"]
        names = [stated.get(f"PhysicalSize{axis}Unit", "um") for axis in "ZYX"]
    else:
        imagej = file.imagej_metadata or {}
        across, down = (1 / each if each else 0 for each in page.resolution)
        unit = imagej.get("unit", _RESOLUTION_UNITS.get(page.resolutionunit))
        known = unit not in (None, "pixel", "pixels") and "XResolution" in page.tags
        sizes = [imagej.get("spacing", 1.0 if imagej else None), down, across if known else None]
        names = [imagej.get("zunit", unit), imagej.get("yunit", unit), unit]
        if known and unit and "unit" not in imagej:
            nominal = across * units.METRES[unit] * (FINEST_NOMINAL_DPI + 1) > units.METRES["in"]
    picture = replace(picture, georeference=georeference)
    if not all(
        isinstance(size, int | float) and 0 < abs(size) < math.inf for size in sizes[-count:]
    ):
        return picture
    spacing, unit = units.in_one_unit(sizes[-count:], names[-count:])
    unit = None if unit == _UNNAMED else unit
    return replace(picture, spacing=spacing, unit=unit, nominal=nominal)


def write_labels(labels: Array, like: Picture) -> bytes:
    """A GeoTIFF in the same place, or else a file with the same spacing, as ImageJ states it."""
    options: dict[str, Any] = {}
    if like.georeference:
        options["extratags"] = like.georeference.tags
    if like.spacing and like.calibrated and not (like.georeference and labels.ndim == 2):
        *depth, down, across = like.spacing
        stated: dict[str, Any] = {"spacing": depth[0]} if depth else {}
        unit = (units.symbol(like.unit) or _UNNAMED).encode("unicode_escape").decode()
        axes = "ZYX"[-labels.ndim :]
        options |= {
            # tifffile's own `imagej=True` refuses 32-bit labels, which ImageJ opens.
            "description": tifffile.imagej_description(labels.shape, axes, unit=unit, **stated),
            "resolution": (1 / across, 1 / down),
            "resolutionunit": tifffile.RESUNIT.NONE,
        }
    file = io.BytesIO()
    tifffile.imwrite(
        file, labels, photometric="minisblack", compression="zlib", metadata=None, **options
    )
    return file.getvalue()


def _georeference(page: Any) -> tuple[Georeference | None, str | None]:
    """Also gives the unit of the map's coordinates."""
    found = [page.tags[code] for code in _GEO_TAGS if code in page.tags]
    values = {tag.code: tag.value for tag in found}
    if not values.keys() & {_TIEPOINTS, _MATRIX}:
        return None, None
    # Each key is its number, the tag that holds its value or else 0, a count, and that value.
    entries = np.reshape(values.get(_KEYS, ()), (-1, 4))[1:].tolist()
    keys = {key: value for key, tag, _, value in entries if not tag}
    is_geographic = keys.get(_MODEL_TYPE) == _GEOGRAPHIC
    code = keys.get(_GEOGRAPHIC_CRS if is_geographic else _PROJECTED_CRS)
    unit = _LINEAR_UNITS.get(keys.get(_LINEAR_UNIT, 0), "m" if code in _IN_METRES else None)
    matrix = _pixel_to_map(values)
    if matrix is not None and keys.get(_RASTER_TYPE) == _PIXEL_IS_POINT:
        matrix[:, 2] -= matrix[:, :2].sum(axis=1) / 2
    georeference = Georeference(
        None if matrix is None else tuple(map(tuple, matrix.tolist())),
        code if code and code != _USER_DEFINED else None,
        tuple(_as_written(tag) for tag in found),
    )
    return georeference, "deg" if is_geographic else unit


def _pixel_to_map(values: dict[int, Any]) -> Array | None:
    """None where the file has only control points."""
    if _MATRIX in values:
        return np.array(values[_MATRIX], float).reshape(4, 4)[:2, [0, 1, 3]]
    if _SCALE not in values:
        return None
    (across, down, *_), (column, row, _, x, y, *_) = values[_SCALE], values[_TIEPOINTS]
    return np.array([[across, 0, x - column * across], [0, -down, y + row * down]], float)


def _as_written(tag: Any) -> tuple[Any, ...]:
    """In the form of tifffile's `extratags`."""
    value = tag.value.encode() if isinstance(tag.value, str) else tag.value
    return tag.code, int(tag.dtype), tag.count, value, True
