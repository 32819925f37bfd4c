"""What a data term or a boundary cue can see of an image, beside its values as they are."""

import itertools
from collections.abc import Callable
from enum import StrEnum
from typing import Annotated

import cv2
import numpy as np
from pydantic import BeforeValidator, Field

from segpipe.arrays import Array, Floats
from segpipe.imaging.filters import blur, derivatives


class Feature(StrEnum):
    RGB = "rgb"  # The image's own channels, from 0 to 255.
    LAB = "lab"  # CIELAB's L (0 to 100), 2a and 2b: shading changes L within one object.
    GREY = "grey"  # That L alone.
    CHROMA = "chroma"  # Each channel's share of their sum, in percent, which shadows leave be.
    TEXTURE = "texture"  # 10 ln of L's local gradient energy, by direction and at two scales.
    POSITION = "position"  # Row and column, in percent of the longest side.


Features = Annotated[
    tuple[Feature, ...],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
    Field(min_length=1),
]
# Those that depend on a pixel's own colour alone.
POINTWISE = frozenset({Feature.RGB, Feature.LAB, Feature.GREY, Feature.CHROMA})

DARK = 10  # Added to each channel for chroma, since the hue of black is noise.
TEXTURE_SIGMA = 1.2  # Of the second scale; the first is not smoothed.
TEXTURE_WINDOW = 1.5
TEXTURE_FLOOR = 0.5  # Gradient energy below this is as good as flat.


def feature_image(feature: Feature, image: Floats, other: Callable[[Feature], Floats]) -> Floats:
    """A (..., channels) float32 image. `other` gives the image's other features."""
    channels = image.shape[-1]
    match feature:
        case Feature.RGB:
            return image
        case Feature.LAB if channels in (1, 3):
            return _lab(np.broadcast_to(image, (*image.shape[:-1], 3)), grey=channels == 1)
        case Feature.LAB:
            return image * np.float32(100 / 255)
        case Feature.GREY if channels in (1, 3):
            return other(Feature.LAB)[..., :1].copy()
        case Feature.GREY:
            return _mean(other(Feature.LAB))
        case Feature.CHROMA:
            return (image + DARK) * (np.float32(100 / channels) / (_mean(image) + DARK))
        case Feature.TEXTURE:
            return _texture(other(Feature.GREY))
        case Feature.POSITION:
            places = np.moveaxis(np.indices(image.shape[:-1], np.float32), 0, -1)
            return places * np.float32(100 / max(image.shape[:-1]))


def _mean(image: Floats) -> Floats:
    return image @ np.full((image.shape[-1], 1), 1 / image.shape[-1], np.float32)


def _lab(rgb: Floats, grey: bool) -> Floats:
    flat = np.multiply(rgb, 1 / 255, dtype=np.float32, order="C").reshape(-1, rgb.shape[-2], 3)
    lab: Array = cv2.cvtColor(flat, cv2.COLOR_RGB2Lab).reshape(rgb.shape)
    lab[..., 1:] *= 0 if grey else 2
    return lab


def _texture(grey: Floats) -> Floats:
    energies = []
    for smooth in grey, blur(grey, TEXTURE_SIGMA):
        slopes = derivatives(smooth)
        energies += [slope**2 for slope in slopes]
        for a, b in itertools.combinations(slopes, 2):
            energies += [(a + b) ** 2 / 2, (a - b) ** 2 / 2]
    logs: Floats = np.log(blur(np.concatenate(energies, axis=-1), TEXTURE_WINDOW) + TEXTURE_FLOOR)
    return 10 * logs
