import numpy as np
from pydantic import NonNegativeFloat

from segpipe import Energy, Regularizer, Sites
from segpipe.arrays import Bools, Floats
from segpipe.imaging import resampled
from segpipe_plugins.data_terms.histogram import Histogram
from segpipe_plugins.regularizers.cues import Cue
from segpipe_plugins.regularizers.guides.colours import colour_bins, colour_shares
from segpipe_plugins.regularizers.guides.geodesics import COLOUR_CUES, distances_from, paths
from segpipe_plugins.regularizers.label_cost import LabelCost
from segpipe_plugins.regularizers.potts import Potts
from segpipe_plugins.solvers.hierarchy import CELLS, Hierarchy

OUTSIDE = 1e4  # The bits of an object's pixel beyond the box. Only a seed outweighs that.
OTHER = 1.0  # Any further label that is seeded costs so many bits more than the background.
REGIONS = 200, 140, 100, 70, 50, 35, 25, 17, 12  # The levels of the merging that are looked at.
STRADDLING = 0.25  # A region with this share of its area outside the box is wholly background.
RIM = 0.93, 1.3  # The background's colours are those between these multiples of the box's size.
SMOOTHING, SPREAD = 0.01, 4.0  # Of those colours' histograms.
# The log odds of the background, by logistic regression on half of the GrabCut images.
BIAS, BY_REGIONS, BY_COLOUR, BY_DEPTH = 0.2, 5.68, 0.63, -0.69


class Box(Regularizer):
    """Label 2 is the object, which lies within a box; label 1 is the background.

    A pixel in the box leans to the background if the regions that it is merged into reach out of
    the box, if its colour is common around the box's sides, and if few boundaries lie between it
    and the outside. It reads the task's `box`, and adds nothing without one.
    """

    name = "box"

    weight: NonNegativeFloat = 2.0
    """A factor on those leanings, in bits. More lets them count for more than the colour models."""
    cues: tuple[Cue, ...] = COLOUR_CUES
    """The evidence of the boundaries between the regions, as for `potts`."""

    def site_costs(self, sites: Sites) -> Floats:
        if sites.image is None or "box" not in sites.layers:
            return np.zeros((len(sites), 0))
        cover = resampled(sites.layers.given("box"), None, sites.layers.shape)
        inside = sites.pick(cover)[:, 0] >= min(0.5, cover.max())
        key = "box", np.packbits(inside).tobytes(), *self.cues
        odds = self.weight * sites.remember(key, lambda: self._odds(sites, inside))
        background, thing = (-odds).clip(0), np.where(inside, odds.clip(0), OUTSIDE)
        seeded = int(sites.layers.given("seeds").max()) if "seeds" in sites.layers else 0
        return np.column_stack([background, thing, *[background + OTHER] * (seeded - 2)])

    def _odds(self, sites: Sites, inside: Bools) -> Floats:
        if not inside.any():
            return np.zeros(len(sites))
        low, high = sites.positions[inside].min(axis=0), sites.positions[inside].max(axis=0)
        sizes = (abs(2 * sites.positions - low - high) / (high - low + 1)).max(axis=1)
        around = (sizes > RIM[0]) & (sizes < RIM[1])
        shares = [
            colour_shares(sites, own, SMOOTHING, SPREAD) for own in (around, inside & ~around)
        ]
        outside = ~inside if not inside.all() else sizes == sizes.max()
        depths = np.minimum(distances_from(paths(sites, self.cues), outside), 1e9)
        odds = BIAS + BY_REGIONS * self._straddling(sites, outside)
        odds += BY_COLOUR * np.log2(shares[0] / shares[1])[colour_bins(sites)]
        odds += BY_DEPTH * np.log(depths / (depths[inside].mean() or 1) + 0.1)
        return np.where(inside, odds, 0)

    def _straddling(self, sites: Sites, outside: Bools) -> Floats:
        """For each site, how far its regions reach outside, on average over the levels."""
        rng = np.random.default_rng(0)
        term = Histogram(features=("lab",), width=14).prepare(sites, rng)
        regularizers = Potts(weight=7000, floor=1e-4, cues=self.cues), LabelCost(cost=600)
        hierarchy = Hierarchy.of(Energy.of(sites, term, regularizers), CELLS, rng)
        cells = hierarchy.cells.of_sites(np.arange(len(hierarchy.cells)))
        areas, beyond = np.bincount(cells), np.bincount(cells, outside)
        total = np.zeros(len(areas))
        for count in REGIONS:
            regions = hierarchy.after(max(len(areas) - count, 0))
            shares = np.bincount(regions, beyond) / np.bincount(regions, areas)
            total += np.minimum(shares / STRADDLING, 1)[regions]
        return np.asarray(total[cells] / len(REGIONS))
