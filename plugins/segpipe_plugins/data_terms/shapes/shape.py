"""The base of the data terms whose model is a curve, a surface or a map between two views."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from segpipe import DataTerm, SegpipeError, Sites
from segpipe.arrays import Bools, Floats
from segpipe.contracts.data_term import Model
from segpipe_plugins.data_terms.shapes.cloud import Box, Cloud, Spread
from segpipe_plugins.data_terms.shapes.noise import Family, Noise

# Along each of its axes, a model's points are even up to PLATEAU standard deviations from their
# mean, and then thin out by FALL bits for each one more.
PLATEAU, FALL = 1.5, 4.0
_WIDTH = 2 * PLATEAU + 2 / (FALL * math.log(2))
LOOSENING = 2.0
REWEIGHTINGS = {"gaussian": 0, "student": 12, "laplace": 200}
# A model is one row: these three, its extent's axes and their offsets, and its shape's parameters.
SIGMA, RATE, SPAN_BITS, AXES = range(4)


class Shape(DataTerm):
    """D = -log2 (the density across the shape x the density along it).

    Write `solve`, `squared_distances` and `explain`, all in the units of a `Cloud`.
    """

    names: ClassVar[tuple[str, ...]]  # Of a point's coordinates.
    along: ClassVar[int]  # The shape's own dimensions.
    freedoms: ClassVar[int]
    least_points: ClassVar[int]
    roundness: ClassVar[float] = 0.02  # An extent's least axis, as a share of its longest.

    noise: Family = "gaussian"
    """How points scatter about a model: gaussian, student or laplace."""
    freedom: float = Field(3.0, gt=0, le=100)
    """Student's degrees of freedom; fewer give heavier tails."""
    sigma: PositiveFloat | None = None
    """The noise, in the points' units. By default each model has its own."""
    usual_noise: PositiveFloat = 0.003
    """What a model of very few points takes its noise for, as a share of the scene's size."""
    least_noise: NonNegativeFloat = 0.0
    """Added to each model's noise, in quadrature, as a share of the scene's size. It keeps a shape
    that is not quite true, such as a wall with some relief, from being split."""
    most_noise: PositiveFloat = 1.0
    """The most that a model's own noise may be, as a share of the scene's size. If several models
    are found and all are at this limit, `fit` doubles it and starts again."""
    threshold: PositiveFloat | None = None
    """RANSAC's cost in place of all this: 0 within this distance, and 1 beyond."""
    extent: float = Field(0.0, ge=0, le=1)
    """How far a model is confined to where its points are: 0 not at all, 1 fully."""
    extent_points: PositiveInt | None = None
    """Among more points than this, `extent` shrinks by the root of their number. Otherwise a shape
    that many points cover unevenly is split into its dense and sparse parts."""
    rate: float = Field(0.0, ge=0, le=1)
    """How far each model has its own rate of points (a Poisson process): a point saves log2(rate),
    and the model pays its rate in nats. It stands in for a threshold; give `outliers` the same."""
    reweightings: NonNegativeInt | None = None
    """Of a fit under heavy tails. By default, enough to converge."""

    @abstractmethod
    def solve(self, cloud: Cloud, weights: Floats, spread: Spread) -> Floats:
        """(groups, parameters) by weighted least squares."""

    @abstractmethod
    def squared_distances(self, shapes: Floats, cloud: Cloud) -> Floats:
        """(shapes, points), as a new array."""

    @abstractmethod
    def explain(self, model: Floats) -> dict[str, Any]:
        """The shape in the user's own coordinates."""

    def is_sound(self, shapes: Floats, spread: Spread) -> Bools | bool:
        """False where the points are degenerate, or the shape impossible."""
        return True

    def prepare(self, sites: Sites, rng: np.random.Generator) -> Self:
        if sites.image is not None:
            raise SegpipeError(f"data term '{self.name}' fits points; use it with `task: fit`")
        share = min(1, (self.extent_points or len(sites)) / len(sites))
        term = self.model_copy(update={"extent": self.extent * math.sqrt(share)})
        return term.knowing(scene=Box.of(sites), samples=None)

    @property
    def scene(self) -> Box:
        scene: Box = self.state["scene"]
        return scene

    def embed(self, samples: Floats) -> Floats:
        return (samples - self.scene.centre) / self.scene.size

    def cloud(self, samples: Floats) -> Cloud:
        """A solver passes the same samples again and again."""
        state = self.state
        if state["samples"] is not samples:
            state["samples"] = samples
            state["cloud"] = Cloud(self.embed(samples).T.copy())
        cloud: Cloud = state["cloud"]
        return cloud

    def scatter(self) -> Noise:
        return Noise(self.noise, self.dimensions() - self.along, self.freedom)

    def dimensions(self) -> int:
        return len(self.names)

    def fit(self, samples: Floats, weights: Floats) -> Model | None:
        return self.fit_many(samples, weights[None])[0]

    def fit_many(
        self, samples: Floats, weights: Floats, like: Sequence[Model] | None = None
    ) -> list[Model | None]:
        cloud = self.cloud(samples)
        noise = self.scatter()
        weights = weights.astype(float, order="C")
        whole = spread = cloud.spread(weights)
        robust, fixed = weights, (self.sigma or 0) / self.scene.size
        turns = REWEIGHTINGS[noise.family] if self.reweightings is None else self.reweightings
        with np.errstate(all="ignore"):  # A degenerate group gives NaN, and so no model.
            for turn in range(1 + turns):
                spread = cloud.spread(robust) if turn else whole
                shapes = self.solve(cloud, robust, spread)
                squares = self.squared_distances(shapes, cloud)
                sigmas, robust = noise.estimate(
                    squares, weights, self.freedoms, self.usual_noise, fixed
                )
            if not fixed:
                sigmas = np.minimum(np.hypot(sigmas, self.least_noise), self.most_noise)
            extents = self.extents(shapes, whole, sigmas)
            models = np.column_stack([sigmas, whole.counts, *extents, shapes])
            sound = np.isfinite(models.sum(axis=1)) & self.is_sound(shapes, whole)
        sound &= np.count_nonzero(weights, axis=1) >= self.least_points
        return [model if is_sound else None for model, is_sound in zip(models, sound, strict=True)]

    def loosened(self, models: Sequence[Model]) -> Self | None:
        if self.sigma or any(model[SIGMA] < self.most_noise for model in models):
            return None
        looser = self.model_copy(update={"most_noise": LOOSENING * self.most_noise})
        return looser.knowing(**self.state)

    def extents(self, shapes: Floats, spread: Spread, sigmas: Floats) -> tuple[Floats, Floats]:
        """log2 of each model's size, and the rows that give a point's place in it."""
        variances, axes = np.linalg.eigh(spread.covariances)
        variances, axes = variances[:, -self.along :], axes.mT[:, -self.along :]
        floor = self.roundness**2 * variances[:, -1] + sigmas**2
        deviations = np.sqrt((variances + floor[:, None]) * (1 + 2 / spread.counts[:, None]))
        axes = axes / deviations[..., None]
        rows = np.concatenate([axes, -axes @ spread.means[..., None]], axis=2)
        return np.log2(_WIDTH * deviations).sum(axis=1), rows.reshape(len(rows), -1)

    def shapes_of(self, models: Floats) -> Floats:
        return models[..., AXES + self.along * (self.dimensions() + 1) :]

    def axes_of(self, models: Floats) -> Floats:
        size = self.dimensions() + 1
        return models[..., AXES : AXES + self.along * size].reshape(-1, size)

    def costs(self, model: Model, samples: Floats) -> Floats:
        return self.cost_table([model], samples)[:, 0]

    def cost_table(self, models: Sequence[Model], samples: Floats) -> Floats:
        if self.threshold:
            return (self.residual_table(models, samples) > self.threshold).astype(float)
        rows = np.array(models)
        cloud = self.cloud(samples)
        scene = self.scene
        noise = self.scatter()
        bits = noise.bits(self.squared_distances(self.shapes_of(rows), cloud), rows[:, SIGMA])
        # Wherever a model says nothing, a point may be anywhere in the scene.
        side = scene.bits / len(scene.centre) - math.log2(scene.size)
        own = scene.bits - side * (noise.dimensions + self.extent * self.along)
        own = own + self.extent * rows[:, SPAN_BITS] - self.rate * np.log2(rows[:, RATE])
        if self.extent:
            axes = self.axes_of(rows)
            places = axes[:, :-1] @ cloud.points
            places += axes[:, -1:]
            np.maximum(np.abs(places, out=places), PLATEAU, out=places)
            beyond = places.reshape(len(rows), self.along, -1).sum(axis=1)
            beyond *= self.extent * FALL
            bits += beyond
            own -= self.extent * FALL * PLATEAU * self.along
        bits += own[:, None]
        return bits.T

    def residuals(self, model: Model, samples: Floats) -> Floats:
        return self.residual_table([model], samples)[:, 0]

    def residual_table(self, models: Sequence[Model], samples: Floats) -> Floats:
        squares = self.squared_distances(self.shapes_of(np.array(models)), self.cloud(samples))
        return np.sqrt(squares, out=squares).T * self.scene.size

    def model_bits(self, models: Sequence[Model]) -> Floats:
        return np.array([model[RATE] * self.rate / math.log(2) for model in models])

    def share_weight(self) -> float:
        return self.rate

    def coordinates(self) -> tuple[str, ...]:
        return self.names

    def sample_size(self) -> int:
        return self.least_points

    def parameter_count(self, model: Model) -> float:
        return self.freedoms + (self.sigma is None and self.threshold is None)

    def describe(self, model: Model) -> dict[str, Any]:
        return {"kind": self.name} | self.explain(model) | {"sigma": model[SIGMA] * self.scene.size}
