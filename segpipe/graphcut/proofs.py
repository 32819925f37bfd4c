"""Which labels need no new exact move, because nothing that their last one rested on has changed.

A move that finds no gain has covered every deficit with a flow among the sites that it saw. That
flow stands for as long as those sites and their neighbours keep their labels, and no other site
gets a deficit.
"""

from typing import NamedTuple

import numpy as np

from segpipe.arrays import Array, Ints
from segpipe.graphcut.active import WORD, ActiveSet
from segpipe.jit import inline


class Proofs(NamedTuple):
    """Both hold a bit for each site, as `ActiveSet.bits` does."""

    seen: Array  # (labels, sites / WORD): by the label's moves, from its last exact one on
    changed: Array  # (sites / WORD,): since the last exact sweep began, the site or a neighbour

    @classmethod
    def none(cls, sites: int, labels: int) -> Proofs:
        words = sites // WORD + 1
        return cls(np.zeros((labels, words), np.uint64), np.full(words, ~np.uint64(0)))

    def lapsed(self, active: ActiveSet) -> Ints:
        """The labels that the exact sweep which now begins must move."""
        touched = ((self.seen | active.bits.T) & self.changed).any(axis=1)
        labels = np.flatnonzero(touched | active.removable.any(axis=0))
        self.seen[labels] = self.changed[:] = 0
        return labels


@inline
def mark(bits: Array, sites: Ints) -> None:
    for site in sites:
        bits[site // WORD] |= np.uint64(1) << np.uint64(site % WORD)
