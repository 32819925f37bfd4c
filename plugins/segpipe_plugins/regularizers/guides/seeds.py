import numpy as np
from pydantic import NonNegativeFloat

from segpipe import Regularizer, Sites
from segpipe.arrays import Array, Bools, Floats
from segpipe_plugins.regularizers.cues import Cue
from segpipe_plugins.regularizers.guides.colours import colour_bins, colour_shares
from segpipe_plugins.regularizers.guides.geodesics import COLOUR_CUES, distances_from, paths

SMOOTHING = 0.05  # Of the histogram of a label's seeds, which are few.
SURROUNDING = (
    2 / 3
)  # A label that is nearest to this share of the image's border surrounds the rest.
BORDER = 0.7  # The border is then its seed, at this share of the usual distance between the two.
# Beside a box or probabilities, a seed costs other labels so many bits, and e times less at this
# geodesic distance.
CORRECTION, RANGE = 20.0, 15.0


class Seeds(Regularizer):
    """A seeded pixel keeps its label, and the others lean to the seeds that are nearest.

    Label k costs weight x (d_k - d) / (d_k + d), where d_k is the geodesic distance from its seeds
    and d the least of those. A path is long where it crosses a boundary, or colours that are more
    like another label's seeds. It reads the task's `seeds`, and adds nothing without them.
    """

    name = "seeds"

    weight: NonNegativeFloat = 1.5
    """The bits that a pixel pays for a far label. More lets nearness count for more than colour."""
    cues: tuple[Cue, ...] = COLOUR_CUES
    """The evidence of the boundaries that make a path long, as for `potts`."""

    def site_costs(self, sites: Sites) -> Floats:
        if sites.image is None or "seeds" not in sites.layers:
            return np.zeros((len(sites), 0))
        seeded = _seeded_sites(sites.layers.given("seeds")[..., 0], sites)
        named = 2 * ("box" in sites.layers)
        if "probabilities" in sites.layers:
            named = sites.layers.given("probabilities").shape[-1]
        seeded = np.pad(seeded, [(0, max(named - len(seeded), 0)), (0, 0)])
        costs = np.zeros(seeded.shape)
        used = np.flatnonzero(seeded.any(axis=1))
        if any(name in sites.layers for name in ("box", "probabilities")):
            for label in used:  # These are corrections, which say little of what is far away.
                nearness = np.exp(distances_from(paths(sites, self.cues), seeded[label]) / -RANGE)
                costs[np.arange(len(costs)) != label] += CORRECTION * nearness
        elif len(used) > 1:
            distances = self._distances(sites, seeded[used])
            least = distances.min(axis=0)
            costs[:] = self.weight
            costs[used] *= (distances - least) / (distances + least + 1e-9)
        costs[~seeded & seeded.any(axis=0)] = np.inf
        return costs.T

    def _distances(self, sites: Sites, seeded: Bools) -> Floats:
        graph = paths(sites, self.cues)
        shares = np.array([colour_shares(sites, own, SMOOTHING) for own in seeded])
        rivals = np.where(
            shares == shares.max(axis=0), np.sort(shares, axis=0)[-2], shares.max(axis=0)
        )
        tolls = (rivals / (shares + rivals))[:, colour_bins(sites)]
        distances = np.array(
            [distances_from(graph, *own) for own in zip(seeded, tolls, strict=True)]
        )
        distances = np.minimum(distances, 1e30)  # A mask may cut some sites off from all seeds.
        if (border := _border(sites)).any():
            nearest = np.bincount(distances[:, border].argmin(axis=0))
            if nearest.max() >= SURROUNDING * border.sum():
                outer = distances[nearest.argmax()]
                inward = sites.remember(
                    ("border", *self.cues), lambda: distances_from(graph, border)
                )
                np.minimum(outer, inward + BORDER * np.median(outer[border]), out=outer)
        return np.asarray(distances)


def _seeded_sites(seeds: Array, sites: Sites) -> Bools:
    """(labels, sites): where any seed falls, so that the thinnest stroke survives the reduction."""
    shape = sites.layers.shape
    places = np.unravel_index(np.flatnonzero(seeds), seeds.shape)
    labels = seeds[places].astype(np.intp) - 1
    small = [
        (2 * at + 1) * new // (2 * old)
        for at, new, old in zip(places, shape, seeds.shape, strict=True)
    ]
    seeded = np.zeros((*shape, labels.max(initial=-1) + 1), bool)
    seeded[*small, labels] = True
    return (
        np.ascontiguousarray(sites.pick(seeded).T)
        if len(labels)
        else np.zeros((0, len(sites)), bool)
    )


def _border(sites: Sites) -> Bools:
    """The sites on the image's sides. A volume's first and last planes often cut its objects."""
    border = np.ones(sites.layers.shape, bool)
    border[..., 1:-1, 1:-1] = False
    return sites.pick(border)
