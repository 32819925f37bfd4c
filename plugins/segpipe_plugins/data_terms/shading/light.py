"""Uneven light: one smooth field f, under which class k has the value mean_k + f response_k.

The responses are an affine function of the means. That covers a gain about any black level as well
as an added background, so the image's own gain and offset play no part.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial.legendre import legvander

from segpipe.arrays import Floats, Ints

HIGHEST_DEGREE = {2: 12, 3: 6}  # For a plane and for a volume: about 90 coefficients.
PIXELS_PER_DEGREE = 8  # Along an axis. What varies faster is never light.
RIDGE = 3e-4  # It keeps the field level where no pixel responds to it.
TINY = 1e-9
LEAST_CONTRAST = 0.15  # The dimmest light leaves this share of the contrast between classes.
OVERSHOOT = 0.25  # Away from the sample, the field may exceed its range there by this share.


class Light(NamedTuple):
    """A Legendre series over the whole image, held between two limits."""

    coefficients: Floats  # With an axis for each of the image's.
    span: tuple[float, float]  # Its least and greatest values in the sample.
    limits: tuple[float, float]

    def on_grid(self, places: Sequence[Floats]) -> Floats:
        """Its values, from the places from -1 to 1 along each axis."""
        values = self.coefficients
        for along in places:
            values = np.tensordot(values, _legendre(along, len(values) - 1), (0, 1))
        return values.clip(*self.limits).astype(np.float32)


class Basis(NamedTuple):
    """Polynomials at a sample's places, by rising degree."""

    powers: Ints  # (terms, axes)
    columns: Floats  # (sample, terms), less their means.
    centres: Floats  # Those means.

    @classmethod
    def at(cls, places: Floats, shape: Sequence[int], highest: int | None = None) -> Self:
        """For (sample, axes) places from -1 to 1 in an image of this shape."""
        highest = HIGHEST_DEGREE[len(shape)] if highest is None else highest
        each = itertools.product(*(range(min(n // PIXELS_PER_DEGREE, highest) + 1) for n in shape))
        kept = sorted((power for power in each if 0 < sum(power) <= highest), key=sum)
        powers = np.array(kept, int).reshape(-1, len(shape))
        columns = _products(places, powers)
        centres = columns.mean(axis=0)
        return cls(powers, columns - centres, centres)

    def moved_to(self, places: Floats) -> Self:
        """At other places, where the same coefficients give the same field."""
        return self._replace(columns=_products(places, self.powers) - self.centres)

    def terms(self, degree: int) -> int:
        return int((self.powers.sum(axis=1) <= degree).sum())


class Shading(NamedTuple):
    """Classes and a field, as fitted to a sample."""

    means: Floats  # (classes, bands), where the field is 0.
    responses: Floats  # (classes, bands)
    coefficients: Floats  # A constant, and then one for each of the first terms of the basis.

    @classmethod
    def even(cls, means: Floats) -> Self:
        return cls(means, np.zeros_like(means), np.zeros(1))

    @property
    def terms(self) -> int:
        return len(self.coefficients) - 1

    def field(self, basis: Basis) -> Floats:
        return np.asarray(
            self.coefficients[0] + basis.columns[:, : self.terms] @ self.coefficients[1:]
        )

    def light(self, basis: Basis) -> Light:
        powers = basis.powers[: self.terms]
        series = np.zeros(powers.max(axis=0, initial=0) + 1)
        series[*powers.T] = self.coefficients[1:]
        series.flat[0] = self.coefficients[0] - basis.centres[: self.terms] @ self.coefficients[1:]
        field = self.field(basis)
        low, high = field.min() - OVERSHOOT * np.ptp(field), field.max() + OVERSHOOT * np.ptp(field)
        spread = self.means - self.means.mean(axis=0)
        if gain := np.vdot(spread, self.responses) / (np.vdot(spread, spread) or 1):
            dimmest = (LEAST_CONTRAST - 1) / gain
            low, high = (max(low, dimmest), high) if gain > 0 else (low, min(high, dimmest))
        span = float(max(field.min(), low)), float(min(field.max(), high))
        return Light(series, span, (float(low), float(high)))

    def refitted(
        self, values: Floats, shares: Floats, trust: Floats, basis: Basis, terms: int, free: bool
    ) -> Shading:
        """One turn of least squares for the field, the responses and, if `free`, the means.

        The values' noise is white, `shares` is how much of each class a pixel holds, and `trust`
        weighs the pixels. Free means are those under the mean light; otherwise the field has a
        constant.
        """
        fit = self
        if terms or (not free and self.responses.any()):
            fit = self._with_field(values, shares, trust, basis.columns[:, :terms], free)
            field = fit.field(basis)
            fit = fit._with_responses(values, shares, trust, field)
            values = values - field[:, None] * (shares @ fit.responses)
        elif free:
            fit = self.even(self.means)
        if not free:
            return fit
        weighted = shares.T * trust
        change = _solved(weighted @ shares, weighted @ (values - shares @ fit.means))
        return fit._replace(means=fit.means + change)

    def _with_field(
        self, values: Floats, shares: Floats, trust: Floats, columns: Floats, free: bool
    ) -> Shading:
        errors, responses = values - shares @ self.means, self.responses
        if not responses.any():  # At first, all classes respond as the errors vary most.
            direction = np.linalg.svd((columns.T * trust) @ errors, full_matrices=False)[2][0]
            responses = np.tile(direction, (len(self.means), 1))
        own = shares @ responses
        weights = trust * np.einsum("sb,sb->s", own, own)
        # Free means move together with the field. In turns, each would hold the other back.
        levels = shares if free else np.ones((len(values), 1))
        count, design = levels.shape[1], np.vstack([levels.T, columns.T])
        rooted = design * np.sqrt(weights)
        normal = rooted @ rooted.T
        normal[count:, count:] += RIDGE * weights.sum() * np.eye(columns.shape[1])
        found = _solved(normal, design @ (trust * np.einsum("sb,sb->s", own, errors)))
        if not free:
            return Shading(self.means, responses, found)
        means = self.means + found[:count, None] * responses
        return Shading(means, responses, np.append(0, found[count:]))

    def _with_responses(
        self, values: Floats, shares: Floats, trust: Floats, field: Floats
    ) -> Shading:
        weights = trust * field**2
        if not (total := weights.sum()):
            return self
        expected = shares @ self.means
        errors, centre = values - expected, weights @ expected / total
        common, expected = (trust * field) @ errors / total, expected - centre
        spread = self.means - centre
        scatter = weights @ np.einsum("sb,sb->s", expected, expected)
        scatter += RIDGE * total * np.square(spread).sum(axis=1).mean()
        gain = (trust * field) @ np.einsum("sb,sb->s", expected, errors) / (scatter + TINY * total)
        # No class gets darker where the others get brighter.
        if (against := -(gain * spread @ common).min()) > common @ common:
            gain *= common @ common / against
        return self._replace(responses=common + gain * spread)


def _legendre(places: Floats, degree: int) -> Floats:
    """(places, degree + 1) polynomials, each with a mean square of 1."""
    return np.asarray(legvander(places, degree) * np.sqrt(2 * np.arange(degree + 1) + 1))


def _products(places: Floats, powers: Ints) -> Floats:
    """(places, terms): each term is a product of one polynomial along each axis."""
    rows = np.ones((len(powers), len(places)))
    for along, power in zip(places.T, powers.T, strict=True):
        rows *= _legendre(along, power.max(initial=0)).T[power]
    return rows.T


def _solved(normal: Floats, right: Floats) -> Floats:
    """The solution of normal equations, with zeros for what they leave open."""
    ridge = TINY * (np.trace(normal) or 1) * np.eye(len(normal))
    return np.linalg.solve(normal + ridge, right)
