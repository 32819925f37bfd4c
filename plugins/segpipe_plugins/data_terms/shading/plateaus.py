"""A sample of the pixels that lie within a class, with much of their noise smoothed away."""

from typing import NamedTuple

import numpy as np

from segpipe.arrays import Bools, Floats, Ints
from segpipe_plugins.data_terms.shading.distances import (
    whitening,
)
from segpipe_plugins.data_terms.shading.optics import blurred, taps

DRAWN = 40_000  # Pixels that are looked at,
KEPT = 8_000  # and kept. A class of 0.5% still has 40 of them.
SIGMAS = 0.5, 0.7, 1.0, 1.4, 2.0  # Of the smoothing, in pixels.
SUSPECT = 0.1  # A pixel may be on a line if smoothing moves only this share of noise so far,
CHANCE = 1e-6  # and is on one if it moves three in a row as it would move noise only this seldom.
RESOLUTION = 0.01  # Values that differ by less than this share of their range are alike.
LEAST_FLAT = 0.3  # At least this share of the pixels counts as flat.
STRAY = 0.001  # The share of the values at each end that may be hot or dead pixels.
SPIKE = 1.0  # Such a pixel lies beyond the others by this multiple of their range.
MEDIAN_DEVIATION = 0.6745  # Of a standard normal variable.
MOST_DIMENSIONS = 6  # The principal components of the bands in which classes are sought.


class Plateaus(NamedTuple):
    """Smoothed values of flat pixels."""

    values: Floats  # (sample, bands)
    pixels: Ints  # (sample, axes): where they are in the array that they were taken from.
    roughness: Floats  # (sample): the largest step to a neighbour, in units of the noise.
    noise: Floats  # (bands, bands): the least covariance that a class can have among them.
    independent: float  # About how many of them have noise of their own.

    @classmethod
    def of(cls, image: Floats, pixels: Ints, total: int, rng: np.random.Generator) -> Plateaus:
        """From (sample, axes) pixels that were drawn from so many of a (..., bands) image."""
        raw = image[*pixels.T].astype(float)
        floor, noise = resolution(raw), white_noise(image, pixels)
        whiten = whitening(noise + floor)
        smooth, kept_noise = _smoothed(image, pixels, raw, noise, whiten)
        values = _with_lines(image, smooth, pixels, whiten)
        noise = noise * kept_noise + floor
        passing, roughness = _slopes(smooth, pixels, whitening(noise))
        flat = np.flatnonzero(passing <= np.quantile(passing, LEAST_FLAT).clip(1))
        flat = np.sort(rng.permutation(flat)[:KEPT])
        independent = min(len(flat), max(total * kept_noise, 2))
        return cls(values[flat], pixels[flat], roughness[flat], noise, independent)

    def part(self, rows: Ints) -> Plateaus:
        return self._replace(
            values=self.values[rows], pixels=self.pixels[rows], roughness=self.roughness[rows]
        )

    def components(self) -> tuple[Floats, Floats]:
        """Matrices from the bands to a few components in which the noise is white, and back."""
        whiten = whitening(self.noise)
        centred = (self.values - self.values.mean(axis=0)) @ whiten
        axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :MOST_DIMENSIONS]
        return whiten @ axes, axes.T @ np.linalg.inv(whiten)


def despiked(image: Floats, pixels: Ints) -> Floats:
    """Without lone pixels that lie far beyond the range of these, as hot and dead ones do."""
    from scipy.ndimage import convolve

    low, high = np.quantile(image[*pixels.T], [STRAY, 1 - STRAY], axis=0)
    reach = np.where(high > low, SPIKE * (high - low), np.inf)
    is_far = ((image < low - reach) | (image > high + reach)).any(axis=-1)
    if not is_far.any():
        return image
    is_lone = is_far & (
        convolve(is_far.view(np.uint8), np.ones((3,) * is_far.ndim), mode="constant") == 1
    )
    image = image.copy()
    image[is_lone] = image[is_lone].clip(low, high)
    return image


def resolution(values: Floats) -> Floats:
    """The covariance below which (sample, bands) values count as alike."""
    spans = np.ptp(np.quantile(values, [STRAY, 1 - STRAY], axis=0), axis=0)
    spans = np.where(spans > 0, spans, np.ptp(values, axis=0))
    return np.diag(np.square(RESOLUTION * np.where(spans > 0, spans, spans.max() or 1)))


def drawn(counted: Bools, rng: np.random.Generator) -> Ints:
    """(sample, axes): some of these pixels."""
    places = np.flatnonzero(counted)
    places = np.sort(rng.choice(places, min(DRAWN, len(places)), replace=False))
    return np.column_stack(np.unravel_index(places, counted.shape))


def is_clipped(values: Floats) -> Bools:
    """Which (sample, bands) values are at an end of their range, where they show no noise."""
    return np.asarray(((values == values.min(axis=0)) | (values == values.max(axis=0))).all(axis=1))


def _at(image: Floats, pixels: Ints) -> Floats:
    """Beyond the image, the nearest pixel's values."""
    return np.asarray(image[*pixels.clip(0, np.array(image.shape[:-1]) - 1).T].astype(float))


def white_noise(image: Floats, pixels: Ints) -> Floats:
    """The covariance of white noise, from mixed second differences, which straight edges lack."""
    pixels = pixels[~is_clipped(image[*pixels.T])]
    first, second = np.eye(image.ndim - 1, dtype=int)[np.argsort(image.shape[:-1])[-2:]]
    if not len(pixels):
        return np.zeros((image.shape[-1],) * 2)
    corners = (1, 0 * first), (-1, first), (-1, second), (1, first + second)
    twists = np.sum([sign / 2 * _at(image, pixels + step) for sign, step in corners], axis=0)
    limits = 3 * np.median(abs(twists), axis=0) / MEDIAN_DEVIATION
    twists = twists.clip(-limits, limits)
    return np.asarray(twists.T @ twists / len(twists))


def _smoothed(
    image: Floats, pixels: Ints, raw: Floats, noise: Floats, whiten: Floats
) -> tuple[Floats, float]:
    """The image at the scale that Stein's estimate favours, and the noise's share in it."""
    variance, long = np.trace(whiten.T @ noise @ whiten), np.array(image.shape[:-1]) > 1
    best, least, kept = image, 2 * variance, 1.0
    for sigma in SIGMAS:
        smooth, weights = blurred(image, (sigma * long).tolist()), taps(sigma)
        error = np.square((smooth[*pixels.T] - raw) @ whiten).sum(axis=1).mean()
        error += 2 * variance * weights.max() ** long.sum()
        if error >= least:
            break
        best, least, kept = smooth, error, float(weights @ weights) ** long.sum()
    return best, kept


def _with_lines(image: Floats, smooth: Floats, pixels: Ints, whiten: Floats) -> Floats:
    """The smoothed values, except on thin lines and beside sharp steps.

    There the smoothing moves three pixels in a row further than noise explains, so their mean
    takes its place.
    """
    from scipy.special import chdtri  # The chi-square value that is exceeded so often.

    values = smooth[*pixels.T].astype(float)
    squares = np.square((image[*pixels.T] - values) @ whiten).sum(axis=1)
    usual, bands = np.median(squares) / chdtri(len(whiten), 0.5), len(whiten)
    moved = np.flatnonzero(squares > usual * chdtri(bands, SUSPECT))
    furthest = np.full(len(moved), usual / 3 * chdtri(bands, CHANCE))
    for step in np.array(list(np.ndindex((3,) * pixels.shape[1])))[: 3 ** pixels.shape[1] // 2] - 1:
        row = [pixels[moved] + way * step for way in (-1, 0, 1)]
        raw, even = (np.array([_at(each, part) for part in row]) for each in (image, smooth))
        squares = np.square(np.median(raw - even, axis=0) @ whiten).sum(axis=1)
        values[moved[squares > furthest]] = raw.mean(axis=0)[squares > furthest]
        furthest = np.maximum(furthest, squares)
    return np.asarray(values)


def _slopes(image: Floats, pixels: Ints, whiten: Floats) -> tuple[Floats, Floats]:
    """How steeply the values pass through each pixel, and its largest step to a neighbour.

    The first is 0 on a ridge and beside a sharp step.
    """
    own = image[*pixels.T].astype(float)
    passing, roughness = np.zeros((2, len(pixels)))
    for step in np.eye(image.ndim - 1, dtype=int):
        before = (own - _at(image, pixels - step)) @ whiten
        after = (_at(image, pixels + step) - own) @ whiten
        across = before + after
        along = [np.einsum("sb,sb->s", part, across) for part in (before, after)]
        least = np.minimum(*along).clip(0) / np.linalg.norm(across, axis=1).clip(1e-9)
        passing = np.maximum(passing, least)
        roughness = np.maximum(roughness, np.linalg.norm([before, after], axis=2).max(axis=0))
    return passing, roughness
