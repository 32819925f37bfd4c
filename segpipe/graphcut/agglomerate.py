"""Joining neighbours in rounds: the step that superpixels and region merging share."""

import numpy as np

from segpipe.arrays import Floats, Ints
from segpipe.graphcut.graph import INDEX, Graph
from segpipe.jit import inline, int64, kernel

# In each round, this share of the cells joins a neighbour: those that lose least by it.
JOINING_SHARE = 0.7


def components(count: int, tails: Ints, heads: Ints) -> tuple[Ints, int]:
    """The connected groups that these pairs make of `count` items, and how many there are."""
    roots = np.arange(count, dtype=INDEX)
    groups = np.empty(count, INDEX)
    return groups, _number_groups(tails.astype(INDEX), heads.astype(INDEX), roots, groups)


def superpixels(graph: Graph, samples: Floats, count: int) -> Ints:
    """About `count` connected cells of like samples, or one for each part of the graph.

    Each cell picks the neighbour that adds the least squared error (Ward's criterion). That is
    small for small cells, so sizes stay even, but detail with high contrast survives.
    """
    cells: Ints = np.arange(len(samples), dtype=INDEX)
    means = samples.astype(np.float32)
    sizes = np.ones(len(samples), np.float32)
    while len(sizes) > 1.1 * count:
        partners, losses = np.empty(len(sizes), INDEX), np.empty(len(sizes), np.float32)
        _pick_partners(graph, means, sizes, partners, losses)
        joining = int(min(JOINING_SHARE * len(sizes), len(sizes) - count))
        willing = (losses <= np.partition(losses, joining)[joining]).nonzero()[0]
        groups, left = components(len(sizes), willing, partners[willing])
        if left == len(sizes):
            break
        pooled = np.zeros((left, means.shape[1]), np.float32), np.zeros(left, np.float32)
        _pool(groups, means, sizes, *pooled)
        means, sizes = pooled
        cells = groups[cells]
        graph = graph.contracted(groups, left)
    return cells


@kernel
def _pick_partners(
    graph: Graph, means: Floats, sizes: Floats, partners: Ints, losses: Floats
) -> None:
    for cell in range(len(sizes)):
        partner, least = int64(cell), np.inf
        for arc in range(graph.first[cell], graph.first[cell + 1]):
            other = graph.heads[arc]
            # Flat areas have only this to go by. It differs by pair, or all would join in a chain.
            distance = 0.01 + ((cell + other) * 2654435761 ^ (cell * other)) % 1024 * 1e-5
            for channel in range(means.shape[1]):
                distance += (means[cell, channel] - means[other, channel]) ** 2
            loss = distance * sizes[cell] * sizes[other] / (sizes[cell] + sizes[other])
            partner = int64(other) if loss < least else partner
            least = min(least, loss)
        partners[cell], losses[cell] = partner, least


@kernel
def _pool(groups: Ints, means: Floats, sizes: Floats, new_means: Floats, new_sizes: Floats) -> None:
    for cell in range(len(groups)):
        group = groups[cell]
        new_sizes[group] += sizes[cell]
        share = sizes[cell] / new_sizes[group]
        for channel in range(means.shape[1]):
            new_means[group, channel] += share * (means[cell, channel] - new_means[group, channel])


@inline
def _root(roots: Ints, item: int) -> int:
    while roots[item] != item:
        roots[item] = roots[roots[item]]
        item = int64(roots[item])
    return item


@kernel
def _number_groups(tails: Ints, heads: Ints, roots: Ints, groups: Ints) -> int:
    """Union-find in which a group's root is its first item."""
    for pair in range(len(tails)):
        a, b = _root(roots, int64(tails[pair])), _root(roots, int64(heads[pair]))
        roots[max(a, b)] = min(a, b)
    count = 0
    for item in range(len(roots)):
        groups[item] = count if roots[item] == item else groups[roots[item]]
        count += roots[item] == item
    return count
