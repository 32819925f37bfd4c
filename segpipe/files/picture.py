"""Pixels together with what they mean. Readers fill that in, and nothing later guesses."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from segpipe.arrays import Array, Bools
from segpipe.errors import SegpipeError

MOST_PIXELS = 1 << 28
MOST_COLOUR_CHANNELS = 4

# The keys of `Picture.metadata`. The first four are PNG's chunks, and change how an image looks.
APPEARANCE = "gAMA", "cHRM", "sRGB", "cICP"
EXIF, XMP = "EXIF", "XMP"

# Of the pixels that show at all, most are opaque under alpha, and few are saturated in a band.
MOSTLY_OPAQUE, SELDOM_SATURATED = 0.5, 0.05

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

LastChannel = Literal["alpha", "band", "unclear"]
Spans = tuple[slice, ...]  # One for each axis but the channels'.


class Georeference(NamedTuple):
    """Where a GeoTIFF lies on a map."""

    # Two rows that take (column, row, 1), from the image's top left corner, to the map's x and y.
    # A file that has only control points has none.
    transform: tuple[tuple[float, ...], ...] | None
    epsg: int | None  # The code of the coordinate reference system, if it has one.
    tags: tuple[tuple[Any, ...], ...]  # The file's own, which its labels are given.


class Header(NamedTuple):
    """What a NIfTI file or a Zarr folder says of its grid, which its labels repeat."""

    suffix: str  # Of the labels.
    content: Any


@dataclass(frozen=True)
class Picture:
    """`Picture(array)` judges the axes and the last channel from the array itself."""

    pixels: Array  # Channels come last, and grey has no axis for them.
    profile: bytes | None = None  # ICC
    axes: str = ""  # YX, YXC, ZYX or ZYXC. It stays empty where the shape could mean two things.
    last_channel: LastChannel | None = None
    depth: int | None = None  # The bits in use, where the file says that they are fewer than all.
    no_data: float | None = None  # The value that the file has for it.
    missing: Bools | None = None  # For each value: whether it is no data, or masked.
    spacing: tuple[float, ...] | None = None  # Between pixels, along each axis but the channels'.
    unit: str | None = None  # Of the spacing.
    metadata: Mapping[str, bytes] = field(default_factory=dict)
    more: bool = False  # The file has further frames or pages, which are not here.
    nominal: bool = False  # The spacing is only the dots to the inch of a print or a scanner.
    georeference: Georeference | None = None
    header: Header | None = None

    def __post_init__(self) -> None:
        if not self.axes:
            object.__setattr__(self, "axes", axes_of(self.pixels.shape))
        if not self.last_channel:
            judged = _last_channel_of(self.pixels) if "C" in self.axes else "band"
            object.__setattr__(self, "last_channel", judged)

    @property
    def shape(self) -> tuple[int, ...]:
        """Without the channels."""
        return self.pixels.shape[:-1] if "C" in self.axes else self.pixels.shape

    @property
    def calibrated(self) -> bool:
        """Whether the spacing measures what is pictured."""
        return self.spacing is not None and not self.nominal

    @property
    def has_alpha(self) -> bool:
        return self.last_channel == "alpha"

    @property
    def has_extra_band(self) -> bool:
        """Whether a format that takes a second or fourth channel for alpha would misread it."""
        return "C" in self.axes and self.pixels.shape[-1] in (2, 4) and not self.has_alpha

    def with_alpha(self, alpha: bool | None) -> Picture:
        """With the user's word on whether the last channel is alpha, if there is one."""
        if alpha is None or "C" not in self.axes or self.pixels.shape[-1] == 1:
            return self
        return replace(self, last_channel="alpha" if alpha else "band")

    def with_spacing(self, spacing: tuple[float, ...] | None, unit: str | None = None) -> Picture:
        """With the user's word on the spacing, if there is one. A calibration's unit stays."""
        if spacing is None:
            return self
        unit = unit or (self.unit if self.calibrated else None)
        return replace(self, spacing=tuple(spacing), unit=unit, nominal=False)

    def crop(self, spans: Spans) -> Picture:
        """A view of a part, which is not placed as the file is. Steps widen its spacing."""
        return self.with_crop(self.pixels[spans], spans)

    def with_crop(self, pixels: Array, spans: Spans) -> Picture:
        """The same, for pixels that are read from elsewhere."""
        steps = (span.step or 1 for span in spans)
        return replace(
            self,
            pixels=pixels,
            missing=None if self.missing is None else self.missing[spans],
            spacing=self.spacing and tuple(map(math.prod, zip(self.spacing, steps, strict=True))),
            georeference=None,
            header=None,
        )

    def stripped(self) -> Picture:
        """Without EXIF and XMP, which may say where, when and by whom it was taken."""
        kept = {key: value for key, value in self.metadata.items() if key in APPEARANCE}
        return replace(self, metadata=kept)

    def upright(self, orientation: Any) -> Picture:
        """Turned as an EXIF orientation asks."""
        if orientation not in _UPRIGHT or not self.axes:
            return self
        (transposed, rows, columns), y = _UPRIGHT[orientation], self.axes.index("Y")

        def turned(values: Array) -> Array:
            values = values.swapaxes(y, y + 1) if transposed else values
            return values[*[slice(None)] * y, ::rows, ::columns]

        spacing = self.spacing
        if spacing and transposed:
            spacing = *spacing[:-2], spacing[-1], spacing[-2]
        missing = None if self.missing is None else turned(self.missing)
        return replace(self, pixels=turned(self.pixels), missing=missing, spacing=spacing)


def check_size(shape: tuple[int, ...]) -> None:
    """Refuse to allocate what a file claims."""
    if math.prod(shape) > MOST_COLOUR_CHANNELS * MOST_PIXELS:
        raise SegpipeError(f"its shape {shape} is over the limit of 2^30 values")


def axes_of(shape: tuple[int, ...]) -> str:
    if len(shape) == 2:
        return "YX"
    few = len(shape) in (3, 4) and shape[-1] <= MOST_COLOUR_CHANNELS
    return "ZYXC"[-len(shape) :] if few else ""


def _last_channel_of(pixels: Array) -> LastChannel:
    if pixels.shape[-1] not in (2, 4) or pixels.dtype not in (np.uint8, np.uint16):
        return "band"
    last = pixels[..., -1]
    showing = int(np.count_nonzero(last))
    opaque = np.count_nonzero(last == np.iinfo(last.dtype).max) / max(showing, 1)
    if opaque >= MOSTLY_OPAQUE:
        return "alpha"
    return "band" if opaque < SELDOM_SATURATED else "unclear"
