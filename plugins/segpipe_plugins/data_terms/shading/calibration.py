"""Fitting the optics of one image: first to its plateaus, and then to a labelling of it."""

from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from segpipe.arrays import Bools, Floats, Ints
from segpipe_plugins.data_terms.shading.distances import (
    nearest,
    separation,
    squared_distances,
    whitening,
)
from segpipe_plugins.data_terms.shading.layout import Layout
from segpipe_plugins.data_terms.shading.light import Shading
from segpipe_plugins.data_terms.shading.optics import Optics, View, best_blur, blurred
from segpipe_plugins.data_terms.shading.plateaus import (
    Plateaus,
    despiked,
    drawn,
    is_clipped,
    resolution,
    white_noise,
)
from segpipe_plugins.data_terms.shading.search import Search

OUTLYING = 16.0  # At this multiple of the mean squared error, a pixel counts half.
OVERSHOOT = 1  # Steps of blur. Labels that allow for none show too little of it.
CLEAR_STEP = 3.5  # Between two classes, in units of the noise.
TURNS = 3  # Of least squares in each refit.
ROUNDS = 5  # Of labelling and refitting, at most.
SETTLED = 0.03  # They end once no mean moves by this share of the least step between two.
UNEXPLAINED = 0.25  # A blur may leave this share of the errors that go beyond white noise,
NEARLY_WHITE = 1.5  # or errors of this multiple of its variance.
GAINS = np.exp2(np.linspace(-1, 1, 161))  # Of the whole image, against means that are given.
# For each pixel: what it costs to assume such a gain, or fewer classes; and each factor of two.
GAIN_NATS, OCTAVE_NATS = 0.2, 1.0
MATCHED = 1000  # About so many plateaus choose that gain.


class Fit(NamedTuple):
    optics: Optics
    shading: Shading  # The same classes and light, in the form that is refitted.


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
        self._with_blur = with_blur
        counted = np.ones(image.shape[:-1], bool) if mask is None else mask
        counted = counted if layout.inner is None else counted & layout.inner
        self._pixels = drawn(counted, rng)
        image = despiked(image, self._pixels)
        self._view = partial(View.of, image, mask, layout)
        self._values = image[*self._pixels.T].astype(float)
        self._plateaus = Plateaus.of(image, self._pixels, int(counted.sum()), rng)
        self._white = white_noise(image, self._pixels) + resolution(self._values)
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
            squares = [squared_distances(values, gain * white).min(axis=0) for gain in GAINS]
            nats = np.log1p(np.array(squares) / 4).mean(axis=1)
            nats += GAIN_NATS * (GAINS != 1) + OCTAVE_NATS * abs(np.log2(GAINS))
            lit = means * GAINS[nats.argmin()]
            responses = own.responses[nearest(lit @ whiten, own.means @ whiten)]
            bias = GAIN_NATS * (len(own.means) < len(means))
            found.append((nats.min() + bias, Shading(lit, responses, own.coefficients)))
        return min(found, key=itemgetter(0))[1]

    def fitted(self, shading: Shading, labels: Callable[[View], Ints], free: bool) -> Optics:
        """By labelling and refitting in turns. The means stay as they are unless they are `free`.

        A blur must explain most of the errors that white noise does not. Otherwise the classes vary
        in themselves, and undoing a blur would render that as a dither of other classes.
        """
        field, whiten = shading.field(self._basis)[:, None], whitening(self._plateaus.noise)
        lit = shading.means[:, None] + shading.responses[:, None] * field
        errors, none = _errors(self._values, lit, whiten), (0.0,) * self._pixels.shape[1]
        view = self._view(self._optics(shading, errors, none))
        first = labels(view)
        sharp = self._refitted(view, shading, first, none, free)
        is_clear = not _hides_layers(sharp.optics)
        if self._with_blur and any(blur := self._blur(view, first, OVERSHOOT * is_clear)):
            soft = self._refitted(view, shading, first, blur, free)
            soft = self._settled(soft, labels, free, with_blur=is_clear)
            ratios = (
                np.linalg.solve(self._white, each.optics.covariance) for each in (sharp, soft)
            )
            before, after = (np.linalg.eigvals(ratio).real.max() for ratio in ratios)
            if after < max(NEARLY_WHITE, 1 + UNEXPLAINED * (before - 1)):
                return soft.optics
        return self._settled(sharp, labels, free, with_blur=False).optics

    def _settled(
        self, fit: Fit, labels: Callable[[View], Ints], free: bool, with_blur: bool
    ) -> Fit:
        for _ in range(ROUNDS):
            before, view = fit.optics, self._view(fit.optics)
            found = labels(view)
            blur = self._blur(view, found) if with_blur else before.blur
            fit = self._refitted(view, fit.shading, found, blur, free)
            moves = np.linalg.norm(fit.optics.means - before.means, axis=1).max()
            if blur == before.blur and moves <= SETTLED * (separation(before.means) or np.inf):
                break
        return fit

    def _refitted(
        self, view: View, shading: Shading, labels: Ints, blur: tuple[float, ...], free: bool
    ) -> Fit:
        """To a label for each site, under this blur."""
        image = view.spread(_one_hot(labels, view))
        shares = (blurred(image, blur) if any(blur) else image)[*self._pixels.T].astype(float)
        shares /= shares.sum(axis=1, keepdims=True)
        whiten = whitening(view.optics.covariance)
        values, lift = self._values @ whiten, np.linalg.inv(whiten)
        fit = Shading(shading.means @ whiten, shading.responses @ whiten, shading.coefficients)

        def errors() -> Floats:
            light = fit.field(self._basis)[:, None] * (shares @ fit.responses)
            return np.asarray(values - shares @ fit.means - light)

        for _ in range(TURNS):
            squares = np.square(errors()).sum(axis=1)
            trust = 1 / (1 + squares / (OUTLYING * squares.mean() or 1))
            fit = fit.refitted(values, shares, trust, self._basis, fit.terms, free)
        shading = Shading(fit.means @ lift, fit.responses @ lift, fit.coefficients)
        return Fit(self._optics(shading, errors() @ lift, blur), shading)

    def _optics(self, shading: Shading, errors: Floats, blur: tuple[float, ...]) -> Optics:
        errors = errors[~is_clipped(self._values)]
        covariance = errors.T @ errors / max(len(errors), 1) + resolution(self._values)
        light = shading.light(self._basis)
        return Optics(shading.means, shading.responses, light, covariance, blur)

    def _blur(self, view: View, labels: Ints, overshoot: int = 0) -> tuple[float, ...]:
        if len(view.means) == 1:
            return view.optics.blur
        return best_blur(view, view.expected(_one_hot(labels, view)), self._pixels, overshoot)


def _hides_layers(optics: Optics) -> bool:
    """Whether noise makes a thin layer of a middle class look like a wider blur between two others.

    Each refit of the blur could then erase more of that layer.
    """
    white = optics.means @ whitening(optics.covariance)
    return len(white) > 2 and separation(white) < CLEAR_STEP


def _one_hot(labels: Ints, view: View) -> Floats:
    return np.eye(len(view.means), dtype=np.float32).take(labels, axis=0)


def _errors(values: Floats, means: Floats, whiten: Floats) -> Floats:
    """From the nearest of (classes, bands) means, or of (classes, values, bands) ones."""
    errors = values - means.reshape(len(means), -1, values.shape[1])
    return errors[np.square(errors @ whiten).sum(axis=2).argmin(axis=0), np.arange(len(values))]
