import math
from typing import Literal, Self

import numpy as np
from pydantic import PositiveFloat

from segpipe import Model, Sites, TangentTerm
from segpipe.arrays import Floats
from segpipe_plugins.data_terms.tangents.quadrics import local_fits
from segpipe_plugins.data_terms.tangents.scale import Scale

LEAST_SUPPORT = 36  # Neighbours that a first tangent is fitted to.
CYCLE = 8  # Of moves: so many make a round of every kind of suggestion.


class Tangent(TangentTerm):
    """Each point lies near its own tangent line or plane: D = distance^2 / (2 sigma^2) in nats.

    A model is a unit normal and a constant, for coordinates about the points' mean.
    """

    name = "tangent"

    dimensions: Literal[2, 3] = 2
    """The points' dimensions: 2 for curves in the plane, or 3 for surfaces in space."""
    sigma: PositiveFloat | None = None
    """The noise in the points' units, which is estimated by default. Larger smooths more."""
    outlier: PositiveFloat = 3.8
    """The distance, in sigmas, at which a point costs as much as an outlier. Larger gives fewer."""

    _scale: Scale
    _centre: Floats
    _sigma: float
    _turn: int = 0  # How many suggestions it has made since `first_tangents`.

    def coordinates(self) -> tuple[str, ...]:
        return ("x", "y", "z")[: self.dimensions]

    def prepare(self, sites: Sites, rng: np.random.Generator) -> Self:
        term = self.model_copy()
        term._scale, term._centre = Scale.of(sites), sites.samples.mean(axis=0)
        term._sigma = self.sigma or term._scale.noise.sigma
        return term

    def fit(self, samples: Floats, weights: Floats) -> Model | None:
        points = samples - self._centre
        mean = np.average(points, axis=0, weights=weights)
        normal = np.linalg.eigh((points - mean).T * weights @ (points - mean))[1][:, 0]
        return np.append(normal, -normal @ mean)

    def costs(self, model: Model, samples: Floats) -> Floats:
        return self._bits((samples - self._centre) @ model[:-1] + model[-1])

    def own_costs(self, tangents: Floats) -> Floats:
        points = self._scale.points
        distances = np.einsum("sa,sa->s", tangents[:, :-1], points) + tangents[:, -1]
        return self._bits(np.nan_to_num(distances, nan=self.outlier * self._sigma))

    def first_tangents(self, rng: np.random.Generator) -> Floats:
        scale = self._scale
        self._turn = 0
        nearest = scale.nearest[:, : max(2 * scale.noise.near, LEAST_SUPPORT)]
        tangents, _ = local_fits(scale.points, nearest, None, self._sigma)
        tangents[self.own_costs(tangents) > self.own_costs(tangents * np.nan)] = np.nan
        return tangents

    def suggest(self, tangents: Floats, progress: float, rng: np.random.Generator) -> Floats:
        """In turn: outliers; in each cell, one point's tangent; and smooth fits, wide or narrow."""
        scale, sigma, turn = self._scale, self._sigma, self._turn
        self._turn += 1
        if turn % CYCLE == 0:
            return tangents * np.nan
        if turn % CYCLE == CYCLE - 1:
            support = scale.nearest.shape[1] // (3 if turn // CYCLE % 3 == 1 else 1)
            return local_fits(scale.points, scale.nearest[:, :support], tangents, sigma)[0]
        # A point's cell is that of the first seed among its neighbours.
        size = rng.uniform(1, 5) * scale.noise.near
        seeds = (rng.random(len(tangents)) < 1 / size) & np.isfinite(tangents[:, 0])
        firsts = seeds[scale.nearest].argmax(axis=1)
        chosen = scale.nearest[np.arange(len(firsts)), firsts]
        donors, cells = np.unique(chosen, return_inverse=True)
        if turn % 2:
            flats, _ = local_fits(scale.points, scale.nearest[donors], tangents, sigma, False)
            return flats[cells]
        return np.asarray(tangents[donors][cells])

    def _bits(self, distances: Floats) -> Floats:
        return np.asarray((distances / self._sigma) ** 2 / math.log(4))
