"""How much likelier a site's colour is under one set of sites than under another."""

import numpy as np

from segpipe import Sites
from segpipe.arrays import Bools, Floats, Ints
from segpipe.imaging import nearest_centre

CLUSTERS = 64


def colour_bins(sites: Sites) -> Ints:
    """Each site's cluster of colours."""
    centres = sites.centres(["lab"], CLUSTERS)
    return sites.remember("colour bins", lambda: nearest_centre(sites.features(["lab"]), centres))


def colour_shares(sites: Sites, members: Bools, smoothing: float, spread: float = 0) -> Floats:
    """Each cluster's share of the members, blurred by `spread` levels of L* into near clusters."""
    centres = sites.centres(["lab"], CLUSTERS)
    counts = np.bincount(colour_bins(sites)[members], minlength=len(centres)).astype(float)
    if spread:
        near = np.exp(np.square(centres[:, None] - centres).sum(axis=2) / (-2 * spread**2))
        counts = counts @ (near / near.sum(axis=1, keepdims=True))
    return np.asarray(counts / max(counts.sum(), 1) * (1 - smoothing) + smoothing / len(counts))
