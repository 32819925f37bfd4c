"""The built-in features. Each is computed at the working size."""

import itertools

import cv2
import numpy as np

from segpipe import Feature
from segpipe.arrays import Array, Floats
from segpipe.imaging import blur, derivatives

DARK = 10  # Added to each channel for chroma, since the hue of black is noise.
TEXTURE_SIGMA = 1.2  # Of the second scale; the first is not smoothed.
TEXTURE_WINDOW = 1.5
TEXTURE_FLOOR = 0.5  # Gradient energy below this is as good as flat.


class Rgb(Feature):
    """The image's own channels, however many, from 0 to 255."""

    name = "rgb"
    source = "image"
    pointwise = True

    def compute(self, image: Floats) -> Floats:
        return image


class Lab(Rgb):
    """CIELAB's L* from 0 to 100, and twice its a* and b*, as shading changes L* within objects.

    An image that is neither grey nor RGB keeps its bands, from 0 to 100.
    """

    name = "lab"

    def compute(self, image: Floats) -> Floats:
        if image.shape[-1] not in (1, 3):
            return image * np.float32(100 / 255)
        rgb = np.broadcast_to(image, (*image.shape[:-1], 3))
        flat = np.multiply(rgb, 1 / 255, dtype=np.float32, order="C").reshape(-1, rgb.shape[-2], 3)
        lab: Array = cv2.cvtColor(flat, cv2.COLOR_RGB2Lab).reshape(rgb.shape)
        lab[..., 1:] *= 0 if image.shape[-1] == 1 else 2
        return lab


class Grey(Rgb):
    """L* alone, from 0 to 100; or the mean of the bands on that scale."""

    name = "grey"
    source = "lab"

    def compute(self, image: Floats) -> Floats:
        return image[..., :1].copy() if image.shape[-1] == 3 else _mean(image)


class Chroma(Rgb):
    """Each channel's share of their sum, in percent, which shadows do not change."""

    name = "chroma"

    def compute(self, image: Floats) -> Floats:
        return (image + DARK) * (np.float32(100 / image.shape[-1]) / (_mean(image) + DARK))


class Texture(Feature):
    """10 ln of the local energy of L*'s gradient, by direction and at two scales."""

    name = "texture"
    source = "grey"

    def compute(self, image: Floats) -> Floats:
        energies = []
        for smooth in image, blur(image, TEXTURE_SIGMA):
            slopes = derivatives(smooth)
            energies += [slope**2 for slope in slopes]
            for a, b in itertools.combinations(slopes, 2):
                energies += [(a + b) ** 2 / 2, (a - b) ** 2 / 2]
        local = blur(np.concatenate(energies, axis=-1), TEXTURE_WINDOW)
        return np.asarray(10 * np.log(local + TEXTURE_FLOOR))


class Position(Feature):
    """The pixel's row and column, in percent of the longest side."""

    name = "position"
    source = "image"

    def compute(self, image: Floats) -> Floats:
        places = np.moveaxis(np.indices(image.shape[:-1], np.float32), 0, -1)
        return places * np.float32(100 / max(image.shape[:-1]))


def _mean(image: Floats) -> Floats:
    return image @ np.full((image.shape[-1], 1), 1 / image.shape[-1], np.float32)
