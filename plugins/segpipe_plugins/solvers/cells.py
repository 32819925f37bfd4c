"""Solving on superpixels, which makes the cost table small."""

from dataclasses import replace

import numpy as np

from segpipe import Energy
from segpipe.arrays import Ints
from segpipe.graphcut import Graph, superpixels

# The weight of edges that are there only to say who is a neighbour: too small to change a sum.
WEIGHTLESS = 1e-300


def with_neighbours(energy: Energy) -> Energy:
    """An energy with no pairwise term gets a graph all the same."""
    if len(energy.graph.heads) or energy.cells is not None:
        return energy
    edges = energy.sites.neighbours()
    weights = np.full((len(edges), energy.graph.weights.shape[1]), WEIGHTLESS)
    return replace(energy, graph=Graph.from_edges(len(energy), edges, weights))


def on_cells(energy: Energy, count: int) -> Energy:
    """The energy on about so many superpixels, or as it is if it has no more sites than that.

    They follow the colours, and every layer that the energy's terms have read.
    """
    if len(energy) <= count:
        return energy
    sites = energy.sites
    layers = [] if sites.image is None else sites.layers.in_use()

    def compute() -> Ints:
        samples = sites.samples if sites.image is None else sites.features(["lab"])
        if layers:
            samples = np.hstack([samples, sites.features(layers) / sites.units(layers)])
        return superpixels(with_neighbours(energy).graph, samples, count)

    cells = sites.remember(("cells", count, *layers), compute)
    if energy.site_costs is not None:  # Sites that favour different labels share no cell.
        favoured = energy.site_costs[:, ::-1].argmin(axis=1)
        cells = np.unique(cells * np.int64(energy.pinned + 1) + favoured, return_inverse=True)[1]
    return energy.coarsen(cells)
