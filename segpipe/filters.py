"""Filters on (..., channels) float32 images of two or three dimensions."""

import cv2
import numpy as np

from segpipe.arrays import Array, Floats

REACH = 3  # Gaussians are cut off at this many sigmas.


def blur(image: Floats, sigma: float) -> Floats:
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


def enlarge_smoothly(image: Array, shape: tuple[int, ...]) -> Floats:
    return resize(image, shape, cv2.INTER_LINEAR)


def derivatives(image: Floats) -> list[Floats]:
    """The central difference along each axis but the channels'."""
    axes = range(image.ndim - 1)
    return [
        np.gradient(image, axis=a) if image.shape[a] > 1 else np.zeros_like(image) for a in axes
    ]


def steepness(image: Floats) -> Floats:
    """The gradient's length over all axes and channels, as one channel."""
    squares = sum(np.einsum("...c,...c->...", slope, slope) for slope in derivatives(image))
    lengths: Floats = np.sqrt(squares)[..., None]
    return lengths
