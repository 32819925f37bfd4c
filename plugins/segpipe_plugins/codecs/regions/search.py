"""Choosing the regions L and the simplified image J of one tile.

    E(J, L) = bits(J given L) + bits(L) + bits(models) + lambda x distortion(J, I)

J's colours come from a palette. With J fixed, the rest is the config's own energy, which its solver
minimises. With L fixed, each pixel takes the palette colour that is cheapest in bits and distortion
together, and each palette colour moves to the middle of its pixels.
"""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, cast

import numpy as np
from pydantic import SkipValidation

from segpipe import AdditiveTerm, DataTerm, Energy, Model, Pipeline, SegpipeError, Sites, Solution
from segpipe.arrays import Array, Floats, Ints, Matrix
from segpipe.groups import by_label, compact
from segpipe.jit import kernel

MOST_COLOURS = 4096
COARSEST_STEP = 86  # Three levels for each channel.
RECOLOURINGS = 3  # Of J and the models, between two solutions for L; they are far cheaper.
# A colour that a model rules out costs this many bits, about what the file spends on a surprise.
SURPRISE = 32.0


class Simplified(NamedTuple):
    pixels: Array
    labels: Ints
    description_length: float  # E without its distortion.


class OnPalette(AdditiveTerm):
    """A colour term as a code for a palette: its probabilities, scaled to sum to one over it.

    A sample is a colour's index. Costs are then real code lengths, however coarse the palette is.
    """

    name: ClassVar[str] = "on_palette"

    term: SkipValidation[DataTerm]
    palette: Any  # (colours, channels), in the term's own features.
    indices: Any

    def samples(self, sites: Sites) -> Floats:
        return np.asarray(self.indices)[:, None]

    def statistics(self, samples: Floats) -> Matrix:
        return by_label(samples[:, 0].astype(np.intp), len(self.palette)).T

    def estimate(self, sums: Floats) -> Sequence[Model] | Array:
        if isinstance(self.term, AdditiveTerm):
            return self.term.estimate(sums @ self.term.statistics(self.palette))
        return [self.term.fit(self.palette[counts > 0], counts[counts > 0]) for counts in sums]

    def coefficients(self, models: Sequence[Model] | Array) -> Floats:
        """(models, colours) code lengths. They are all alike where no model could be fitted."""
        bits = np.zeros((len(models), len(self.palette)))
        if rows := [row for row, model in enumerate(models) if model is not None]:
            bits[rows] = self.term.cost_table([models[row] for row in rows], self.palette).T
        bits = np.minimum(bits, 1e30)
        bits = np.minimum(bits - bits.min(axis=1, keepdims=True), SURPRISE).astype(np.float32)
        return np.asarray(bits + np.log2(np.exp2(-bits).sum(axis=1, keepdims=True)))

    def parameter_count(self, model: Model) -> float:
        return self.term.parameter_count(model)

    def centre(self, model: Model) -> Floats:
        return self.term.centre(model)


def simplify(
    pixels: Array, unit: float, lambda_: float | None, power: int, rounds: int, pipeline: Pipeline
) -> Simplified:
    """Minimise E for (height, width, 1 or 3) pixels.

    A `lambda_` of None allows no distortion. Distortion is the sum of each channel's
    difference, in multiples of `unit`, to that `power`.
    """
    names = {name for term in pipeline.data_terms for name in term.features}
    if any(each.name in names and not each.pointwise for each in pipeline.features):
        raise SegpipeError(
            "the regions codec needs a data term on colours, not texture or position"
        )
    sites = Sites.of_image((pixels / unit).astype(np.float32))
    palette, indices = _first_palette(pixels.reshape(len(sites), -1), unit, lambda_, power)
    sites.offer(pipeline.features)
    energy = Energy.of(sites, _code(palette, indices, pipeline), pipeline.regularizers)
    solution = pipeline.solve(energy)
    for turn in range(rounds):
        if lambda_ is None:
            break
        if turn:
            solution = pipeline.solve(energy, solution)
        for _ in range(RECOLOURINGS):
            bits = cast(OnPalette, energy.term).coefficients(solution.models)
            order, labels = bits.argsort(axis=1).astype(np.int32), solution.labels.astype(np.int32)
            _choose_colours(sites.samples, labels, palette, bits, order, lambda_, power, indices)
            indices = compact(indices)[1]
            palette = _middles(sites.samples, indices, unit, power)
            energy = energy.with_term(_code(palette, indices, pipeline))
            solution = _refitted(energy, solution)
    simple = np.rint(palette * unit).astype(pixels.dtype)[indices].reshape(pixels.shape)
    regions = solution.labels.reshape(pixels.shape[:2])
    return Simplified(simple, regions, float(solution.energy))


def _code(palette: Floats, indices: Ints, pipeline: Pipeline) -> OnPalette:
    colours = Sites.of_image(palette[None])
    colours.offer(pipeline.features)
    term = pipeline.data_term.prepare(colours, pipeline.rng())
    return OnPalette(term=term, palette=term.samples(colours), indices=indices)


def _refitted(energy: Energy, solution: Solution) -> Solution:
    """The same labels, with models for the new J."""
    fits = energy.fit(by_label(solution.labels, len(solution.models)))
    spare = next((model for model in fits if model is not None), solution.models[0])
    models = [spare if model is None else model for model in fits]
    return Solution(models, solution.labels, [energy.evaluate(models, solution.labels)])


def _first_palette(
    colours: Array, unit: float, lambda_: float | None, power: int
) -> tuple[Floats, Ints]:
    """The middles of a lattice's cells, and each pixel's cell.

    Halving a lattice's step costs a bit for each channel; this step is where that stops paying.
    It starts twice as fine, since colours can drop out later and none can join.
    """
    step = 1 / unit
    if lambda_ is not None:
        best = np.sqrt(6 / np.log(2) / lambda_) if power == 2 else 4 / np.log(2) / lambda_
        step = max(step, min(best / 2, COARSEST_STEP))
    while True:
        cells = (colours / (step * unit)).astype(np.int64) @ (1 << 16 * np.arange(colours.shape[1]))
        used, indices = np.unique(cells, return_inverse=True)
        if lambda_ is None or len(used) <= MOST_COLOURS:
            return _middles(colours / unit, indices, unit, 2), indices
        step *= 1.15


def _middles(samples: Floats, indices: Ints, unit: float, power: int) -> Floats:
    """For each index, the storable colour nearest its samples' mean, or median if `power` is 1."""
    sizes = np.bincount(indices)
    if power == 2:
        middles = [np.bincount(indices, channel) / sizes for channel in samples.T]
    else:
        halfway = sizes.cumsum() - sizes // 2 - 1
        middles = [np.sort(indices * 256.0 + channel)[halfway] % 256 for channel in samples.T]
    return (np.rint(np.column_stack(middles) * unit) / unit).astype(np.float32)


@kernel
def _choose_colours(
    original: Floats,
    labels: Ints,
    palette: Floats,
    bits: Floats,
    order: Ints,
    lambda_: float,
    power: int,
    indices: Ints,
) -> None:
    """Try a region's colours from the likeliest, until their bits alone exceed the best so far."""
    for pixel in range(len(labels)):
        label, least = labels[pixel], np.inf
        for rank in range(-1, order.shape[1]):
            colour = indices[pixel] if rank < 0 else order[label, rank]
            if bits[label, colour] >= least:
                break
            distortion = 0.0
            for channel in range(original.shape[1]):
                error = abs(original[pixel, channel] - palette[colour, channel])
                distortion += error * error if power == 2 else error
            if bits[label, colour] + lambda_ * distortion < least:
                least = bits[label, colour] + lambda_ * distortion
                indices[pixel] = colour
