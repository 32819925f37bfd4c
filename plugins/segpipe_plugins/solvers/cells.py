"""Solving on superpixels, which makes the cost table small, and going back to the sites."""

from dataclasses import replace

import numpy as np

from segpipe import Energy
from segpipe.agglomerate import superpixels
from segpipe.arrays import Ints
from segpipe.contracts.data_term import Model
from segpipe.graphcut import band
from segpipe.graphcut.graph import Graph
from segpipe.imaging.features import Feature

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
    """The energy on about so many superpixels, or as it is if it has no more sites than that."""
    if len(energy) <= count:
        return energy
    sites = energy.sites
    samples = sites.samples if sites.image is None else sites.features((Feature.LAB,))
    cells = sites.remember(
        ("cells", count), lambda: superpixels(with_neighbours(energy).graph, samples, count)
    )
    return energy.coarsen(cells)


def polished(energy: Energy, models: list[Model], labels: Ints, width: int) -> Ints:
    """The sites' labels after moves within `width` of the boundaries, or everywhere if no edges."""
    labels = labels.copy()
    smooth = len(energy.graph.heads) > 0
    sites = band.near_boundaries(energy.graph, labels, width) if smooth else np.arange(len(energy))
    band.improve(
        energy.graph,
        energy.tables(models),
        labels,
        len(models),
        sites,
        lambda some: energy.site_table(models, some),
    )
    return labels
