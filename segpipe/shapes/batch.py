"""The base of the data terms whose model is a curve, a surface or a map between two views."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from segpipe.arrays import Bools, Floats
from segpipe.contracts.data_term import DataTerm, Model
from segpipe.errors import SegpipeError
from segpipe.shapes.cloud import Box, Cloud, Spread
from segpipe.shapes.noise import Family, Noise
from segpipe.sites import Sites

# Along each of its axes, a model's points are even up to so many standard deviations from their
# mean, and then thin out.
PLATEAU = 1.5
LOOSENING = 2.0
REWEIGHTINGS = {"gaussian": 0, "student": 12, "laplace": 200}
# A model is one row: these three, its extent's axes and their offsets, and its shape's parameters.
SIGMA, RATE, SPAN_BITS, AXES = range(4)


class BatchShape(DataTerm):
    """D = -log2 (the density across the shape x the density along it).

    The form of `Shape` that fits many groups in one call, as the built-in shapes do. Write `solve`,
    `squared_distances` and `explain`, all in the units of a `Cloud`.
    """

    columns: ClassVar[tuple[str, ...]] = ("x", "y")
    """The names of a point's coordinates."""
    least_points: ClassVar[int]
    """The fewest points that determine a shape."""
    codimension: ClassVar[int] = 1
    """In how many directions a point can leave the shape: 2 for a curve in space."""
    freedoms: ClassVar[int | None] = None
    """Its degrees of freedom. By default, `least_points` times the codimension."""
    fall: ClassVar[float] = 4.0  # Bits for each deviation beyond the plateau.
    roundness: ClassVar[float] = 0.02  # An extent's least axis, as a share of its longest.

    noise: Family = "gaussian"
    """The distribution of the points about a model. Student's and Laplace's forgive stray
    points."""
    freedom: float = Field(3.0, gt=0, le=100)
    """Student's degrees of freedom; fewer give heavier tails."""
    sigma: PositiveFloat | None = None
    """The standard deviation of the noise, in the points' units. By default each model has its
    own."""
    usual_noise: PositiveFloat = 0.003
    """The noise that a model of very few points assumes, as a share of the scene's size. Raise it
    for noisy data."""
    least_noise: NonNegativeFloat = 0.0
    """A share of the scene's size that is added to each model's noise, in quadrature. Raise it if a
    shape that is not quite true, such as a wall with some relief, is split."""
    most_noise: PositiveFloat = 1.0
    """The largest noise that a model may have, as a share of the scene's size. Lower it if clutter
    forms wide models. If several models are found and all are at this limit, `fit` doubles it."""
    threshold: PositiveFloat | None = None
    """A distance in the points' units, which replaces the likelihood by RANSAC's cost: 0 within it,
    and 1 beyond. Larger takes more points."""
    extent: float = Field(0.0, ge=0, le=1)
    """How far a model is confined to where its points are, from 0 (not at all) to 1 (fully). More
    separates collinear segments."""
    extent_points: PositiveInt | None = None
    """Among more points than this, `extent` shrinks by the root of their number. Lower it if a
    shape is split into its dense and sparse parts."""
    rate: float = Field(0.0, ge=0, le=1)
    """How far each model has its own rate of points (a Poisson process), from 0 to 1: a point saves
    log2(rate), and the model pays its rate in nats. At 1, no threshold is needed."""
    reweightings: NonNegativeInt | None = None
    """The number of reweighted fits under heavy tails. Fewer are quicker; the default converges."""

    _scene: Box
    _samples: Floats
    _cloud: Cloud

    @abstractmethod
    def solve(self, cloud: Cloud, weights: Floats, spread: Spread) -> Floats:
        """(groups, parameters) by weighted least squares."""

    @abstractmethod
    def squared_distances(self, shapes: Floats, cloud: Cloud) -> Floats:
        """(shapes, points), as a new array."""

    @abstractmethod
    def explain(self, model: Model) -> dict[str, Any]:
        """The shape in the user's own coordinates."""

    def is_sound(self, shapes: Floats, spread: Spread) -> Bools | bool:
        """False where the points are degenerate, or the shape impossible."""
        return True

    def prepare(self, sites: Sites, rng: np.random.Generator) -> Self:
        if sites.image is not None:
            raise SegpipeError(f"data term '{self.name}' fits points; use it with `task: fit`")
        share = min(1, (self.extent_points or len(sites)) / len(sites))
        term = self.model_copy(update={"extent": self.extent * math.sqrt(share)})
        term._scene, term._samples = Box.of(sites), sites.samples
        term._cloud = Cloud(term.embed(sites.samples).T.copy())
        return term

    @property
    def scene(self) -> Box:
        """The box that the input's points fill."""
        return self._scene

    def embed(self, samples: Floats) -> Floats:
        """Points in the units of a `Cloud`."""
        scene = self.scene
        return (samples - scene.centre) / scene.size

    def cloud(self, samples: Floats) -> Cloud:
        """These points as a `Cloud`. That of the whole input is made once."""
        return self._cloud if samples is self._samples else Cloud(self.embed(samples).T.copy())

    def scatter(self) -> Noise:
        """The distribution of the points' distances from a shape."""
        return Noise(self.noise, self.dimensions() - self.own_dimensions(), self.freedom)

    def dimensions(self) -> int:
        """How many coordinates the points of a `Cloud` have."""
        return len(self.columns)

    def own_dimensions(self) -> int:
        """1 for a curve, and 2 for a surface."""
        return self.dimensions() - self.codimension

    def window_axes(self) -> int:
        """Along how many of its points' principal axes a model is confined."""
        return self.own_dimensions()

    def _freedoms(self) -> int:
        return self.freedoms or self.least_points * self.codimension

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
                    squares, weights, self._freedoms(), self.usual_noise, fixed
                )
            if not fixed:
                sigmas = np.minimum(np.hypot(sigmas, self.least_noise), self.most_noise)
            extents = self.extents(shapes, whole, sigmas)
            models, rows = self._models([sigmas, whole.counts, *extents], shapes)
            sound = np.isfinite(rows.sum(axis=1)) & self.is_sound(shapes, whole)
        sound &= np.count_nonzero(weights, axis=1) >= self.least_points
        return [model if is_sound else None for model, is_sound in zip(models, sound, strict=True)]

    def loosened(self, models: Sequence[Model]) -> Self | None:
        if self.sigma or (self.rows_of(models)[:, SIGMA] < self.most_noise).any():
            return None
        return self.model_copy(update={"most_noise": LOOSENING * self.most_noise})

    def extents(self, shapes: Floats, spread: Spread, sigmas: Floats) -> tuple[Floats, Floats]:
        """log2 of each model's size, and the rows that give a point's place in it."""
        variances, axes = np.linalg.eigh(spread.covariances)
        variances, axes = variances[:, -self.window_axes() :], axes.mT[:, -self.window_axes() :]
        floor = self.roundness**2 * variances[:, -1] + sigmas**2
        deviations = np.sqrt((variances + floor[:, None]) * (1 + 2 / spread.counts[:, None]))
        axes = axes / deviations[..., None]
        rows = np.concatenate([axes, -axes @ spread.means[..., None]], axis=2)
        width = 2 * PLATEAU + 2 / (self.fall * math.log(2))
        return np.log2(width * deviations).sum(axis=1), rows.reshape(len(rows), -1)

    def rows_of(self, models: Sequence[Model]) -> Floats:
        """The models as the rows of one array."""
        return np.array(models)

    def shapes_of(self, rows: Floats) -> Floats:
        """What `solve` gave for a model, or for rows of them."""
        return rows[..., AXES + self.window_axes() * (self.dimensions() + 1) :]

    def axes_of(self, rows: Floats) -> Floats:
        """What `extents` gave: each row maps a point, and a 1, to its place along one axis."""
        size = self.dimensions() + 1
        return rows[..., AXES : AXES + self.window_axes() * size].reshape(-1, size)

    def _squares(self, models: Sequence[Model], rows: Floats, cloud: Cloud) -> Floats:
        return self.squared_distances(self.shapes_of(rows), cloud)

    def _models(self, columns: list[Floats], shapes: Floats) -> tuple[Sequence[Model], Floats]:
        """The models, and the numbers in them."""
        rows = np.column_stack([*columns, shapes])
        return list(rows), rows

    def costs(self, model: Model, samples: Floats) -> Floats:
        return self.cost_table([model], samples)[:, 0]

    def cost_table(self, models: Sequence[Model], samples: Floats) -> Floats:
        if self.threshold:
            return (self.residual_table(models, samples) > self.threshold).astype(float)
        rows = self.rows_of(models)
        cloud = self.cloud(samples)
        scene = self.scene
        noise = self.scatter()
        bits = noise.bits(self._squares(models, rows, cloud), rows[:, SIGMA])
        # Wherever a model says nothing, a point may be anywhere in the scene.
        side = scene.bits / len(scene.centre) - math.log2(scene.size)
        unsaid = scene.bits - side * (noise.dimensions + self.extent * self.own_dimensions())
        own = unsaid + self.extent * rows[:, SPAN_BITS] - self.rate * np.log2(rows[:, RATE])
        if self.extent:
            axes = self.axes_of(rows)
            places = axes[:, :-1] @ cloud.points
            places += axes[:, -1:]
            np.maximum(np.abs(places, out=places), PLATEAU, out=places)
            beyond = places.reshape(len(rows), self.window_axes(), -1).sum(axis=1)
            beyond *= self.extent * self.fall
            bits += beyond
            own -= self.extent * self.fall * PLATEAU * self.window_axes()
        bits += own[:, None]
        return bits.T

    def residuals(self, model: Model, samples: Floats) -> Floats:
        return self.residual_table([model], samples)[:, 0]

    def residual_table(self, models: Sequence[Model], samples: Floats) -> Floats:
        squares = self._squares(models, self.rows_of(models), self.cloud(samples))
        return np.sqrt(squares, out=squares).T * self.scene.size

    def model_bits(self, models: Sequence[Model]) -> Floats:
        return (
            self.rows_of(models)[:, RATE] * self.rate / math.log(2) if len(models) else np.empty(0)
        )

    def share_weight(self) -> float:
        return self.rate

    def coordinates(self) -> tuple[str, ...]:
        return self.columns

    def sample_size(self) -> int:
        return self.least_points

    def parameter_count(self, model: Model) -> float:
        return self._freedoms() + (self.sigma is None and self.threshold is None)

    def describe(self, model: Model) -> dict[str, Any]:
        sigma = self.rows_of([model])[0, SIGMA] * self.scene.size
        return {"kind": self.name} | self.explain(model) | {"sigma": sigma}
