"""From a coarse grid of patches to superpixels, whose vectors change at the image's boundaries.

A patch on a boundary describes a blend of both sides. So the superpixels' vectors f minimise

    sum over patches of  area |its vector - the mean of f under it|^2
    + sum over adjacent pixels of  stiffness exp(-evidence of a boundary) |f_p - f_q|^2,

which is a sparse linear system. It undoes the blend, and smooths where the image has no boundary.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from segpipe import Sites, groups
from segpipe.arrays import Floats, Ints, Matrix
from segpipe.graphcut import Graph, superpixels
from segpipe_plugins.regularizers.cues import Cue, total_evidence
from segpipe_plugins.regularizers.guides.geodesics import COLOUR_CUES

# The cues' widths, and the constants below, were chosen on BSDS500's training images at this size.
WORKING_SIZE = 38_600
CELLS = 1200
CUES = (
    *COLOUR_CUES,
    Cue(kind="histogram", of="texture", clusters=16, sigma=4, weight=0.75, snap=True),
    Cue(kind="gradient", of="texture", sigma=1, weight=0.3, snap=True),
)
STIFFNESS = 2.0  # In areas of a patch.
FLOOR = 0.003  # The share of that which holds across the clearest boundary.


class Snapped(NamedTuple):
    cells: Ints  # Each pixel's superpixel, at the working size.
    vectors: Floats  # (superpixels, channels)


def snapped(patches: Floats, image: Floats) -> Snapped:
    """The (rows, columns, channels) vectors of an image's patches, fitted to its superpixels."""
    from scipy.sparse.csgraph import laplacian
    from scipy.sparse.linalg import splu

    sites = Sites.of_image(image, working_size=WORKING_SIZE, sharpen=True)
    shape, edges = sites.layers.shape, sites.neighbours()
    graph = Graph.from_edges(len(sites), edges, np.ones((len(edges), 1)))
    cells = superpixels(graph, sites.features(["lab"]), CELLS)
    members = groups.by_label(cells)

    edges = np.asfortranarray(edges[cells[edges[:, 0]] != cells[edges[:, 1]]], np.intp)
    ties = np.exp(-total_evidence(CUES, sites, edges), dtype=float) + FLOOR
    ties *= STIFFNESS * len(sites) / patches[..., 0].size
    between = sparse.coo_array((ties, tuple(cells[edges.T])), (members.shape[0],) * 2)

    along = map(_interpolation, shape, patches.shape[:-1], strict=True)
    overlaps = members @ sparse.kron(*along, format="csr")
    areas = overlaps.sum(axis=0).clip(1e-9)  # Patches smaller than a pixel may cover none.
    system = (overlaps / areas) @ overlaps.T + laplacian(between + between.T)
    factors = splu(system.tocsc(), "MMD_AT_PLUS_A", options={"SymmetricMode": True})
    vectors = factors.solve(overlaps @ patches.reshape(-1, patches.shape[-1]))
    return Snapped(cells.reshape(shape), vectors.astype(np.float32))


def _interpolation(pixels: int, patches: int) -> Matrix:
    """(pixels, patches): the weights of linear interpolation along one axis."""
    places = ((np.arange(pixels) + 0.5) * patches / pixels - 0.5).clip(0, patches - 1)
    below = places.astype(int)
    columns = np.append(below, np.minimum(below + 1, patches - 1))
    weights = np.append(1 - (places - below), places - below)
    return sparse.csr_array((weights, (np.tile(np.arange(pixels), 2), columns)), (pixels, patches))
