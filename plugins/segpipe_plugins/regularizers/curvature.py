from typing import Literal, NamedTuple

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from segpipe import Sites
from segpipe.arrays import Floats, Ints
from segpipe.jit import kernel
from segpipe_plugins.data_terms.tangents.scale import Scale
from segpipe_plugins.regularizers.potts import Potts


class Curvature(Potts):
    """Neighbours p and q pay for how far their tangents a and b part, at both of them:

        V = weight min(truncation, |a(p) - b(p)| + |a(q) - b(q)|) ^ power

    A plane costs nothing, so surfaces are not drawn to be level, nor curves to shrink. Truncation
    keeps corners and steps sharp. Among points, the sum is over the usual length of an edge, which
    makes it about the angle between the tangents, in radians. Contrast is as for `potts`.
    """

    name = "curvature"

    truncation: PositiveFloat = 1.0
    """The parting at which the cost stops rising: in pixels of disparity, or among points in
    radians. Smaller keeps more corners and steps."""
    power: Literal[1, 2] = 1
    """The power of the parting. 1 is a metric and gives flat facets; 2 spreads a bend evenly."""
    kink: NonNegativeFloat = 0.0
    """What is added to the parting of any two tangents that differ. More gives larger facets."""
    outlier: NonNegativeFloat = 0.1
    """The cost of an edge from an inlier to an outlier, as a share of the most. More gives
    fewer."""

    def edges(self, sites: Sites) -> Ints:
        return Scale.of(sites).edges if sites.image is None else super().edges(sites)

    def tangent_costs(self, sites: Sites, edges: Ints, tails: Floats, heads: Floats) -> Floats:
        if on_points := sites.image is None:
            places = Scale.of(sites).points
            unit = 1 / Scale.of(sites).edge_length
        else:
            places = sites.remember("places", sites.positions.copy)
            unit = 1.0
        outlier = self.outlier ** (1 / self.power)
        rule = _Rule(on_points, unit, self.truncation, self.kink, outlier)
        costs = np.empty(len(edges), np.float32)
        _partings(edges, places, tails, heads, rule, costs)
        return costs if self.power == 1 else costs * costs


class _Rule(NamedTuple):
    unsigned: bool  # A tangent is the same as its negative.
    unit: float
    truncation: float
    kink: float
    outlier: float


@kernel
def _partings(
    edges: Ints, places: Floats, tails: Floats, heads: Floats, rule: _Rule, costs: Floats
) -> None:
    """ap is the height of the tail's tangent a at the site p, and so on. An outlier's is NaN."""
    unsigned, unit, truncation, kink, outlier = rule
    last = places.shape[1]
    for edge in range(len(edges)):
        p, q = edges[edge, 0], edges[edge, 1]
        ap = aq = np.float64(tails[p, last])
        bp = bq = np.float64(heads[q, last])
        facing = 0.0
        for axis in range(last):
            ap, aq = ap + tails[p, axis] * places[p, axis], aq + tails[p, axis] * places[q, axis]
            bp, bq = bp + heads[q, axis] * places[p, axis], bq + heads[q, axis] * places[q, axis]
            facing += tails[p, axis] * heads[q, axis]
        sign = -1.0 if unsigned and facing < 0 else 1.0
        parting = (abs(ap - sign * bp) + abs(aq - sign * bq)) * unit
        if parting != parting:
            parting = outlier * truncation * ((ap == ap) | (bp == bp))
        costs[edge] = min(parting + kink * (parting > 0), truncation)
