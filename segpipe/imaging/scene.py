"""What an array of pixels means: which axis is channels, which pixels count, and their scale."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from segpipe.arrays import Array, Bools
from segpipe.errors import SegpipeError
from segpipe.files.picture import MOST_PIXELS, Picture

SAMPLE = 100_000  # How many values the range is judged on.
STRAY = 0.001  # The share of them at each end that may be hot or dead pixels.
OVERSHOOT = 0.3  # Noise may take floats this far outside their nominal range.
FAINT = 1 / 16  # Values that span less of their nominal range than this are stretched.
DEPTHS = (8, 10, 12, 14, 16)

ChannelAxis = int | Literal["auto"] | None  # The type of the option `channel_axis`.


class NoPixelsError(SegpipeError):
    """An image, or a block of one, has nothing to label."""

    def __init__(self, message: str = "every pixel is masked, transparent or NaN") -> None:
        super().__init__(message)


@dataclass(frozen=True)
class Scene:
    """An image with its channels last, on the scale that the plugins work on."""

    values: Array  # (..., channels) in the file's own units, without alpha.
    image: Array  # The same on a 0 to 255 scale: uint8 where that loses nothing, or else float32.
    mask: Bools | None  # The pixels that count, unless all do.
    range: tuple[float, float]  # The values that became 0 and 255.
    picture: Picture  # As it was given.

    @classmethod
    def of(
        cls,
        picture: Picture,
        channel_axis: ChannelAxis = "auto",
        value_range: tuple[float, float] | None = None,
        mask: Array | None = None,
    ) -> Scene:
        values, counted = _channels_last(picture, channel_axis)
        if counted.size > MOST_PIXELS:
            raise SegpipeError(f"an image has at most {MOST_PIXELS:,} pixels")
        if mask is not None:
            mask = np.asarray(mask[..., :3].any(axis=-1)) if mask.ndim > counted.ndim else mask
            if mask.shape != counted.shape:
                raise SegpipeError(
                    f"the mask has shape {mask.shape}, and the image {counted.shape}"
                )
            counted = counted & (mask != 0)
        if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
            counted = counted & finite.all(axis=-1)
        if not counted.any():
            raise NoPixelsError
        partial = None if counted.all() else counted
        sample = _sample(values, partial)
        value_range = value_range or _nominal_range(sample, values.dtype, picture.depth)
        return cls(
            values, _rescaled(values, partial, value_range, sample), partial, value_range, picture
        )

    @property
    def spacing(self) -> tuple[float, ...] | None:
        """Between pixels along each axis, if the picture is calibrated."""
        spacing = self.picture.spacing if self.picture.calibrated else None
        return spacing if spacing and len(spacing) == self.image.ndim - 1 else None


def _channels_last(picture: Picture, axis: ChannelAxis) -> tuple[Array, Bools]:
    """The values without alpha, and the pixels that are neither missing nor wholly transparent."""
    pixels, has_alpha = picture.pixels, False
    if axis == "auto":
        if not picture.axes:
            raise SegpipeError(
                f"shape {pixels.shape} could be a volume or have many channels; set the task's "
                "channel_axis to that axis (as in -1), or to null (None) for a volume"
            )
        if picture.last_channel == "unclear":
            raise SegpipeError(
                f"the last of the image's {pixels.shape[-1]} channels could be alpha or data; set "
                "the segment task's `alpha` to true or false, or save it as a PNG or TIFF"
            )
        axis, has_alpha = -1 if "C" in picture.axes else None, picture.has_alpha
    if axis is not None and not -pixels.ndim <= axis < pixels.ndim:
        raise SegpipeError(f"channel_axis is {axis}, but the image has shape {pixels.shape}")
    values = pixels[..., None] if axis is None else np.moveaxis(pixels, axis, -1)
    if values.ndim not in (3, 4):
        raise SegpipeError(f"an image has 2 or 3 axes beside its channels, not {values.shape[:-1]}")
    counted = np.ones(values.shape[:-1], bool)
    if picture.missing is not None:
        counted &= ~(picture.missing if axis is None else picture.missing.any(axis=axis))
    if has_alpha:
        return values[..., :-1], counted & (values[..., -1] > 0)
    return values, counted


def _sample(values: Array, mask: Bools | None) -> Array:
    size = values[..., 0].size
    places = np.arange(0, size, size * values.shape[-1] // SAMPLE | 1)
    if mask is not None:
        places = np.flatnonzero(mask)
        places = places[:: len(places) * values.shape[-1] // SAMPLE | 1]
    sample: Array = values[np.unravel_index(places, values.shape[:-1])].astype(float).ravel()
    return sample


def _is_8_bit(sample: Array, low: float, high: float) -> bool:
    levels = (sample - low) * (255 / (high - low))
    on_levels = (abs(levels - np.clip(np.rint(levels), 0, 255)) < 1e-3).all()
    return bool(on_levels and not 0 < np.ptp(levels) < 0.5)


def _nominal_range(
    sample: Array, dtype: np.dtype[np.generic], stated: int | None
) -> tuple[float, float]:
    """The scale that the values were made on, which their type does not tell."""
    if dtype == np.uint8:
        return 0, 255
    for top in 1, 65535, 255 * 256, 255:  # An 8-bit image, converted.
        if _is_8_bit(sample, 0, top):
            return 0, top
    low, high = np.quantile(sample, [STRAY, 1 - STRAY]).tolist()
    whole = (sample == np.rint(sample)).all()
    slack = 0 if whole else OVERSHOOT
    depths = [stated] if stated and stated < 8 * dtype.itemsize else DEPTHS
    for top in [2**depth - 1 for depth in depths] if whole else [1, 255]:
        if -slack * min(top, max(high, 0)) <= low and high <= (1 + slack) * top:
            if high - low >= FAINT * top:
                return 0, top
            break
    if low == high:  # A few small things on a flat ground, and no stray pixels after all.
        low, high = sample.min().item(), sample.max().item()
    return low, high if high > low else low + max(1, abs(low))


def _rescaled(values: Array, mask: Bools | None, span: tuple[float, float], sample: Array) -> Array:
    if values.dtype == np.uint8 and span == (0, 255):
        return values
    rounded = _is_8_bit(sample, *span)
    image = np.empty(values.shape, np.uint8 if rounded else np.float32)
    step = max(1, 10 * SAMPLE // values[0].size)
    for rows in (slice(start, start + step) for start in range(0, len(values), step)):
        levels = ((values[rows].astype(float) - span[0]) * (255 / (span[1] - span[0]))).clip(0, 255)
        if mask is not None:
            levels[~mask[rows]] = 0
        image[rows] = np.rint(levels) if rounded else levels
    return image
