"""The few colours that a whole image is made of, if there are such.

Each class is a normal distribution around a mean. A pixel costs the bits that name its class and
those of its distance from the mean. Cutting one spread of colours in two saves less on the
distances than the names cost, so noise and an even texture have one class. This is classification
EM (Celeux and Govaert, 1992).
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
    weights: Floats  # They add up to 1.
    least_variance: float  # It is added to each class's, so that faint differences save no bits.


class Palette(NamedTuple):
    """Classes fitted to a labelled sample. A variance is the sum over all the channels."""

    labels: Ints
    weights: Floats  # The sample's.
    shares: Floats
    means: Floats
    variances: Floats

    @classmethod
    def of(cls, sample: Sample, labels: Ints | None = None) -> Palette:
        """Without labels, all the pixels are of one class."""
        colours, weights, least_variance = sample
        labels = np.zeros(len(colours), np.intp) if labels is None else groups.compact(labels)[1]
        members = (labels == np.arange(labels.max() + 1)[:, None]) * weights
        shares = members.sum(axis=1)
        means = members @ colours / shares[:, None]
        variances = (members @ squares(colours) / shares - squares(means)).clip(0)
        return cls(labels, weights, shares, means, variances + least_variance)

    def colour_bits(self) -> float:
        """What a pixel's distance from its class's mean costs, but for a constant."""
        return float(self.shares @ np.log2(self.variances)) / 2

    def bits(self) -> float:
        return self.colour_bits() + _entropy(self.shares)

    def saving_over(self, known: Palette) -> float:
        """The bits a pixel that these classes save, less their names, where others are known."""
        pairs = known.labels * len(self.means) + self.labels
        names = _entropy(np.bincount(pairs, self.weights)) - _entropy(known.shares)
        return known.colour_bits() - self.colour_bits() - names


class _Cut(NamedTuple):
    """Two ways to cut one class along an axis."""

    saving: float  # The bits a pixel that the best threshold saves.
    above: Ints  # The samples above that threshold.
    error: float  # The class's squared error along the axis.
    above_mean: Ints


def best_palette(sample: Sample, pixels: int) -> Palette:
    """The palette with the shortest description.

    `pixels` is the size of the image. In a small one, a class pays for its parameters as by BIC.
    """
    class_bits = max(CLASS_BITS, (sample.colours.shape[1] + 2) * np.log2(pixels) / pixels)
    palette = Palette.of(sample)
    palettes, costs = [palette], [palette.bits() + class_bits]
    while len(palettes) < min(MOST_CLASSES, int(np.argmin(costs)) + 1 + PATIENCE):
        palette = Palette.of(sample, _split(sample, palette, class_bits))
        for _ in range(REFITS):
            palette = _refitted(sample, palette)
        palettes.append(palette)
        costs.append(palette.bits() + class_bits * len(palette.means))
    return palettes[np.argmin(costs)]


def halves(sample: Sample) -> Ints:
    """0 or 1 for each pixel, by its side of the mean along the colours' principal axis."""
    along = _along_principal_axis(sample.colours - sample.weights @ sample.colours, sample.weights)
    return (along > 0).astype(np.intp)


def squares(vectors: Floats) -> Floats:
    """The squared lengths along the last axis."""
    return np.asarray(np.einsum("...c,...c->...", vectors, vectors))


def _entropy(shares: Floats) -> float:
    shares = shares[shares > 0]
    return -float(shares @ np.log2(shares))


def _refitted(sample: Sample, palette: Palette) -> Palette:
    """Each pixel goes to the class in which it costs least, and the classes are fitted again."""
    colours, means, variances = sample.colours, palette.means, palette.variances
    distances = squares(colours)[:, None] - 2 * colours @ means.T + squares(means)
    labels = (distances / variances + np.log(variances / palette.shares**2)).argmin(axis=1)
    return Palette.of(sample, labels)


def _split(sample: Sample, palette: Palette, class_bits: float) -> Ints:
    """The labels after the best cut of one class across its principal axis.

    If no cut pays at once, the class with the most squared error is halved: it may hold several.
    """
    labels, count = palette.labels.copy(), len(palette.means)
    classes = ((np.flatnonzero(labels == label), mean) for label, mean in enumerate(palette.means))
    cuts = [_cut(sample, each, mean) for each, mean in classes if len(each) > 2 * SMALLEST_CLASS]
    if cuts:
        best = max(cuts, key=lambda cut: cut.saving)
        widest = max(cuts, key=lambda cut: cut.error)
        labels[best.above if best.saving > class_bits else widest.above_mean] = count
    return labels


def _cut(sample: Sample, members: Ints, mean: Floats) -> _Cut:
    """A class's best threshold is that of Kittler and Illingworth (1986)."""
    residuals, weights = sample.colours.take(members, axis=0) - mean, sample.weights[members]
    along = _along_principal_axis(residuals, weights)
    order = along.argsort()
    sums = (weights * [np.ones(len(along)), along, squares(residuals)]).take(order, 1).cumsum(1)
    below, whole = sums[:, SMALLEST_CLASS - 1 : -SMALLEST_CLASS], sums[:, -1:]

    def bits(moments: Floats) -> Floats:
        share, first, second = moments
        variance = (second / share - (first / share) ** 2).clip(0) + sample.least_variance
        return np.asarray(share * np.log2(variance / share**2) / 2)

    savings = bits(whole) - bits(below) - bits(whole - below)
    above = members[order[savings.argmax() + SMALLEST_CLASS :]]
    return _Cut(savings.max(), above, float(weights @ along**2), members[along > 0])


def _along_principal_axis(residuals: Floats, weights: Floats) -> Floats:
    return np.asarray(residuals @ np.linalg.eigh((residuals.T * weights) @ residuals)[1][:, -1])
