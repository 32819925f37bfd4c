"""Greedy region merging, carried on to the end, so that it can be cut at any strength.

A merge raises the data cost and saves a boundary and a label cost. The pairs with the least ratio
of the two go first. Stronger regularizers scale every ratio alike, so one order serves them all,
and a merge lowers the energy from the strength that equals its ratio upwards.
"""

from typing import NamedTuple

import numpy as np

from segpipe import Energy, groups
from segpipe.arrays import Bools, Floats, Ints
from segpipe.graphcut import components
from segpipe_plugins.solvers.cells import on_cells, with_neighbours
from segpipe_plugins.solvers.proposals import first_models

CELLS = 1200
# In a round, only this share of the regions may merge, best first. That keeps close to merging one
# pair at a time, in some forty rounds.
ROUND_SHARE = 0.6


class Hierarchy(NamedTuple):
    """The merges, from the first that pays to the last."""

    cells: Energy  # What is merged: the energy at strength 1, on superpixels.
    pairs: Ints  # (2, merges): a cell of each of the two regions.
    strengths: Floats  # From which a merge, and all that it builds on, lower the energy.

    @classmethod
    def of(cls, energy: Energy, cells: int, rng: np.random.Generator) -> Hierarchy:
        """Built once for an energy, at whatever strengths it is asked for."""

        def build() -> Hierarchy:
            coarse = on_cells(with_neighbours(energy.scaled(1 / energy.strength)), cells)
            own = rng.spawn(1)[0]
            label_cost = float(coarse.label_costs(first_models(coarse, 1, own)).costs.sum())
            return cls.of_cells(coarse, label_cost, own)

        return energy.remember(("hierarchy", cells), build)

    @classmethod
    def of_cells(cls, cells: Energy, label_cost: float, rng: np.random.Generator) -> Hierarchy:
        """For an energy at strength 1 that is already coarse. Each merge saves `label_cost`."""
        return cls(cells, *_merge(cells, label_cost, rng))

    def after(self, merges: int) -> Ints:
        """Each cell's region."""
        return components(len(self.cells), *self.pairs[:, :merges])[0]

    def merges_at(self, strength: float) -> int:
        return int(self.strengths.searchsorted(strength))


def _merge(energy: Energy, label_cost: float, rng: np.random.Generator) -> tuple[Ints, Floats]:
    energy = energy.for_cells_only()
    members = names = np.arange(len(energy))
    own = energy.rough_costs(groups.by_label(members))
    heights = np.zeros(len(energy))
    known = _Unions()
    pairs, strengths = [np.empty((2, 0), np.intp)], [np.empty(0)]
    while len(energy.graph.heads):
        tails, heads, weights = energy.graph.edges()
        united = known.costs(energy, names, tails, heads)
        with np.errstate(all="ignore"):
            ratios = (united - own[tails] - own[heads]) / (weights[:, 0] + label_cost)
        # A region too small for a model of its own has an infinite cost, and merges first.
        ratios[np.isinf(own[tails]) | np.isinf(own[heads])] = -np.inf
        chosen = _best_pairs(len(own), tails, heads, ratios, rng).nonzero()[0]
        if not len(chosen):
            break
        tails, heads = tails[chosen], heads[chosen]
        pairs.append(members[np.array([tails, heads])])
        strengths.append(np.max([ratios[chosen], heights[tails], heights[heads]], axis=0))
        merged, count = components(len(own), tails, heads)
        kept = np.empty(count, np.intp)
        kept[merged] = np.arange(len(own))
        fresh, newest = merged[tails], names.max()
        own, names, heights, members = own[kept], names[kept], heights[kept], members[kept]
        own[fresh], heights[fresh] = united[chosen], strengths[-1]
        names[fresh] = newest + 1 + np.arange(len(fresh))
        energy = energy.coarsen(merged)
    order = np.concatenate(strengths).argsort(kind="stable")
    return np.hstack(pairs)[:, order], np.concatenate(strengths)[order]


class _Unions:
    """The data costs of pairs of regions as one, kept from round to round."""

    def __init__(self) -> None:
        self.keys = np.array([np.iinfo(np.int64).max])
        self.known = np.zeros(1)

    def costs(self, energy: Energy, names: Ints, tails: Ints, heads: Ints) -> Floats:
        """A region has a name that no other has had, and gets a new one when it grows."""
        keys = np.minimum(names[tails], names[heads]) << 32 | np.maximum(names[tails], names[heads])
        places = self.keys.searchsorted(keys)
        costs: Floats = self.known[places]
        new = self.keys[places] != keys
        if new.any():
            pairs = np.column_stack([tails[new], heads[new]])
            costs[new] = energy.rough_costs(groups.from_members(pairs, len(energy)))
        order = keys.argsort()
        self.keys, self.known = np.append(keys[order], self.keys[-1]), np.append(costs[order], 0)
        return costs


def _best_pairs(
    count: int, tails: Ints, heads: Ints, ratios: Floats, rng: np.random.Generator
) -> Bools:
    """The pairs that are the best of both their regions. Chance breaks ties."""
    shuffled = rng.permutation(len(ratios))
    ranks = np.empty_like(shuffled)
    best = np.full(count, len(ratios))
    ranks[shuffled[ratios[shuffled].argsort()]] = np.arange(len(ratios))
    np.minimum.at(best, tails, ranks)
    np.minimum.at(best, heads, ranks)
    worst = np.sort(best)[int(ROUND_SHARE * count)]
    mutual = (best[tails] == ranks) & (best[heads] == ranks)
    return np.asarray(mutual & (ranks <= worst) & (ratios < np.inf))
