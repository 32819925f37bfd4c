"""8-bit RGB pictures of images and their labels."""

import io

import cv2
import numpy as np
from PIL import Image

from segpipe.arrays import Array, Bools, Ints
from segpipe.coding.distortion import black, peak
from segpipe.coding.tiles import colour_channels
from segpipe.files.picture import Picture
from segpipe.imaging.filters import thumbnail

_GOLDEN = (5**0.5 - 1) / 2
_OUTLINE = (255, 235, 0)
_TRANSPARENT = 128


def as_rgb(values: Array) -> Array:
    """8-bit grey, or the first three bands; two show as magenta and green."""
    values = np.atleast_3d(values)
    return np.ascontiguousarray(values[..., np.arange(3) % values.shape[2]])


def shown(picture: Picture, original: Picture | None = None) -> Array:
    """An 8-bit or 16-bit picture on the scale of its `original`, with any alpha over grey."""
    pixels, reference = np.atleast_3d(picture.pixels, (original or picture).pixels)
    colours = pixels[..., : pixels.shape[2] - picture.has_alpha]
    if pixels.itemsize > 1:
        reference = reference[..., : colour_channels(reference.shape[2])]
        colours = (colours - np.float32(black(reference))) * np.float32(255 / peak(reference))
        colours = np.rint(colours).clip(0, 255)
    if picture.has_alpha:
        opacity = pixels[..., -1:] / np.float32(np.iinfo(pixels.dtype).max)
        colours = colours * opacity + _TRANSPARENT * (1 - opacity)
    return as_rgb(colours.astype(np.uint8, copy=False))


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
