"""Fitting the optics of one image: first to its plateaus, and then to a labelling of it."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter

import numpy as np
from scipy.spatial.distance import cdist

from segpipe.arrays import Bools, Floats, Ints
from segpipe_plugins.data_terms.shading.layout import Layout
from segpipe_plugins.data_terms.shading.light import Shading
from segpipe_plugins.data_terms.shading.optics import Optics, View, blurred, whitening
from segpipe_plugins.data_terms.shading.plateaus import Plateaus, drawn, is_clipped, resolution
from segpipe_plugins.data_terms.shading.search import Search

BLURS = 0, 0.35, 0.5, 0.6, 0.7, 0.85, 1.0, 1.2, 1.5, 1.8, 2.2, 2.7  # Sigmas, in pixels.
OUTLYING = 16.0  # At this multiple of the mean squared error, a pixel counts half.
OVERSHOOT = 1  # Steps of blur. Labels that allow for none show too little of it.
TURNS = 3
ROUNDS = 5  # Of labelling and refitting, at most. They end once the blur stays the same.
GAINS = np.exp2(np.linspace(-1, 1, 161))  # Of the whole image, against means that are given.
# For each pixel: what any such gain must save, and how much more for a factor of two.
GAIN_NATS, OCTAVE_NATS = 0.2, 1.0
MATCHED = 1000  # About so many plateaus choose that gain.


class Calibration:
    """Of a (..., bands) image, whose `mask` holds the sites."""

    def __init__(
        self,
        image: Floats,
        mask: Bools | None,
        layout: Layout,
        with_light: bool,
        with_blur: bool,
        rng: np.random.Generator,
    ) -> None:
        self._view = partial(View.of, image, mask, layout)
        self._blurs = BLURS if with_blur else BLURS[:1]
        counted = np.ones(image.shape[:-1], bool) if mask is None else mask
        counted = counted if layout.inner is None else counted & layout.inner
        self._pixels = drawn(counted, rng)
        self._values = image[*self._pixels.T].astype(float)
        self._plateaus = Plateaus.of(image, self._pixels, int(counted.sum()), rng)
        places = layout.places(self._plateaus.pixels)
        self.search = Search(self._plateaus, places, layout.whole, with_light, rng)
        self._basis = self.search.basis.moved_to(layout.places(self._pixels))

    def evened(self, most: int, label_bits: float) -> tuple[Plateaus, Floats]:
        """The plateaus without the light that suits their own classes, and those classes' means."""
        own = self.search.best(most, label_bits)
        values = self._plateaus.values - self.search.light_in_bands(own)
        return self._plateaus._replace(values=values), self.search.in_bands(own).means

    def matched(self, means: Floats, label_bits: float) -> Shading:
        """Classes that are given, under the light that the plateaus show by themselves.

        The whole image may be brighter or darker than they are. That has a cost, so that a class
        which is absent does not take the place of another.
        """
        search, found = self.search, []
        owns = search.best(len(means), label_bits), search.with_classes(len(means))
        evened = [self._plateaus.values - search.light_in_bands(own) for own in owns]
        errors = _errors(evened[1], search.in_bands(owns[1]).means, whitening(self._plateaus.noise))
        whiten = whitening(errors.T @ errors / len(errors) + self._plateaus.noise)
        for own, values in zip(map(search.in_bands, owns), evened, strict=True):
            values, white = values[:: 1 + len(values) // MATCHED] @ whiten, means @ whiten
            squares = [cdist(values, gain * white, "sqeuclidean").min(axis=1) for gain in GAINS]
            nats = np.log1p(np.array(squares) / 4).mean(axis=1)
            nats += GAIN_NATS * (GAINS != 1) + OCTAVE_NATS * abs(np.log2(GAINS))
            lit = means * GAINS[nats.argmin()]
            nearest = cdist(lit @ whiten, own.means @ whiten).argmin(axis=1)
            found.append((nats.min(), Shading(lit, own.responses[nearest], own.coefficients)))
        return min(found, key=itemgetter(0))[1]

    def fitted(self, shading: Shading, labels: Callable[[View], Ints], free: bool) -> Optics:
        """By labelling and refitting in turns. The means stay as they are unless they are `free`."""
        field, whiten = shading.field(self._basis)[:, None], whitening(self._plateaus.noise)
        lit = shading.means[:, None] + shading.responses[:, None] * field
        optics = self._optics(
            shading, _errors(self._values, lit, whiten), (0,) * self._pixels.shape[1]
        )
        for turn in range(ROUNDS):
            view = self._view(optics)
            optics, shading = self._refitted(view, shading, labels(view), free, turn)
            if turn and optics.blur == view.optics.blur:
                break
        return optics

    def _refitted(
        self, view: View, shading: Shading, labels: Ints, free: bool, turn: int
    ) -> tuple[Optics, Shading]:
        own = np.eye(len(shading.means), dtype=np.float32).take(labels, axis=0)
        blur = self._blur(view, view.expected(own), turn)
        image = np.zeros((*view.pixels.shape[:-1], own.shape[1]), np.float32)
        image[... if view.mask is None else view.mask] = (
            own if view.mask is not None else own.reshape(image.shape)
        )
        shares = blurred(image, blur)[*self._pixels.T].astype(float)
        shares /= shares.sum(axis=1, keepdims=True)
        whiten = whitening(view.optics.covariance)
        values, lift = self._values @ whiten, np.linalg.inv(whiten)
        fit = Shading(shading.means @ whiten, shading.responses @ whiten, shading.coefficients)

        def errors() -> Floats:
            light = fit.field(self._basis)[:, None] * (shares @ fit.responses)
            return values - shares @ fit.means - light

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

    def _blur(self, view: View, expected: Floats, turn: int) -> tuple[float, ...]:
        """The sigmas at which the labels' image fits best, whatever its contrast.

        The rows and columns of a plane share one. The planes of a stack have their own.
        """
        wanted = view.pixels[*self._pixels.T].astype(float)
        wanted -= wanted.mean(axis=0)
        errors: dict[tuple[int, ...], float] = {}

        def error(steps: tuple[int, ...]) -> float:
            if steps not in errors:
                found = blurred(expected, [BLURS[step] for step in steps])[*self._pixels.T].astype(
                    float
                )
                found -= found.mean(axis=0)
                errors[steps] = -(np.vdot(found, wanted) ** 2) / (np.vdot(found, found) or 1)
            return errors[steps]

        best = np.array([BLURS.index(sigma) for sigma in view.optics.blur])
        moves = np.array([[1, 1, 1], [1, 0, 0], [0, 0, 1]] if len(best) == 3 else [[1, 1]])
        for move in moves:
            for step in move, -move:
                while error(tuple(trial := (best + step).clip(0, len(self._blurs) - 1))) < error(
                    tuple(best)
                ):
                    best = trial
        if not turn and len(view.means) > 1:
            best = (best + OVERSHOOT * (best > 0)).clip(max=len(self._blurs) - 1)
        return tuple(BLURS[step] for step in best * (len(view.means) > 1))


def _errors(values: Floats, means: Floats, whiten: Floats) -> Floats:
    """From the nearest of (classes, bands) means, or of (classes, values, bands) ones."""
    errors = values - means.reshape(len(means), -1, values.shape[1])
    return errors[np.square(errors @ whiten).sum(axis=2).argmin(axis=0), np.arange(len(values))]
