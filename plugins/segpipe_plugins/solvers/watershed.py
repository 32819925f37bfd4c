import itertools
from dataclasses import replace
from typing import ClassVar

import numpy as np

from segpipe import (
    EDGE_WEIGHTS,
    LABEL_COSTS,
    Energy,
    Model,
    SegpipeError,
    Sites,
    Solution,
    Solver,
    groups,
)
from segpipe.arrays import Bools, Floats, Ints
from segpipe.capabilities import Capability
from segpipe.graphcut import Graph
from segpipe.imaging import blur, steepness
from segpipe_plugins.data_terms.blobs.grid import Grid
from segpipe_plugins.solvers.cells import with_neighbours
from segpipe_plugins.solvers.hierarchy import Hierarchy

LOOK_AHEAD = 3  # Merges that would pay with so much stronger regularizers are tried together.
GRADIENT_SIGMA = 2  # In pixels. With less, each speck of noise would be a piece.


class Relief(Capability):
    """Heights whose hills are the pieces that `watershed` starts from."""

    def relief(self, sites: Sites) -> Floats:
        """A height for each pixel: 0 on the background, and above that elsewhere."""
        return 1 / (1 + steepness(blur(sites.layers["lab"], GRADIENT_SIGMA))[..., 0])


class Watershed(Solver):
    """Cut an image into the pieces of a watershed, and merge those for as long as the energy falls.

    Under `blob`, the pieces are the hills of the foreground, and an object that saves less than it
    costs returns to the background. Under other terms, they are the basins of the gradient. It
    needs no table of costs, so its time is linear however many labels there are.
    """

    name = "watershed"
    handles: ClassVar[frozenset[str]] = frozenset({EDGE_WEIGHTS, LABEL_COSTS})

    def solve(self, energy: Energy, rng: np.random.Generator, start: Solution | None) -> Solution:
        pieces, label_cost, hierarchy = energy.remember("watershed", lambda: _pieces(energy, rng))
        pieces = pieces.scaled(energy.strength)
        labels = hierarchy.after(hierarchy.merges_at(energy.strength))
        further = hierarchy.after(hierarchy.merges_at(LOOK_AHEAD * energy.strength))
        labels = _with_joint_merges(pieces, labels, further, label_cost * energy.strength)
        models = pieces.fit(groups.by_label(labels))
        if any(model is None for model in models):
            raise SegpipeError(f"data term '{energy.term.name}' fitted no model to a whole region")
        if (background := energy.background(len(energy))) is not None:
            kept = _worth_their_costs(pieces, labels, models, background)
            labels = (kept * kept.cumsum())[labels]
            models = [background, *itertools.compress(models, kept)]
        return Solution(models, pieces.of_sites(labels), [pieces.evaluate(models, labels)])


def _pieces(energy: Energy, rng: np.random.Generator) -> tuple[Energy, float, Hierarchy]:
    """The energy at strength 1 on the pieces, its label cost, and the order in which they merge."""
    from skimage.measure import label

    sites = energy.sites
    relief = Relief(energy.term).relief(sites)
    hills, count = Grid.of(sites).hills(relief if sites.mask is None else relief * sites.mask)
    # A way uphill may be diagonal, but a region is connected through its pixels' sides.
    cells = sites.pick(label(hills, connectivity=1))
    has_background = not cells.all()
    energy = energy.scaled(1 / energy.strength)
    pieces = (with_neighbours(energy) if count else energy).coarsen(cells - (not has_background))
    # The background borders on every object, so it could take only one of them in each round.
    tails, heads, weights = pieces.graph.edges()
    inner = tails >= has_background
    graph = Graph.from_edges(len(pieces), np.column_stack([tails, heads])[inner], weights[inner])
    each = groups.by_label(np.arange(len(pieces)))
    label_cost = float(pieces.label_costs(pieces.propose(each)).totals().max(initial=0))
    return pieces, label_cost, Hierarchy.of_cells(replace(pieces, graph=graph), label_cost, rng)


def _with_joint_merges(pieces: Energy, labels: Ints, further: Ints, label_cost: float) -> Ints:
    """The labels, with each of the `further` regions made one where that lowers the energy.

    No two stretches of a rod may gain by merging, although all of them together do.
    """
    regions, count = int(labels.max()) + 1, int(further.max()) + 1
    if regions == count:
        return labels
    parents = np.empty(regions, np.intp)
    parents[labels] = further
    tails, heads, weights = pieces.graph.edges()
    saved = (labels[tails] != labels[heads]) & (further[tails] == further[heads])
    apart = np.bincount(parents, pieces.rough_costs(groups.by_label(labels)) + label_cost)
    apart += np.bincount(further[tails], weights[:, 0] * saved, count)
    joined = pieces.rough_costs(groups.by_label(further)) + label_cost < apart
    return groups.compact(np.where(joined[further], regions + further, labels))[1]


def _worth_their_costs(
    pieces: Energy, labels: Ints, models: list[Model], background: Model
) -> Bools:
    """Which regions have a lower energy under their own model than as part of the background."""
    members = groups.by_label(labels)
    saved = pieces.costs(members, [background] * len(models)) - pieces.costs(members, models)
    plain = pieces.are_background(models)
    tails, heads, weights = pieces.graph.edges()
    for own, other in itertools.permutations([labels[tails], labels[heads]]):
        saved -= np.bincount(own, weights[:, 0] * plain[other], len(models))
    return np.asarray(~plain & (saved > pieces.label_costs(models).totals()))
