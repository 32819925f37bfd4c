"""How strong the regularizers should be for one image, read off its merging hierarchy."""

from typing import NamedTuple

import numpy as np

from segpipe import Energy, Pipeline, SegpipeError
from segpipe_plugins.solvers.hierarchy import CELLS, Hierarchy

USUAL_REGIONS = 15  # Adapting leaves the strength of an image with this many regions as it is.
WEAKEST = 1e-6  # Regions that are exactly alike merge at any strength.
STRONGEST = 1e3  # Scattered things that merging never joins pay for no label at this strength.
# Merging pauses if the strength rises GAP times while the regions get GAP_SPAN times fewer. In
# photographs it rises twice at most. Merges that pay below FAINTEST join what noise had parted.
GAP, GAP_SPAN, FAINTEST = 4, 1.25, 0.02


class Scale(NamedTuple):
    """The task's options of these names."""

    detail: float
    regions: int | None
    adapt: float
    plain: bool

    def strength(self, energy: Energy, pipeline: Pipeline) -> float:
        if self.regions and not energy.regularizers:
            raise SegpipeError("`regions` scales the regularizers, and this config has none")
        if not (self.regions or self.adapt) or not energy.regularizers:
            return 1 / self.detail
        hierarchy = hierarchy_of(energy, pipeline)
        if self.regions:
            return for_regions(hierarchy, self.regions)
        return adapted(hierarchy, 1 / self.detail, self.adapt)


def hierarchy_of(energy: Energy, pipeline: Pipeline) -> Hierarchy:
    """On as many superpixels as the solver starts from, so that the two share it."""
    cells = (pipeline.solver and pipeline.solver.first_cells()) or CELLS
    return Hierarchy.of(energy, cells, pipeline.rng())


def adapted(hierarchy: Hierarchy, strength: float, power: float) -> float:
    """The s for which s = strength x (regions at s / USUAL_REGIONS) ^ power.

    People draw more regions in a busy picture than in a plain one, but not as many more as one
    strength finds. So a busy picture gets a higher strength, and a plain one a lower.
    """
    regions = len(hierarchy.cells) - np.arange(len(hierarchy.strengths) + 1)
    wanted = strength * (regions / USUAL_REGIONS) ** power
    merges = int((hierarchy.strengths < wanted[:-1]).sum())
    return _within(hierarchy, merges, wanted[merges])


def pause(hierarchy: Hierarchy) -> tuple[int, float]:
    """The number of regions at which merging pauses and a strength there; or else (0, 1).

    In a mosaic of unlike grains, all merges within a grain come long before any between two. In a
    photograph, the strengths rise evenly.
    """
    strengths = hierarchy.strengths[::-1].clip(FAINTEST, 1)
    counts = np.arange(USUAL_REGIONS, int(len(strengths) / GAP_SPAN))
    upper, lower = strengths[counts], strengths[(counts * GAP_SPAN).astype(int)]
    if (upper / lower).max(initial=1) < GAP:
        return 0, 1.0
    widest = (upper / lower).argmax()
    return int(counts[widest]), float(np.sqrt(upper[widest] * lower[widest]))


def for_regions(hierarchy: Hierarchy, regions: int) -> float:
    """The middle of the strengths at which merging leaves this many regions."""
    strengths = np.maximum(hierarchy.strengths, WEAKEST)
    if not len(strengths):
        return 1.0
    if regions == 1:
        return STRONGEST * max(1, float(strengths[-1]))
    merges = np.clip(len(hierarchy.cells) - regions, 0, len(strengths))
    bounds = np.concatenate([strengths[:1] / 4, strengths, strengths[-1:] * 4])
    return float(np.sqrt(bounds[merges] * bounds[merges + 1]))


def _within(hierarchy: Hierarchy, merges: int, strength: float) -> float:
    """`strength`, raised if need be so that so many merges pay."""
    return float(max(strength, hierarchy.strengths[merges - 1] * 1.001) if merges else strength)
