"""Fitting the optics of one image: first to its plateaus, and then to a labelling of it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from segpipe.arrays import Bools, Floats, Ints
from segpipe_plugins.data_terms.shading.layout import Layout
from segpipe_plugins.data_terms.shading.light import Basis, Shading
from segpipe_plugins.data_terms.shading.optics import Optics, View, blurred, whitening
from segpipe_plugins.data_terms.shading.plateaus import Plateaus, drawn, is_clipped, resolution
from segpipe_plugins.data_terms.shading.search import Search

BLURS = 0, 0.35, 0.5, 0.6, 0.7, 0.85, 1.0, 1.2, 1.5, 1.8, 2.2, 2.7  # Sigmas, in pixels.
OUTLYING = 16.0  # At this multiple of the mean squared error, a pixel counts half.
TURNS = 3
GAINS = np.exp2(np.linspace(-1, 1, 41))  # Of the whole image, against models that are given.
GAIN_NATS = 1.0  # For each pixel: what it costs to take the image as twice as bright, or half.


class Calibration:
    """Of the `counted` pixels of a (..., bands) image."""

    def __init__(
        self, image: Floats, counted: Bools, layout: Layout, rng: np.random.Generator
    ) -> None:
        self.layout, self._pixels = layout, drawn(counted, rng)
        self._values = image[*self._pixels.T].astype(float)
        self.plateaus = Plateaus.of(image, self._pixels, int(counted.sum()), rng)
        self._project, self._lift = self.plateaus.components()
        self._centre = self.plateaus.values.mean(axis=0)
        self.search = Search(
            (self.plateaus.values - self._centre) @ self._project,
            self.plateaus.roughness,
            layout.places(self.plateaus.pixels),
            layout.whole,
            self.plateaus.independent,
            rng,
        )

    @cached_property
    def _basis(self) -> Basis:
        """It is centred as the search's is, so that a field means the same in both."""
        basis, centres = Basis.at(self.layout.places(self._pixels), self.layout.whole), self.search.basis.centres
        return Basis(basis.powers, basis.columns + basis.centres - centres, centres)

    def in_bands(self, shading: Shading) -> Shading:
        """One of the search's, in the image's units and from dark to bright."""
        means = shading.means @ self._lift + self._centre
        order = means.mean(axis=1).argsort(kind="stable")
        return Shading(means[order], shading.responses[order] @ self._lift, shading.coefficients)

    def evened(self, shading: Shading) -> Floats:
        """The plateaus' values without the light of one of the search's shadings."""
        light = self.search.values - self.search.evened(shading)
        return self.plateaus.values - light @ self._lift

    def matched(self, own: Shading, means: Floats) -> Shading:
        """The search's light on classes that are given.

        The image may be brighter or darker than they are, but that has a cost, so a class that is
        absent does not take the place of another.
        """
        values, whiten = self.evened(own)[::4], whitening(self.plateaus.noise)

        def nats(gain: float) -> float:
            errors = (values - gain * means[:, None]) @ whiten
            squares = np.square(errors).sum(axis=2).min(axis=0)
            return float(np.log1p(squares / 4).mean() + GAIN_NATS * abs(np.log2(gain)))

        own, lit = self.in_bands(own), means * min(GAINS, key=nats)
        nearest = np.square((lit[:, None] - own.means) @ whiten).sum(axis=2).argmin(axis=1)
        return Shading(lit, own.responses[nearest], own.coefficients)

    def first_optics(self, shading: Shading) -> Optics:
        """With no blur, and with the noise about each pixel's nearest class."""
        lit = shading.means[:, None] + shading.responses[:, None] * shading.field(self._basis)[:, None]
        errors = self._values - lit
        nearest = np.square(errors @ self._project).sum(axis=2).argmin(axis=0)
        errors = errors[nearest, np.arange(len(nearest))]
        return self._optics(shading, errors, (0.0,) * len(self.layout.whole))

    def refitted(self, view: View, shading: Shading, labels: Ints, free: bool) -> tuple[Optics, Shading]:
        """To a label for each site. The means stay as they are unless they are `free`."""
        own = np.eye(len(shading.means), dtype=np.float32).take(labels, axis=0)
        blur = self._blur(view, view.expected(own))
        if view.mask is None:
            image = own.reshape(*view.pixels.shape[:-1], -1)
        else:
            image = np.zeros((*view.mask.shape, own.shape[1]), np.float32)
            image[view.mask] = own
        shares = blurred(image, blur)[*self._pixels.T].astype(float)
        shares /= shares.sum(axis=1, keepdims=True)
        whiten = whitening(view.optics.covariance)
        values, lift = self._values @ whiten, np.linalg.inv(whiten)
        fit = Shading(shading.means @ whiten, shading.responses @ whiten, shading.coefficients)

        def errors() -> Floats:
            return values - shares @ fit.means - fit.field(self._basis)[:, None] * (shares @ fit.responses)

        for _ in range(TURNS):
            squares = np.square(errors()).sum(axis=1)
            trust = 1 / (1 + squares / (OUTLYING * squares.mean() or 1))
            fit = fit.refitted(values, shares, trust, self._basis, fit.terms, free)
        shading = Shading(fit.means @ lift, fit.responses @ lift, fit.coefficients)
        return self._optics(shading, errors() @ lift, blur), shading

    def _optics(self, shading: Shading, errors: Floats, blur: Sequence[float]) -> Optics:
        errors = errors[~is_clipped(self._values)]
        covariance = errors.T @ errors / max(len(errors), 1) + resolution(self._values)
        light = shading.light(self._basis)
        return Optics(shading.means, shading.responses, light, covariance, tuple(blur))

    def _blur(self, view: View, expected: Floats) -> tuple[float, ...]:
        """The sigmas at which the labels' image fits best, whatever its contrast.

        The rows and columns of a plane share one. The planes of a stack have their own.
        """
        wanted = view.pixels[*self._pixels.T].astype(float)
        wanted -= wanted.mean(axis=0)
        errors: dict[tuple[int, ...], float] = {}

        def error(steps: tuple[int, ...]) -> float:
            if steps not in errors:
                found = blurred(expected, [BLURS[step] for step in steps])[*self._pixels.T].astype(float)
                found -= found.mean(axis=0)
                errors[steps] = -(np.vdot(found, wanted) ** 2) / (np.vdot(found, found) or 1)
            return errors[steps]

        best = np.array([BLURS.index(sigma) for sigma in view.optics.blur])
        moves = np.array([[1, 1, 1], [1, 0, 0], [0, 0, 1]] if len(best) == 3 else [[1, 1]])
        for move in moves:
            for step in move, -move:
                while error(tuple(trial := (best + step).clip(0, len(BLURS) - 1))) < error(tuple(best)):
                    best = trial
        return tuple(BLURS[step] for step in best)
