"""Distances along paths that are long where they cross a boundary."""

from collections.abc import Sequence

import numpy as np

from segpipe import Sites
from segpipe.arrays import Bools, Floats
from segpipe.graphcut import Graph
from segpipe.jit import kernel
from segpipe_plugins.regularizers.cues import Cue, total_evidence

# The `segment` preset's cues on colour. Those on texture gain nothing here, and take the longest.
COLOUR_CUES = (
    Cue(kind="gradient", of="lab", sigma=0, weight=0.65),
    Cue(kind="gradient", of="chroma", sigma=1, weight=0.5),
    Cue(kind="step", of="grey", sigma=0, weight=0.8),
    Cue(kind="step", of="lab", sigma=1, weight=0.6),
    Cue(kind="histogram", of="lab", sigma=2, weight=0.6, snap=True),
    Cue(kind="histogram", of="lab", sigma=4, weight=1.2, snap=True),
)
FLAT = 0.5  # The length of an edge with no evidence. One with the usual evidence is longer by 1.
USUAL_EVIDENCE = 0.5  # The least that counts as usual, in an image that is mostly flat.
MOST_SWEEPS = 8  # A path that turns back more often than this is rare, and is overestimated.
SETTLED = 0.98  # A distance has changed if it fell below this share.


def paths(sites: Sites, cues: Sequence[Cue]) -> Graph:
    """The sites' neighbours, weighted by the square of the evidence between them."""

    def build() -> Graph:
        edges = sites.neighbours()
        if not len(edges):
            return Graph.from_edges(len(sites), edges, np.empty((0, 1)))
        evidence = total_evidence(cues, sites, np.asfortranarray(edges, np.intp))
        lengths = (evidence / max(float(np.median(evidence)), USUAL_EVIDENCE)) ** 2
        steps: Floats | float = 1.0
        if sites.spacing:
            moves = abs(sites.positions[edges[:, 0]] - sites.positions[edges[:, 1]])
            steps = moves @ np.divide(sites.spacing, min(sites.spacing))
        return Graph.from_edges(len(sites), edges, (lengths + FLAT * steps)[:, None])

    return sites.remember(("paths", *cues), build)


def distances_from(graph: Graph, sources: Bools, tolls: Floats | None = None) -> Floats:
    """Each site's distance from the nearest source. A path also pays each of its sites' tolls."""
    distances = np.where(sources, 0, np.inf)
    _relax(graph, np.zeros(len(distances)) if tolls is None else tolls.astype(float), distances)
    return distances


@kernel
def _relax(graph: Graph, tolls: Floats, distances: Floats) -> None:
    """Bellman and Ford's method, forwards and backwards in turn. A grid needs few sweeps."""
    count = len(distances)
    for sweep in range(MOST_SWEEPS):
        changed = False
        for step in range(count):
            site = np.uint32(count - 1 - step if sweep % 2 else step)
            least = np.inf
            for arc in range(graph.first[site], graph.first[site + 1]):
                least = min(least, distances[graph.heads[arc]] + graph.weights[arc, 0])
            least += tolls[site]
            changed |= least < SETTLED * distances[site]
            distances[site] = min(least, distances[site])
        if sweep and not changed:
            break
