"""Choosing few colours, and one for each pixel, for the least bits + lambda x error.

A patch that recurs takes bits only once, but its error counts each time. So a pixel's bits are
weighed by its novelty.
"""

from typing import NamedTuple

import numpy as np

from segpipe import grid_edges, groups, minimize
from segpipe.arrays import Array, Floats, Ints
from segpipe.graphcut import INDEX, Graph, improve_band
from segpipe.imaging import nearest_centre
from segpipe_plugins.codecs.survey import novelty, packed

MOST_SHADES = 3000  # The palette is designed on this many colours at most.
MOST_COLOURS = 400
ROUNDS = 6
COLOUR_BITS = 100.0  # It takes about this to list a colour, and to learn where it occurs.
ENTROPY_SHARE = 0.1  # The share of -log2(its colour's frequency) that a novel pixel takes.
EDGE_BITS = 0.2  # Two novel neighbours with different colours cost this.
RARE = 0.1  # A pixel that is less novel than this keeps its nearest colour.


class Shades(NamedTuple):
    """An image's distinct colours, or groups of them."""

    colours: Floats  # On a 0 to 255 scale.
    counts: Array
    novelty: Array  # Summed over their pixels.

    def pooled(self, members: Ints) -> Shades:
        counts = np.bincount(members, self.counts)
        sums = [np.bincount(members, self.counts * channel) for channel in self.colours.T]
        return Shades(
            np.column_stack(sums) / counts[:, None], counts, np.bincount(members, self.novelty)
        )

    def errors(self, palette: Floats) -> Floats:
        """(shades, colours): the squared error of all of a shade's pixels."""
        return squared_distances(self.colours, palette) * self.counts[:, None].astype(np.float32)


class Shaded(NamedTuple):
    shades: Shades
    indices: Ints  # Each pixel's shade.
    novelty: Floats

    @classmethod
    def of(cls, colours: Array, unit: float) -> Shaded:
        distinct, indices = distinct_colours(colours)
        distinct = distinct / unit
        novel = novelty(colours)
        shades = Shades(distinct, np.bincount(indices) * 1.0, np.bincount(indices, novel.ravel()))
        return cls(shades, indices.astype(INDEX).reshape(novel.shape), novel)


def distinct_colours(colours: Array) -> tuple[Array, Ints]:
    """An image's colours, and each pixel's index among them."""
    keys = packed(colours).ravel()
    starts = np.flatnonzero(np.diff(keys, prepend=-1))  # Sorting runs is far quicker.
    _, firsts, runs = np.unique(keys[starts], return_index=True, return_inverse=True)
    distinct = colours[np.divmod(starts[firsts], colours.shape[1])]
    return distinct, runs.repeat(np.diff(starts, append=len(keys)))


def squared_distances(colours: Floats, palette: Floats) -> Floats:
    from scipy.spatial.distance import cdist

    return np.asarray(cdist(colours, palette, "sqeuclidean"), np.float32)


def summarise(parts: list[Shades], unit: float) -> tuple[Shades, Floats]:
    """Pool the shades on a lattice, and pick candidate colours by farthest-point sampling."""
    shades = Shades(*map(np.concatenate, zip(*parts, strict=True)))
    width = 1 / unit
    while True:
        cells = packed((shades.colours[None] / width + 0.5).astype(np.int64))[0]
        shades = shades.pooled(np.unique(cells, return_inverse=True)[1])
        if len(shades.counts) <= MOST_SHADES:
            break
        width = max(2, 1.4 * width) if width > 0.1 or shades.colours.shape[1] > 1 else 0.11
    errors = shades.counts * 1e6
    candidates: list[Floats] = []
    while len(candidates) < MOST_COLOURS and errors.any():
        candidates.append(shades.colours[errors.argmax()])
        errors = np.minimum(errors, shades.errors(candidates[-1][None])[:, 0])
    return shades, np.array(candidates)


def design(shades: Shades, candidates: Floats, lambda_: float) -> tuple[Floats, Floats]:
    """The palette, and the bits that each of its colours costs a novel pixel."""
    costs = shades.errors(candidates) * np.float32(lambda_)
    labels = minimize(costs, label_cost=COLOUR_BITS, method="ufl").labels
    for _ in range(ROUNDS):
        palette = shades.pooled(groups.compact(labels)[1])
        bits = -ENTROPY_SHARE * np.log2(palette.novelty / palette.novelty.sum())
        costs = shades.errors(palette.colours) * lambda_ + np.outer(shades.novelty, bits)
        labels = costs.argmin(axis=1)
    return palette.colours, bits


def label(tile: Shaded, palette: Floats, bits: Floats, lambda_: float) -> Ints:
    """Each pixel takes its nearest colour, and then the novel ones make expansion moves."""
    nearest = nearest_centre(tile.shades.colours, palette.astype(np.float32))
    labels = nearest.astype(INDEX).take(tile.indices).ravel()
    novel = tile.novelty.ravel()
    edges = grid_edges(tile.indices.shape)
    weights = np.maximum(novel[edges[:, 0]], novel[edges[:, 1]])
    kept = np.flatnonzero(weights > RARE)
    graph = Graph.from_edges(len(labels), edges.take(kept, axis=0), EDGE_BITS * weights[kept, None])

    def costs(sites: Ints) -> Floats:
        used, shades = groups.compact(tile.indices.ravel()[sites])
        errors = squared_distances(tile.shades.colours[used], palette) * np.float32(lambda_)
        return errors.take(shades, axis=0) + np.outer(novel[sites], bits.astype(np.float32))

    improve_band(graph, None, labels, len(palette), np.flatnonzero(novel > RARE), costs)
    return labels.reshape(tile.indices.shape)
