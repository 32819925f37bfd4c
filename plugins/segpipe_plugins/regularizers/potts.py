from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from segpipe import Regularizer, Sites
from segpipe.arrays import Floats, Ints
from segpipe.sites import NEAREST_POINTS
from segpipe_plugins.regularizers.cues import Cue, total_evidence


class Potts(Regularizer):
    """Neighbours with different labels pay a fixed cost, which keeps boundaries short.

    With contrast, an edge costs weight x (floor + (1 - floor) exp(-evidence)). The evidence is the
    sum of the `cues`, and under `contrast: true`, |I_p - I_q|^2 over twice its mean in the image.
    """

    name = "potts"

    weight: NonNegativeFloat = 4.0
    """Bits for each cut edge."""
    neighbours: Literal[4, 8] = 4
    """On a grid, 8 adds the diagonals (26 in a volume), each at the weight over its length."""
    nearest: int = Field(NEAREST_POINTS, ge=1, le=100)
    """Among points, each is joined to so many of those nearest to it."""
    mutual: bool = False
    """Join two points only if each is among the other's nearest, which leaves stray ones alone."""
    contrast: bool = False
    """Make it cheaper to cut between unlike samples."""
    cues: tuple[Cue, ...] = ()
    """Evidence of boundaries in an image: each has a kind (gradient, step or histogram), the
    feature that it is `of`, a sigma and a weight. `snap` keeps a wide one off an edge's flanks."""
    floor: float = Field(0.0, ge=0, le=1)
    """The share of the weight that the clearest boundary still costs."""
    level: PositiveFloat = 1.0
    """Multiplies the cost of level boundaries, since skies and floors shade from top to bottom."""
    centre: float = Field(0.0, ge=0, le=10)
    """Makes a boundary at the middle of a side e^centre times as dear as one at the image's centre,
    where photographers put their subject."""
    for_sites: NonNegativeInt = 0
    """If not 0, `weight` is for an image with this many pixels, and grows with the image's side."""

    def edges(self, sites: Sites) -> Ints:
        if sites.image is None:
            return sites.near_pairs(self.nearest, self.mutual)
        return sites.neighbours(diagonals=self.neighbours == 8)

    def edge_weights(self, sites: Sites, edges: Ints) -> Floats:
        weights = np.full(len(edges), self.weight)
        if (self.contrast or self.cues) and len(edges):
            ease = np.exp(-self._evidence(sites, np.asfortranarray(edges, np.intp)))
            weights *= self.floor + (1 - self.floor) * ease
        if sites.image is None:
            return weights
        dimensions = sites.image.ndim - 1
        if self.for_sites:
            # The data cost grows with a region's size, and the boundary with dimensions / side.
            weights *= len(sites) ** (1 / dimensions) / self.for_sites**0.5 * (2 / dimensions)
        if self.centre:
            offsets = (2 * sites.positions + 1) / np.array(sites.image.shape[:-1], np.float32) - 1
            weights *= np.exp(self.centre * np.einsum("sa,sa->s", offsets, offsets))[edges[:, 0]]
        if self.neighbours == 8 or self.level != 1:
            moved = [each.take(edges[:, 0]) != each.take(edges[:, 1]) for each in sites.positions.T]
            weights /= np.sqrt(np.sum(moved, axis=0, dtype=np.uint8), dtype=float)
            weights[moved[0] & ~moved[1] & (dimensions == 2)] *= self.level
        return weights

    def _evidence(self, sites: Sites, edges: Ints) -> Floats:
        evidence = total_evidence(self.cues, sites, edges)
        if self.contrast:
            squares = np.square(sites.samples[edges[:, 0]] - sites.samples[edges[:, 1]]).sum(axis=1)
            evidence += squares / (2 * squares.mean() or 1)
        return evidence
