"""Solving a large image at a working size, and placing its boundaries at full size afterwards.

Going up, the size at most doubles in each step. The pixels near a boundary choose among the labels
of the coarser pixels around them, by how well their colours match, under a Potts term. That costs
time along the boundaries only, and needs nothing from the data term.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from segpipe.arrays import Array, Bools, Floats, Ints
from segpipe.graphcut import band
from segpipe.graphcut.graph import INDEX, Graph
from segpipe.imaging.filters import enlarge_smoothly, resize
from segpipe.jit import kernel

LONGEST_STEP = 2.2
# A colour that is off by so many levels, plus so many times the noise, costs as much as a cut edge.
COLOUR_STEP = 4.0
NOISE_STEPS = 1.5
INHERITANCE = 0.15  # Of an edge: what it costs to match a coarser pixel other than one's own.


def resampled(values: Array, known: Bools | None, shape: tuple[int, ...]) -> Floats:
    """(..., channels) values at another size. Those not `known` take the nearest known one's."""
    if math.prod(shape) < values[..., 0].size:
        values, known = _reduced(values, known, shape)
    if known is not None:  # Filters would see an edge around each hole.
        from scipy.ndimage import distance_transform_edt

        nearest = distance_transform_edt(~known, return_distances=False, return_indices=True)
        values = values[tuple(nearest)]
    if values.shape[:-1] != shape:
        return enlarge_smoothly(values, shape)
    return values.astype(np.float32, order="C", copy=False)


def enlarge(values: Array, shape: tuple[int, ...]) -> Array:
    """Each pixel takes the value of the coarser one that holds its centre."""
    for axis, length in reversed(list(enumerate(shape))):
        values = values.take(_parents(values.shape[axis], length), axis)
    return values


def place_boundaries(labels: Ints, small: Floats, image: Array, mask: Bools | None) -> Ints:
    """Labels for `image` from those for its reduction `small`. Label 0 is for masked pixels."""
    shape = image.shape[:-1]
    if labels.shape == shape:
        return labels
    if max(np.divide(shape, labels.shape)) > LONGEST_STEP:
        half = tuple(
            max(-(-fine // 2), coarse) for fine, coarse in zip(shape, labels.shape, strict=True)
        )
        middle, middle_mask = _reduced(image, mask, half)
        labels = place_boundaries(labels, small, middle, middle_mask)
        small = middle
    return _step_up(labels, small, image, mask)


def shrunk(shape: tuple[int, ...], most: float, spacing: Sequence[float] | None) -> tuple[int, ...]:
    """A shape of about `most` pixels or fewer. The axes with the finest spacing shrink first."""
    if math.prod(shape) <= most:
        return shape
    sides = np.multiply(shape, spacing or 1.0)
    pitches = np.sort(sides / shape)
    # At a pitch between two of these knots, the number of pixels is a power of it.
    knots = np.log(np.sort([*pitches, *sides]))
    counts = np.log(np.clip(sides / np.exp(knots)[:, None], 1, shape)).sum(axis=1)
    pitch = np.exp(np.interp(-np.log(most), -counts, knots))
    return tuple(np.rint(sides / pitch).clip(1, shape).astype(int).tolist())


def _reduced(
    image: Array, mask: Bools | None, shape: tuple[int, ...]
) -> tuple[Array, Bools | None]:
    """The mean of the pixels that count, and where there are any."""
    if shape == image.shape[:-1]:
        return image, mask
    if mask is None:
        return resize(image, shape), None
    cover = resize(mask[..., None], shape)
    sums = resize(np.where(mask[..., None], image, 0), shape)
    return sums / np.maximum(cover, 1e-9), cover[..., 0] > 0


def _parents(coarse: int, fine: int) -> Ints:
    return (2 * np.arange(fine) + 1) * coarse // (2 * fine)


def _step_up(coarse: Ints, small: Floats, image: Array, mask: Bools | None) -> Ints:
    shape, count = image.shape[:-1], int(coarse.max()) + 1
    padded = np.pad(coarse.astype(INDEX), 1)
    offsets = np.array(list(itertools.product(range(3), repeat=coarse.ndim)))
    mixed = coarse == 0
    for offset in offsets:
        around = padded[tuple(map(slice, offset, offset + coarse.shape, strict=True))]
        mixed |= (around != coarse) & (around != 0)
    labels, free = enlarge(coarse.astype(INDEX), shape), enlarge(mixed, shape)
    if mask is not None:
        labels *= mask
        free &= mask
    pixels = np.flatnonzero(free)
    if not len(pixels):
        return labels
    places = np.unravel_index(pixels, shape)
    parents = [
        _parents(*sizes)[place] for *sizes, place in zip(coarse.shape, shape, places, strict=True)
    ]
    corners, steps = (np.ravel_multi_index(tuple(at), padded.shape) for at in (parents, offsets.T))
    colours = image[places].astype(np.float32, order="C")
    known = np.pad(small, [(1, 1)] * coarse.ndim + [(0, 0)]).reshape(padded.size, -1)

    # In noise or texture, colours say less, and the boundary stays smoother.
    noise = np.median(np.linalg.norm(colours - known[corners + steps[len(steps) // 2]], axis=1))
    unit = float(COLOUR_STEP * np.sqrt(known.shape[1]) + NOISE_STEPS * noise)

    def costs_of(sites: Ints) -> Floats:
        costs = np.full((len(sites), count), np.inf, np.float32)
        _colour_costs(colours[sites], corners[sites], steps, known, padded.ravel(), unit, costs)
        return costs

    graph, involved = _band_graph(pixels, places, labels, free)
    chosen = labels.ravel()[involved]
    orphans = np.flatnonzero(chosen[: len(pixels)] == 0)
    chosen[orphans] = costs_of(orphans).argmin(axis=1)
    band.improve_band(graph, None, chosen, count, np.arange(len(pixels)), costs_of)
    labels.ravel()[involved] = chosen
    return labels


def _band_graph(
    pixels: Ints, places: tuple[Ints, ...], labels: Ints, free: Bools
) -> tuple[Graph, Ints]:
    """The graph on the free pixels and, after them, a fixed site for each edge out of the band."""
    numbers = np.empty(labels.size, INDEX)
    numbers[pixels] = np.arange(len(pixels))
    involved, edges, total = [pixels], [], len(pixels)
    for axis, sign in itertools.product(range(labels.ndim), (-1, 1)):
        tails = np.flatnonzero(places[axis] != (0 if sign < 0 else labels.shape[axis] - 1))
        others = pixels[tails] + sign * math.prod(labels.shape[axis + 1 :])
        inside = free.ravel()[others]
        if sign > 0:
            edges.append(np.column_stack([tails[inside], numbers[others[inside]]]))
        fixed = ~inside & (labels.ravel()[others] != 0)
        involved.append(others[fixed])
        edges.append(np.column_stack([tails[fixed], total + np.arange(len(involved[-1]))]))
        total += len(involved[-1])
    pairs = np.concatenate(edges)
    return Graph.from_edges(total, pairs, np.ones((len(pairs), 1))), np.concatenate(involved)


@kernel
def _colour_costs(
    colours: Floats,
    corners: Ints,
    steps: Ints,
    known: Floats,
    labels: Ints,
    unit: float,
    costs: Floats,
) -> None:
    for pixel in range(len(corners)):
        for index, step in enumerate(steps):
            near, squares = corners[pixel] + step, 0.0
            for channel in range(known.shape[1]):
                squares += (colours[pixel, channel] - known[near, channel]) ** 2
            cost = np.sqrt(squares) / unit + INHERITANCE * (index != len(steps) // 2)
            if labels[near]:
                costs[pixel, labels[near]] = min(costs[pixel, labels[near]], cost)
