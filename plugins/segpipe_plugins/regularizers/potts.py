import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from segpipe import MODEL_COSTS, DataTerm, FeatureName, Model, Regularizer, Sites
from segpipe.arrays import Floats, Ints
from segpipe_plugins.regularizers.cues import Cue, total_evidence

LAYER_CUE = 1.0  # The weight of a layer's gradient, where no cue names that layer.
COARSE = 0.1  # A layer with fewer pixels than this share of the sites shows no boundary's place.


class Potts(Regularizer):
    """Neighbours with different labels pay a fixed cost, which keeps boundaries short.

    With contrast, an edge costs weight x (floor + (1 - floor) exp(-evidence)). The evidence is the
    sum of the `cues`, the `boundaries` and, under `contrast: true`, |I_p - I_q|^2 over twice its
    mean in the image. Under a `spacing`, an edge costs less the longer it is.
    """

    name = "potts"

    weight: NonNegativeFloat = 4.0
    """The bits for each edge that is cut. More gives shorter boundaries and fewer regions."""
    neighbours: Literal[4, 8] = 4
    """The neighbours of a pixel. 8 adds the diagonals (26 in a volume), for rounder boundaries."""
    nearest: int = Field(8, ge=1, le=100)
    """Among points, the number of nearest ones that each is joined to. More smooths further."""
    mutual: bool = False
    """Whether to join two points only if each is among the other's nearest, which frees stray
    ones."""
    contrast: bool = False
    """Whether a cut is cheaper between unlike samples."""
    cues: tuple[Cue, ...] = ()
    """The evidence of boundaries in an image. Each cue has a `kind` (gradient, step or histogram),
    the feature or layer that it is `of`, a `sigma` in pixels and a `weight`. With `snap`, a cue
    with a large sigma counts only where the colour gradient peaks."""
    boundaries: FeatureName | None = None
    """A layer or feature that is a ready boundary map, high on the boundaries, in any units."""
    boundary_weight: PositiveFloat | None = None
    """The evidence where that map is highest (10 by default). More makes a cut there cheaper."""
    floor: float = Field(0.0, ge=0, le=1)
    """The share of the weight that the clearest boundary still costs. More smooths those too."""
    level: PositiveFloat = 1.0
    """A factor on the cost of horizontal boundaries. Above 1, fewer skies and floors are split
    where they shade from top to bottom."""
    centre: float = Field(0.0, ge=0, le=10)
    """A boundary at the middle of a side costs e^centre times as much as one at the image's centre.
    Raise it for photographs with their subject in the middle."""
    for_sites: NonNegativeInt = 0
    """The number of pixels that `weight` is meant for; it then grows with the image's side. A
    volume counts by its largest plane. With 0, it is the same at every size."""
    planar: PositiveFloat = 1.0
    """A factor on the weight in a plane, where a pixel has fewer neighbours than a voxel has. More
    smooths planes further, and leaves volumes as they are."""
    bypass: float = Field(0.0, ge=0, le=1)
    """How much more an edge costs, as a share, between two models that have a third between them.
    More keeps thin layers of that third in noise, but also leaves more rims of it."""

    def demands(self) -> set[str]:
        return super().demands() - (set() if self.bypass else {MODEL_COSTS})

    def model_costs(self, models: Sequence[Model], term: DataTerm) -> Floats:
        centres = np.array([term.centre(model) for model in models])
        squares = np.square(centres[:, None] - centres).sum(axis=2)
        # A third lies between two if it is within the ball that has them for its diameter.
        is_bypass = (squares[:, None] + squares < squares[..., None]).any(axis=2)
        return np.asarray(1 - np.eye(len(models)) + self.bypass * is_bypass)

    def edges(self, sites: Sites) -> Ints:
        if sites.image is None:
            return sites.near_pairs(self.nearest, self.mutual)
        return sites.neighbours(diagonals=self.neighbours == 8)

    def edge_weights(self, sites: Sites, edges: Ints) -> Floats:
        weights = np.full(len(edges), self.weight)
        if (self.contrast or self.cues or self.boundaries) and len(edges):
            ease = np.exp(-self._evidence(sites, np.asfortranarray(edges, np.intp)))
            weights *= self.floor + (1 - self.floor) * ease
        if sites.image is None:
            return weights
        dimensions = sites.image.ndim - 1
        if dimensions == 2 and self.planar != 1:
            weights *= self.planar
        if self.for_sites:
            weights *= self._zoom(sites)
        if self.centre:
            offsets = (2 * sites.positions + 1) / np.array(sites.image.shape[:-1], np.float32) - 1
            weights *= np.exp(self.centre * np.einsum("sa,sa->s", offsets, offsets))[edges[:, 0]]
        steps = np.square(sites.spacing or np.ones(dimensions))
        if self.neighbours == 8 or self.level != 1 or np.ptp(steps):
            moved = [each.take(edges[:, 0]) != each.take(edges[:, 1]) for each in sites.positions.T]
            weights /= np.sqrt(sum(map(np.multiply, steps / steps.min(), moved, strict=True)))
            weights[moved[0] & ~moved[1] & (dimensions == 2)] *= self.level
        return weights

    def _zoom(self, sites: Sites) -> float:
        """The image's side over the one that `for_sites` stands for."""
        planes = math.prod(sorted(sites.layers.shape)[:-2])
        return math.sqrt(len(sites) / planes / self.for_sites)

    def _layer_cues(self, sites: Sites) -> list[Cue]:
        """Cues on colour alone would overrule a boundary that only the data term's layer shows."""
        named = {self.boundaries, *(cue.of for cue in self.cues)}
        return [
            Cue(of=name, sigma=0, weight=LAYER_CUE)
            for name in (sites.layers.in_use() if self.cues else ())
            if name not in named and sites.layers.given(name)[..., 0].size > COARSE * len(sites)
        ]

    def _evidence(self, sites: Sites, edges: Ints) -> Floats:
        evidence = total_evidence([*self.cues, *self._layer_cues(sites)], sites, edges)
        if self.contrast:
            squares = np.square(sites.samples[edges[:, 0]] - sites.samples[edges[:, 1]]).sum(axis=1)
            evidence += squares / (2 * squares.mean() or 1)
        if self.boundaries:
            heights = sites.pick(sites.layers.peaks(self.boundaries))[:, 0]
            evidence += (self.boundary_weight or 10) * np.maximum(
                heights[edges[:, 0]], heights[edges[:, 1]]
            )
        return evidence
