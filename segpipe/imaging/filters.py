"""Filters on (..., channels) float32 images of two or three dimensions."""

import cv2
import numpy as np

from segpipe.arrays import Array, Floats
from segpipe.jit import kernel

REACH = 3  # Gaussians are cut off at this many sigmas.
# A pixel is a blend of its two neighbours if they differ by this many levels in each channel,
BLEND_STEP = 6.0
BLEND_ERROR = 0.2  # and it is within this share of that difference from the line between them.


def blur(image: Floats, sigma: float) -> Floats:
    """A Gaussian blur of `sigma` pixels along each axis but the channels'."""
    taps = cv2.getGaussianKernel(2 * int(np.ceil(REACH * sigma)) + 1, sigma, cv2.CV_32F)
    border = cv2.BORDER_REFLECT
    if image.ndim == 4:
        deep = cv2.sepFilter2D(
            image.reshape(len(image), -1), -1, np.ones(1, np.float32), taps, borderType=border
        )
        return np.stack([blur(plane, sigma) for plane in deep.reshape(image.shape)])
    if image.shape[-1] > 64:  # OpenCV has a limit on channels.
        return np.dstack([blur(part, sigma) for part in np.array_split(image, 2, axis=-1)])
    blurred: Array = cv2.sepFilter2D(image, -1, taps, taps, borderType=border)
    return blurred.reshape(image.shape)


def highest(image: Floats, radius: int) -> Floats:
    """The largest value within `radius` pixels along each axis, for an image of one channel."""
    line = np.ones((2 * radius + 1, 1), np.uint8)
    if image.ndim == 4:
        deep = cv2.dilate(image.reshape(len(image), -1), line).reshape(image.shape)
        return np.stack([highest(plane, radius) for plane in deep])
    largest: Array = cv2.dilate(image, line * line.T)
    return largest.reshape(image.shape)


def resize(image: Array, shape: tuple[int, ...], method: int = cv2.INTER_AREA) -> Floats:
    """By default, each new pixel is the mean of the old ones that it covers."""
    if image.ndim == 3 and image.shape[-1] <= 4:
        resized: Array = cv2.resize(
            image.astype(np.float32, order="C"), shape[::-1], interpolation=method
        )
        return resized.reshape(*shape, -1)
    for length in shape:  # Resize the first axis, then rotate the next one into its place.
        rows: Array = image.astype(np.float32, order="C").reshape(len(image), -1)
        rows = cv2.resize(rows, (rows.shape[1], length), interpolation=method)
        image = np.moveaxis(rows.reshape(length, *image.shape[1:]), 0, -2)
    return np.ascontiguousarray(image)


def thumbnail(image: Array, longest: int = 900) -> Array:
    """A flat image of any type, shrunk if a side is longer than `longest`."""
    shrink = longest / max(image.shape[:2])
    if shrink >= 1:
        return image
    size = [max(1, round(side * shrink)) for side in image.shape[1::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def enlarge_smoothly(image: Array, shape: tuple[int, ...]) -> Floats:
    """The image at a larger shape, by linear interpolation."""
    return resize(image, shape, cv2.INTER_LINEAR)


def derivatives(image: Floats) -> list[Floats]:
    """The central difference along each axis but the channels'."""
    slopes = [np.zeros_like(image) for _ in image.shape[:-1]]
    for axis, slope in enumerate(slopes):  # np.gradient gives the same, but copies twice.
        values, steps = image.swapaxes(0, axis), slope.swapaxes(0, axis)
        if len(values) > 1:
            np.subtract(values[2:], values[:-2], out=steps[1:-1])
            slope *= 0.5
            steps[0], steps[-1] = values[1] - values[0], values[-1] - values[-2]
    return slopes


def steepness(image: Floats) -> Floats:
    """The gradient's length over all axes and channels, as one channel."""
    squares = sum(np.einsum("...c,...c->...", slope, slope) for slope in derivatives(image))
    lengths: Floats = np.sqrt(squares)[..., None]
    return lengths


def unblended(image: Floats) -> Floats:
    """Each pixel that is a blend of two opposite neighbours takes the colour of the nearer."""
    channels = image.shape[-1]
    padded = np.pad(image, [(1, 1)] * (image.ndim - 1) + [(0, 0)], mode="edge")
    steps = np.array(padded.strides[:-1]) // padded.strides[-2]
    result = padded.copy()
    _unblend(padded.reshape(-1, channels), steps, result.reshape(-1, channels))
    return result[(slice(1, -1),) * len(steps)].copy()


@kernel
def _unblend(colours: Floats, steps: Array, result: Floats) -> None:
    for pixel in range(steps[0], len(colours) - steps[0]):
        source, widest = pixel, BLEND_STEP**2 * colours.shape[1]
        for step in steps:
            span = along = distance = 0.0
            for channel in range(colours.shape[1]):
                across = colours[pixel + step, channel] - colours[pixel - step, channel]
                offset = colours[pixel, channel] - colours[pixel - step, channel]
                span += across * across
                along += across * offset
                distance += offset * offset
            on_line = distance - along**2 / span < BLEND_ERROR**2 * span
            if on_line & (along > 0) & (along < span) & (span > widest):
                source = pixel + step if 2 * along > span else pixel - step
                widest = span
        for channel in range(colours.shape[1]):
            result[pixel, channel] = colours[source, channel]
