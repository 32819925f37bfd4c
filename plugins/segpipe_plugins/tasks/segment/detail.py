"""How strong the regularizers should be for one image, read off its merging hierarchy."""

import numpy as np

from segpipe_plugins.solvers.hierarchy import Hierarchy

USUAL_REGIONS = 15  # Adapting leaves the strength of an image with this many regions as it is.
WEAKEST = 1e-6  # Regions that are exactly alike merge at any strength.


def adapted(hierarchy: Hierarchy, strength: float, power: float) -> float:
    """The s for which s = strength x (regions at s / USUAL_REGIONS) ^ power.

    People draw more regions in a busy picture than in a plain one, but not as many more as one
    strength finds. So a busy picture gets a higher strength, and a plain one a lower.
    """
    regions = len(hierarchy.cells) - np.arange(len(hierarchy.strengths) + 1)
    wanted = strength * (regions / USUAL_REGIONS) ** power
    merges = int((hierarchy.strengths < wanted[:-1]).sum())
    return _within(hierarchy, merges, wanted[merges])


def for_regions(hierarchy: Hierarchy, regions: int) -> float:
    """The middle of the strengths at which merging leaves this many regions."""
    strengths = np.maximum(hierarchy.strengths, WEAKEST)
    if not len(strengths):
        return 1.0
    merges = np.clip(len(hierarchy.cells) - regions, 0, len(strengths))
    bounds = np.concatenate([strengths[:1] / 4, strengths, strengths[-1:] * 4])
    return float(np.sqrt(bounds[merges] * bounds[merges + 1]))


def _within(hierarchy: Hierarchy, merges: int, strength: float) -> float:
    """`strength`, raised if need be so that so many merges pay."""
    return float(max(strength, hierarchy.strengths[merges - 1] * 1.001) if merges else strength)
