"""The few colours that a whole image is made of, if there are such, under uneven light.

Each class is a normal distribution around a mean, and one quadratic field of light is added to all
the means. A pixel costs the bits that name its class and those of its distance from the mean.
Cutting one spread of colours in two saves less on the distances than the names cost, so noise, a
ramp and an even texture have one class. This is classification EM (Celeux and Govaert, 1992).
"""

from typing import NamedTuple

import numpy as np

from segpipe import groups
from segpipe.arrays import Floats, Ints

MOST_CLASSES = 8
CLASS_BITS = 0.015  # What a class costs for each pixel: as much as a label does in the preset.
SMALLEST_CLASS = 3  # In samples.
REFITS = 2
PATIENCE = 3  # Splits that may save nothing. Among four even colours, only the third one pays.


class Sample(NamedTuple):
    """Some pixels that stand for an image."""

    colours: Floats  # (pixels, channels)
    basis: Floats  # (pixels, terms): the terms of the field of light at each.
    weights: Floats  # They add up to 1.
    least_variance: float  # It is added to each class's, so that faint differences save no bits.


class Palette(NamedTuple):
    """Classes fitted to a labelled sample. A variance is the sum over all the channels."""

    labels: Ints
    shares: Floats
    means: Floats
    variances: Floats
    light: Floats  # (terms, channels)
    residuals: Floats

    @classmethod
    def of(cls, sample: Sample, labels: Ints, precisions: Floats | float = 1.0) -> "Palette":
        """Least squares, in which each pixel counts by its weight times its precision."""
        labels = groups.compact(labels)[1]
        count = int(labels.max()) + 1
        design = np.hstack([np.eye(count).take(labels, axis=0), sample.basis])
        weighted = design.T * (sample.weights * precisions)
        fitted = np.linalg.lstsq(weighted @ design, weighted @ sample.colours)[0]
        residuals = sample.colours - design @ fitted
        shares = np.bincount(labels, sample.weights)
        variances = np.bincount(labels, sample.weights * squares(residuals)) / shares
        variances += sample.least_variance
        return cls(labels, shares, fitted[:count], variances, fitted[count:], residuals)

    def colour_bits(self) -> float:
        """What a pixel's distance from its class's mean costs, but for a constant."""
        return float(self.shares @ np.log2(self.variances)) / 2

    def bits(self) -> float:
        return self.colour_bits() + entropy(self.shares)


class _Cut(NamedTuple):
    """Two ways to cut one class along an axis."""

    saving: float  # The bits a pixel that the best threshold saves.
    above: Ints  # The samples above that threshold.
    error: float  # The class's squared error along the axis.
    above_mean: Ints


def best_palette(sample: Sample, pixels: int) -> tuple[Palette, float]:
    """The palette with the shortest description, and the bits a pixel that it saves over one class.

    `pixels` is the size of the image. In a small one, a class pays for its parameters as by BIC.
    """
    class_bits = max(CLASS_BITS, (sample.colours.shape[1] + 2) * np.log2(pixels) / pixels)
    palette = Palette.of(sample, np.zeros(len(sample.colours), np.intp))
    palettes, costs = [palette], [palette.bits() + class_bits]
    while len(palettes) < min(MOST_CLASSES, np.argmin(costs) + 1 + PATIENCE):
        palette = Palette.of(sample, _split(sample, palette, class_bits))
        for _ in range(REFITS):
            palette = _refitted(sample, palette)
        palettes.append(palette)
        costs.append(palette.bits() + class_bits * len(palette.means))
    return palettes[np.argmin(costs)], costs[0] - min(costs)


def squares(vectors: Floats) -> Floats:
    """The squared lengths along the last axis."""
    return np.asarray(np.einsum("...c,...c->...", vectors, vectors))


def entropy(shares: Floats) -> float:
    shares = shares[shares > 0]
    return -float(shares @ np.log2(shares))


def _refitted(sample: Sample, palette: Palette) -> Palette:
    """Each pixel goes to the class in which it costs least, and the classes are fitted again."""
    colours = sample.colours - sample.basis @ palette.light
    means, variances = palette.means, palette.variances
    distances = squares(colours)[:, None] - 2 * colours @ means.T + squares(means)
    labels = (distances / variances + np.log(variances / palette.shares**2)).argmin(axis=1)
    return Palette.of(sample, labels, 1 / variances[labels])


def _split(sample: Sample, palette: Palette, class_bits: float) -> Ints:
    """The labels after the best cut of one class across its principal axis.

    If no cut pays at once, the class with the most squared error is halved: it may hold several.
    """
    labels, count = palette.labels.copy(), len(palette.means)
    classes = (np.flatnonzero(labels == label) for label in range(count))
    cuts = [_cut(sample, palette, each) for each in classes if len(each) > 2 * SMALLEST_CLASS]
    if cuts:
        best = max(cuts, key=lambda cut: cut.saving)
        widest = max(cuts, key=lambda cut: cut.error)
        labels[best.above if best.saving > class_bits else widest.above_mean] = count
    return labels


def _cut(sample: Sample, palette: Palette, members: Ints) -> _Cut:
    """A class's best threshold is that of Kittler and Illingworth (1986)."""
    residuals, weights = palette.residuals.take(members, axis=0), sample.weights[members]
    along = residuals @ np.linalg.eigh((residuals.T * weights) @ residuals)[1][:, -1]
    order = along.argsort()
    sums = (weights * [np.ones(len(along)), along, squares(residuals)]).take(order, 1).cumsum(1)
    below, whole = sums[:, SMALLEST_CLASS - 1 : -SMALLEST_CLASS], sums[:, -1:]

    def bits(moments: Floats) -> Floats:
        share, first, second = moments
        variance = (second / share - (first / share) ** 2).clip(0) + sample.least_variance
        return np.asarray(share * np.log2(variance / share**2) / 2)

    savings = bits(whole) - bits(below) - bits(whole - below)
    above = members[order[savings.argmax() + SMALLEST_CLASS :]]
    return _Cut(savings.max(), above, weights @ along**2, members[along > 0])
