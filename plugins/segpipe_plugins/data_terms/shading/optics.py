"""How classes become pixels: lit by a field, blurred, and with noise added."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple, Self

import cv2
import numpy as np

from segpipe.arrays import Array, Bools, Floats, Ints
from segpipe.jit import float32, kernel
from segpipe_plugins.data_terms.shading.distances import (
    separation,
    whitening,
)
from segpipe_plugins.data_terms.shading.layout import Layout
from segpipe_plugins.data_terms.shading.light import Light

BLURS = 0.0, 0.35, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 1.2, 1.5, 1.75, 2.0, 2.5  # Sigmas, in pixels.
# A plane has one sigma. Either end axis of a volume may be the one across its planes.
BLUR_MOVES = {2: np.array([[1, 1]]), 3: np.array([[1, 1, 1], [1, 0, 0], [0, 0, 1]])}
REACH = 3  # Gaussians are cut off at this many sigmas.
# Under blur, a search starts as if the nearest classes were only so many times the noise apart.
FIRST_SEPARATION = 2.0
MOST_SEPARATION = 12.0  # It never takes them as further apart, since no blur is exactly Gaussian.
LEAST_TEMPERATURE = 1.01  # Above 1, it tells a solver that the costs follow the neighbours.


class Optics(NamedTuple):
    """All that is fitted to one image, in its own units."""

    means: Floats  # (classes, bands)
    responses: Floats  # (classes, bands): to the light.
    light: Light
    covariance: Floats  # Of the noise, which the classes share.
    blur: tuple[float, ...]  # A sigma in pixels for each axis.

    def in_order(self) -> Optics:
        """With the classes from dark to bright."""
        order = self.means.mean(axis=1).argsort(kind="stable")
        return self._replace(means=self.means[order], responses=self.responses[order])


@dataclass(frozen=True, eq=False)
class View:
    """An array of pixels under known optics, in the few components that tell its classes apart.

    The noise is white in them. Each site's `restored` value is its own, less what its neighbours
    are thought to spill into it, and enlarged by as much as it spills into them.
    """

    optics: Optics
    means: Floats  # (classes, components)
    responses: Floats
    pixels: Floats  # (..., components)
    mask: Bools | None
    field: Floats  # (sites)
    restored: Floats  # (sites, components)
    precision: float  # Of the restored values.

    @classmethod
    def of(cls, image: Floats, mask: Bools | None, layout: Layout, optics: Optics) -> Self:
        whiten, centre = whitening(optics.covariance), optics.means.mean(axis=0)
        spans = np.vstack([optics.means - centre, optics.responses]) @ whiten
        axes = np.linalg.svd(spans, full_matrices=False)[2][: len(optics.means)]
        project = whiten @ axes.T
        if any(optics.blur):
            project /= max(separation(optics.means @ project) / MOST_SEPARATION, 1)
        centre = centre.astype(np.float32)
        pixels = np.dot((image - centre).reshape(-1, len(centre)), project.astype(np.float32))
        pixels = pixels.reshape(*image.shape[:-1], -1)
        means, responses = (
            (each @ project).astype(np.float32)
            for each in (optics.means - centre, optics.responses)
        )
        field = _picked(layout.field(optics.light)[..., None], mask)[:, 0]
        return cls(optics, means, responses, pixels, mask, field, _picked(pixels, mask), 1.0)

    def expected(self, shares: Floats) -> Floats:
        """The pixels without blur or noise, if the sites hold these shares of the classes."""
        values = np.empty_like(self.restored)
        _mix(shares, self.means, self.responses, self.field, values)
        if self.mask is None:
            return values.reshape(self.pixels.shape)
        image = self.pixels.copy()
        image[self.mask] = values
        return image

    def spread(self, values: Floats) -> Floats:
        """An image of (sites, channels) values, with zeros where there is no site."""
        if self.mask is None:
            return values.reshape(*self.pixels.shape[:-1], -1)
        image = np.zeros((*self.mask.shape, values.shape[1]), values.dtype)
        image[self.mask] = values
        return image

    def deblurred(self, shares: Floats) -> Self:
        """A step down the squared error between the pixels and the blurred expected ones."""
        if not any(blur := self.optics.blur):
            return self
        expected = self.expected(shares)
        precision = math.prod(float(taps(sigma) @ taps(sigma)) for sigma in blur)
        restored = blurred(self.pixels - blurred(expected, blur), blur)
        restored *= 1 / precision
        restored += expected
        return replace(self, restored=_picked(restored, self.mask), precision=precision)

    def temperature(self) -> float:
        """A rim of blended pixels fits a middle class so well that a cold search would keep it."""
        if not any(self.optics.blur):
            return 1.0
        return float(max(separation(self.means) / FIRST_SEPARATION, LEAST_TEMPERATURE) ** 2)

    def costs(self, sites: Ints | slice = slice(None)) -> Floats:
        """(sites, classes), in bits."""
        restored, field = self.restored[sites], self.field[sites]
        table = np.empty((len(field), len(self.means)), np.float32)
        least = self.means.shape[1] * math.log2(2 * math.pi / self.precision) / 2
        factor = self.precision / math.log(4)
        _squares(restored, self.means, self.responses, field, factor, least, table)
        return table


def best_blur(view: View, expected: Floats, pixels: Ints, overshoot: int) -> tuple[float, ...]:
    """The sigmas under which an image fits the view's best at these pixels, whatever its contrast.

    Any but 0 is then raised by `overshoot` steps.
    """
    wanted = view.pixels[*pixels.T].astype(float)

    @cache
    def likeness(*steps: int) -> float:
        found = blurred(expected, [BLURS[step] for step in steps])[*pixels.T].astype(float)
        found -= found.mean(axis=0)
        return float(np.vdot(found, wanted) ** 2 / (np.vdot(found, found) or 1))

    best, last = np.array([BLURS.index(sigma) for sigma in view.optics.blur]), len(BLURS) - 1
    for move in BLUR_MOVES[len(best)]:
        for step in move, -move:
            while likeness(*(trial := (best + step).clip(0, last))) > likeness(*best):
                best = trial
    return tuple(BLURS[min(step + overshoot * (step > 0), last)] for step in best)


def taps(sigma: float) -> Floats:
    """A Gaussian kernel along one axis."""
    size = 2 * round(REACH * sigma) + 1
    return np.asarray(cv2.getGaussianKernel(size, sigma, cv2.CV_32F), np.float32).ravel()


def blurred(image: Floats, sigmas: Sequence[float]) -> Floats:
    """A (..., channels) float32 image, with a sigma for each axis."""
    *deep, down, across = map(taps, sigmas)
    if (channels := image.shape[-1]) > 4:  # OpenCV has a limit on channels.
        parts = np.array_split(image, -(-channels // 4), axis=-1)
        return np.concatenate([blurred(part, sigmas) for part in parts], axis=-1)

    def filtered(plane: Array, rows: Floats, columns: Floats, out: Array | None = None) -> Array:
        return cv2.sepFilter2D(plane, -1, columns, rows, out, borderType=cv2.BORDER_REFLECT)

    if not deep:
        return filtered(image, down, across).reshape(image.shape)
    flat = filtered(image.reshape(len(image), -1), deep[0], taps(0)).reshape(image.shape)
    result = np.empty_like(flat)
    for plane, out in zip(flat, result, strict=True):
        filtered(plane, down, across, out)
    return result


def _picked(image: Floats, mask: Bools | None) -> Floats:
    return image.reshape(-1, image.shape[-1]) if mask is None else image[mask]


@kernel
def _mix(shares: Floats, means: Floats, responses: Floats, field: Floats, values: Floats) -> None:
    for component in range(means.shape[1]):
        for site in range(len(field)):
            values[site, component] = 0
        for label in range(len(means)):
            mean, response = means[label, component], responses[label, component]
            for site in range(len(field)):
                values[site, component] += shares[site, label] * (mean + field[site] * response)


@kernel
def _squares(
    values: Floats,
    means: Floats,
    responses: Floats,
    field: Floats,
    factor: float,
    least: float,
    table: Floats,
) -> None:
    """`least` plus `factor` times the squared distance of each value from each lit class."""
    table[:] = least
    for component in range(means.shape[1]):
        for label in range(len(means)):
            mean, response = means[label, component], responses[label, component]
            for site in range(len(field)):
                error = values[site, component] - mean - field[site] * response
                table[site, label] += float32(factor) * error * error
