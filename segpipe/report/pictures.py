"""8-bit RGB pictures of images and their labels."""

import io

import cv2
import numpy as np
from PIL import Image

from segpipe.arrays import Array, Bools, Ints
from segpipe.imaging.filters import thumbnail

_GOLDEN = (5**0.5 - 1) / 2
_OUTLINE = (255, 235, 0)
_TRANSPARENT = 128


def as_rgb(pixels: Array) -> Array:
    """An 8-bit or 16-bit grey or RGB image, with any alpha shown over grey."""
    pixels = np.atleast_3d(pixels)
    if pixels.dtype == np.uint16:
        pixels = (pixels >> 8).astype(np.uint8)
    if pixels.shape[2] in (2, 4):
        opacity = pixels[..., -1:] / np.float32(255)
        pixels = (pixels[..., :-1] * opacity + _TRANSPARENT * (1 - opacity)).astype(np.uint8)
    return np.ascontiguousarray(np.broadcast_to(pixels, (*pixels.shape[:2], 3)))


def label_colours(labels: Ints) -> Array:
    """A colour for each label, unlike those of near numbers."""
    numbers = np.arange(labels.max() + 1)
    hsv = [numbers * _GOLDEN % 1 * 180, 110 + numbers % 3 * 55, 245 - numbers // 3 % 3 * 45]
    colours: Array = cv2.cvtColor(np.dstack(hsv).astype(np.uint8), cv2.COLOR_HSV2RGB)[0][labels]
    return colours


def boundaries(labels: Ints) -> Bools:
    """The pixels whose label differs from the one above or to the left."""
    edge = np.zeros(labels.shape, bool)
    edge[1:] = labels[1:] != labels[:-1]
    edge[:, 1:] |= labels[:, 1:] != labels[:, :-1]
    return edge


def outlined(rgb: Array, labels: Ints) -> Array:
    """The picture with boundaries in yellow on black, which shows on any colour and at any size."""
    edge, picture = boundaries(labels).view(np.uint8), rgb.copy()
    width = 1 + max(labels.shape) // 900
    border = cv2.dilate(edge, np.ones((width + 2, width + 2), np.uint8)).view(bool)
    picture[border] //= 2
    picture[cv2.dilate(edge, np.ones((width, width), np.uint8)).view(bool)] = _OUTLINE
    return picture


def preview(rgb: Array) -> bytes:
    """A JPEG file, small enough for a page of many."""
    Image.fromarray(thumbnail(rgb)).save(file := io.BytesIO(), "jpeg", quality=90, subsampling=0)
    return file.getvalue()
