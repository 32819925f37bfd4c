"""Regularizers: pairwise costs V_pq(a, b) = weight_pq * cost(a, b), and label costs h_S."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from segpipe.arrays import Floats, Ints
from segpipe.contracts.data_term import DataTerm, Model
from segpipe.contracts.plugin import Plugin
from segpipe.sites import Sites

# What a regularizer can ask of a solver, in the words of the message that says it cannot.
EDGE_WEIGHTS = "pairwise costs"  # The demand of `edges` and `edge_weights`.
MODEL_COSTS = "costs between models"  # The demand of `model_costs`.
TANGENT_COSTS = "costs between tangents"  # The demand of `tangent_costs`.
LABEL_COSTS = "label costs"  # The demand of `label_costs` and `subset_costs`.
SITE_COSTS = "costs for labels at sites"  # The demand of `site_costs`.
NUMBERED_LABELS = "costs for labels by number"  # The demand for a listed set of models.


class Regularizer(Plugin):
    """Override the methods for what it adds. Every cost is in bits, finite and not negative."""

    kind: ClassVar[str] = "regularizer"

    def edges(self, sites: Sites) -> Ints:
        """The (edges, 2) pairs of sites that its pairwise cost joins."""
        return sites.neighbours()

    def edge_weights(self, sites: Sites, edges: Ints) -> Floats | float:
        """A weight for each edge, or one for all. Alone, it is the cost of two different labels."""
        return 1.0

    def model_costs(self, models: Sequence[Model], term: DataTerm) -> Floats:
        """The (models, models) costs: symmetric, with zeros on the diagonal. Best is a metric."""
        return 1 - np.eye(len(models))

    def tangent_costs(self, sites: Sites, edges: Ints, tails: Floats, heads: Floats) -> Floats:
        """A cost between models that depends on the two sites too; see `TangentTerm`.

        Each edge's is between its first site's row of `tails` and its second site's of `heads`.
        """
        firsts, seconds = tails.take(edges[:, 0], axis=0), heads.take(edges[:, 1], axis=0)
        return np.asarray(((firsts != seconds) @ np.ones(tails.shape[1], np.float32)).clip(max=1))

    def label_costs(self, models: Sequence[Model], term: DataTerm, sites: Sites) -> Floats | float:
        """What it costs to use each model at all, or one cost for all."""
        return 0.0

    def subset_costs(self) -> list[tuple[list[int], float]]:
        """(labels from 0, cost) for each subset that is paid for once if any of it is used."""
        return []

    def site_costs(self, sites: Sites) -> Floats:
        """The (sites, K) costs of the first K labels, such as seeds or -log2 of probabilities.

        `inf` forbids a label. These labels are pinned: they keep their numbers and never vanish.
        Any further label costs a site what the dearest of them does.
        """
        return np.zeros((len(sites), 0))

    def demands(self) -> set[str]:
        """What a solver must handle to minimise this regularizer."""
        methods = {
            EDGE_WEIGHTS: ("edges", "edge_weights", "model_costs", "tangent_costs"),
            TANGENT_COSTS: ("tangent_costs",),
            MODEL_COSTS: ("model_costs",),
            LABEL_COSTS: ("label_costs", "subset_costs"),
            SITE_COSTS: ("site_costs",),
        }
        demands = {demand for demand, names in methods.items() if any(map(self.offers, names))}
        return demands | {NUMBERED_LABELS} if self.subset_costs() else demands
