"""OME-Zarr images and plain Zarr arrays, which are read a part at a time."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from segpipe.errors import SegpipeError
from segpipe.files import units
from segpipe.files.picture import MOST_PIXELS, Header, Picture, Spans, axes_of, check_size

SUFFIX = ".zarr"
_MARKERS = "zarr.json", ".zarray", ".zgroup"
_TYPES = {"space": "S", "time": "T", "channel": "C"}
_NAMES = {"x": "S", "y": "S", "z": "S", "t": "T", "c": "C", "band": "C", "channel": "C"}


class Layout(NamedTuple):
    """What the labels of an image take from it."""

    zarr_format: int
    # OME's description of the spatial axes alone, or None for a plain array.
    multiscale: dict[str, Any] | None = None
    is_lone_slice: bool = False  # Whether the file has a third spatial axis, of length 1.


@dataclass(frozen=True)
class ZarrImage:
    """The finest level of an image, at its first time point. Only `crop` reads pixels."""

    path: Path
    array: Any
    roles: str  # For each of the array's axes: S for space, C for channels, or T to take index 0.
    blank: Picture  # All that is known beside the pixels.

    @property
    def shape(self) -> tuple[int, ...]:
        """Without the channels."""
        return self._spatial(self.array.shape)

    @property
    def axes(self) -> str:
        return self.blank.axes

    @property
    def chunks(self) -> tuple[int, ...]:
        return self._spatial(self.array.chunks)

    @property
    def channels(self) -> int:
        return int(self.array.shape[self.roles.index("C")]) if "C" in self.roles else 1

    def crop(self, spans: Spans) -> Picture:
        """A slice for each spatial axis. With steps, they make a reduction of a larger image."""
        sides = [len(range(side)[span]) for side, span in zip(self.shape, spans, strict=True)]
        rest = iter(spans)
        index = [next(rest) if r == "S" else slice(None) if r == "C" else 0 for r in self.roles]
        with _reading(self.path):
            check_size((*sides, self.channels))
            pixels = self.array[tuple(index)]
        if "C" in self.roles:
            pixels = np.moveaxis(pixels, self.roles.replace("T", "").index("C"), -1)
        pixels = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("="))
        return self.blank.with_crop(pixels, spans)

    def read(self) -> Picture:
        self.check_fits()
        return replace(self.blank, pixels=self.crop((slice(None),) * len(self.shape)).pixels)

    def check_fits(self) -> None:
        """Refuse an image that is too large to be read whole."""
        if math.prod(self.shape) > MOST_PIXELS:
            raise SegpipeError(
                f"{self.path} is over the limit of {MOST_PIXELS:,} pixels; only a run that works "
                "block by block, as `classes` does, takes a larger Zarr image"
            )

    def _spatial(self, sides: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(side for side, role in zip(sides, self.roles, strict=True) if role == "S")


def is_zarr(path: Path) -> bool:
    named = path.suffix.lower() == SUFFIX
    return path.is_dir() and (named or any((path / name).is_file() for name in _MARKERS))


def open_zarr(path: Path, channel_axis: int | str | None = "auto") -> ZarrImage:
    """`channel_axis` is for a plain array that does not name its axes."""
    with _reading(path):
        array, multiscale, more = _finest_level(path)
        _check(array)
        roles = _named_roles(array, multiscale)
        is_clear = roles is not None or channel_axis != "auto" or _is_clear(array.shape)
        named = roles or _judged_roles(array.shape, channel_axis)
        spatial = [n for n, role in enumerate(named) if role == "S"]
        if is_clear and (len(spatial) not in (2, 3) or named.count("C") > 1):
            raise SegpipeError(f"an image has 2 or 3 axes beside its channels, not {array.shape}")
        is_lone_slice = bool(roles) and len(spatial) == 3 and array.shape[spatial[0]] == 1
        kept = spatial[is_lone_slice:]
        roles = "".join(
            role if n in kept or (role == "C" and array.shape[n] > 1) else "T"
            for n, role in enumerate(named)
        )
        spacing, unit = _spacing(multiscale, kept) if multiscale else (None, None)
        for_labels = multiscale and _only_axes(multiscale, spatial)
    blank = Picture(
        np.empty(0, array.dtype),
        axes="ZYX"[-len(kept) :] + "C" * ("C" in roles) if is_clear else "",
        last_channel="band",
        spacing=spacing,
        unit=unit,
        more=more or any(role == "T" and n > 1 for role, n in zip(roles, array.shape, strict=True)),
        header=Header(SUFFIX, Layout(array.metadata.zarr_format, for_labels, is_lone_slice)),
    )
    return ZarrImage(path, array, roles, blank)


def _finest_level(path: Path) -> tuple[Any, Any, bool]:
    """Its array, OME's description if there is one, and whether the folder has further images."""
    zarr, more = import_zarr(), False
    if not any((path / name).is_file() for name in _MARKERS):
        raise SegpipeError(f"it is no Zarr folder, since it has none of {', '.join(_MARKERS)}")
    node = zarr.open(path, mode="r")
    if isinstance(node, zarr.Array):
        return node, None, more
    if "bioformats2raw.layout" in node.attrs.get("ome", node.attrs):
        node, more = node["0"], "1" in node
    if not (multiscales := node.attrs.get("ome", node.attrs).get("multiscales")):
        raise SegpipeError("it is a group with no image of its own; name a folder inside it")
    multiscale = multiscales[0]
    # Versions before 0.4 give the axes by name alone, or have all five.
    axes = [a if isinstance(a, dict) else {"name": a} for a in multiscale.get("axes", "tczyx")]
    return node[multiscale["datasets"][0]["path"]], multiscale | {"axes": axes}, more


def _check(array: Any) -> None:
    if array.dtype.kind not in "biuf" or array.ndim < 2 or not all(array.shape):
        raise SegpipeError(f"it has shape {array.shape} and type {array.dtype}, as no image does")
    check_size(array.chunks)


def _named_roles(array: Any, multiscale: Any) -> str | None:
    if multiscale:
        axes = multiscale["axes"]
        if len(axes) != array.ndim:
            raise SegpipeError(f"it names {len(axes)} axes, and has the shape {array.shape}")
        return "".join(_TYPES.get(a.get("type")) or _NAMES.get(a["name"], "C") for a in axes)
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")
    roles = "".join(_NAMES.get(str(name).lower(), "") for name in names or ())
    return roles if len(roles) == array.ndim else None


def _is_clear(shape: tuple[int, ...]) -> bool:
    """As for a TIFF's pages, square planes are taken for a volume's."""
    return bool(axes_of(shape)) or (len(shape) == 3 and shape[1] == shape[2])


def _judged_roles(shape: tuple[int, ...], channel_axis: int | str | None) -> str:
    if isinstance(channel_axis, str):
        channel_axis = -1 if "C" in axes_of(shape) else None
    roles = ["S"] * len(shape)
    if channel_axis is not None:
        if not -len(shape) <= channel_axis < len(shape):
            raise SegpipeError(f"channel_axis is {channel_axis}, but it has shape {shape}")
        roles[channel_axis] = "C"
    return "".join(roles)


def _spacing(multiscale: Any, axes: list[int]) -> tuple[tuple[float, ...] | None, str | None]:
    """The scale of the finest level, times any that all levels share."""
    parts = multiscale["datasets"][0], multiscale
    steps = [step for part in parts for step in part.get("coordinateTransformations", ())]
    sizes = [math.prod(step["scale"][n] for step in steps if "scale" in step) for n in axes]
    spacing, unit = units.in_one_unit(sizes, [multiscale["axes"][n].get("unit") for n in axes])
    # The format demands a scale, so ones with no unit are what an uncalibrated image has.
    is_known = (unit or set(spacing) != {1}) and all(0 < size < math.inf for size in spacing)
    return (spacing, unit) if is_known else (None, None)


def _only_axes(multiscale: Any, axes: list[int]) -> dict[str, Any]:
    """The description of one level that has only these axes."""
    key = "coordinateTransformations"

    def steps(part: Any) -> list[dict[str, Any]]:
        typed = ((step["type"], step) for step in part.get(key, ()) if step["type"] in step)
        return [{"type": kind, kind: [step[kind][n] for n in axes]} for kind, step in typed]

    own = steps(multiscale["datasets"][0]) or [{"type": "scale", "scale": [1.0] * len(axes)}]
    return {
        "name": "labels",
        "axes": [multiscale["axes"][n] | {"type": "space"} for n in axes],
        "datasets": [{"path": "0", key: own}],
    } | ({key: shared} if (shared := steps(multiscale)) else {})


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each codec has its own ways of meeting a damaged chunk.
        raise SegpipeError(f"cannot read the image {path}: {error}") from error


def import_zarr() -> Any:
    try:
        import zarr
    except ImportError as error:
        raise SegpipeError("Zarr needs its package: pip install 'segpipe[zarr]'") from error
    return zarr
