"""Weighted graphs between sites, as plain arrays."""

from typing import Any, NamedTuple

import numpy as np

from segpipe.arrays import Array, Bools, Floats, Ints
from segpipe.jit import inline, kernel

INDEX: Any = np.uint32
"""The type of sites, arcs and labels. It is unsigned, so kernels skip checks for negatives."""


class Graph(NamedTuple):
    """Each edge as two arcs. Those that leave site p are `first[p]` up to `first[p + 1]`."""

    first: Ints
    heads: Ints
    twins: Ints  # For each arc, the one that runs the other way along its edge.
    weights: Floats  # (arcs, 1 + tables): the Potts weight, then a factor for each table

    @classmethod
    def from_edges(cls, sites: int, edges: Ints, weights: Array) -> Graph:
        """Take (edges, 2) sites and (edges, 1 + tables) weights; loops and zeros drop out."""
        edges = np.require(edges, INDEX, ["C", "W"])
        return cls._sorted(sites, edges, np.require(weights, float, ["C", "W"]))

    @classmethod
    def _sorted(cls, sites: int, edges: Ints, weights: Floats) -> Graph:
        first = np.zeros(sites + 2, INDEX)
        heads, twins = np.empty((2, 2 * len(edges)), INDEX)
        arc_weights = np.empty((len(heads), weights.shape[1]))
        _sort_arcs(edges, weights, cls(first, heads, twins, arc_weights))
        return cls(first[:-1], heads[: first[-1]], twins[: first[-1]], arc_weights[: first[-1]])

    def edges(self) -> tuple[Ints, Ints, Floats]:
        """The tail, head and weights of each edge, once."""
        tails = np.arange(len(self.first) - 1, dtype=INDEX).repeat(np.diff(self.first))
        once = (tails < self.heads).nonzero()[0]
        return tails[once], self.heads[once], self.weights.take(once, axis=0)

    def contracted(self, groups: Ints, count: int) -> Graph:
        """The graph between `count` groups of sites, with the weights of parallel edges summed."""
        groups = groups.astype(INDEX, copy=False)
        ends, members = np.zeros(count + 1, INDEX), np.empty(len(groups), INDEX)
        _sort_members(groups, ends, members)
        rows = len(self.heads) // 2 + 2
        edges, weights = np.empty((rows, 2), INDEX), np.empty((rows, self.weights.shape[1]))
        rows = _sum_edges(self, groups, ends, members, np.zeros(count, INDEX), edges, weights)
        return self._sorted(count, edges[1:rows], weights[1:rows])

    def around(self, chosen: Bools, width: int, most: int | None = None) -> Ints:
        """The sites within `width` edges of the chosen ones, or about the `most` nearest."""
        near = chosen.copy()
        _widen(self, near, width, most or len(near), np.empty(len(near) + 1, INDEX))
        return near.nonzero()[0].astype(INDEX)


@inline
def _is_kept(edges: Ints, weights: Floats, edge: int) -> bool:
    weighty = weights[edge, 0] > 0
    for term in range(1, weights.shape[1]):
        weighty |= weights[edge, term] > 0
    return bool(weighty & (edges[edge, 0] != edges[edge, 1]))


@kernel
def _sort_arcs(edges: Ints, weights: Floats, graph: Graph) -> None:
    """A counting sort by tail. `graph.first` is shifted by one while it serves as the cursor."""
    counts, cursors = graph.first[2:], graph.first[1:]
    for edge in range(len(edges)):
        counts[edges[edge, 0]] += _is_kept(edges, weights, edge)
        counts[edges[edge, 1]] += _is_kept(edges, weights, edge)
    for site in range(1, len(counts)):
        counts[site] += counts[site - 1]
    for edge in range(len(edges)):
        if not _is_kept(edges, weights, edge):
            continue
        tail, head = edges[edge, 0], edges[edge, 1]
        forward, backward = cursors[tail], cursors[head]
        cursors[tail], cursors[head] = forward + 1, backward + 1
        graph.heads[forward], graph.heads[backward] = head, tail
        graph.twins[forward], graph.twins[backward] = backward, forward
        graph.weights[forward, 0] = graph.weights[backward, 0] = weights[edge, 0]
        for term in range(1, weights.shape[1]):
            graph.weights[forward, term] = graph.weights[backward, term] = weights[edge, term]


@kernel
def _sort_members(groups: Ints, ends: Ints, members: Ints) -> None:
    """A counting sort of the sites by group. Group g's then stop at `ends[g]`."""
    for group in groups:
        ends[group + 1] += 1
    for index in range(1, len(ends)):
        ends[index] += ends[index - 1]
    for site, group in enumerate(groups):
        members[ends[group]] = site
        ends[group] += 1


@kernel
def _sum_edges(
    graph: Graph, groups: Ints, ends: Ints, members: Ints, slots: Ints, edges: Ints, weights: Floats
) -> int:
    """List each group's edges to earlier groups in rows from 1, and return the first unused row.

    `slots` has the latest row that leads to each group. Row 0 takes the weights of all other arcs,
    which spares a branch that no processor could predict.
    """
    count, start = INDEX(1), INDEX(0)
    for term in range(weights.shape[1]):
        weights[0, term] = 0.0
    for group in range(len(slots)):
        own_rows = count
        for site in members[start : ends[group]]:
            for arc in range(graph.first[site], graph.first[site + 1]):
                other = groups[graph.heads[arc]]
                earlier = other < group
                fresh = earlier & (slots[other] < own_rows)
                edges[count, 0], edges[count, 1], weights[count, 0] = other, group, 0.0
                row = INDEX((count if fresh else slots[other]) * earlier)
                weights[row, 0] += graph.weights[arc, 0]
                for term in range(1, weights.shape[1]):
                    weights[count, term] = 0.0
                    weights[row, term] += graph.weights[arc, term]
                slots[other] = row
                count = INDEX(count + fresh)
        start = ends[group]
    return int(count)


@kernel
def _widen(graph: Graph, near: Bools, width: int, most: int, queue: Ints) -> None:
    """A breadth-first search from the sites that are `near` already."""
    start, end = 0, 0
    for site in range(len(near)):
        queue[end] = site
        end += near[site]
    while width and start < end:
        ring, start, width = queue[start:end], end, width - 1
        for site in ring:
            if end >= most:
                return
            for other in graph.heads[graph.first[site] : graph.first[site + 1]]:
                queue[end] = other
                end += not near[other]
                near[other] = True
