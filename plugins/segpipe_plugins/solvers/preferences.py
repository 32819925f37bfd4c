"""Solvers that cluster the points by which hypotheses they prefer."""

import math
from abc import abstractmethod

import numpy as np
from pydantic import PositiveInt

from segpipe import Energy, SegpipeError, Solution
from segpipe.arrays import Array, Bools, Floats, Ints
from segpipe.imaging import nearest_centre
from segpipe_plugins.solvers.consensus import Consensus

MOST_POINTS = 4000  # Both hold a table of all pairs.
RANK_STEPS, RANK_SHARE = 5, 0.02  # The kernel compares the best 2%, 4%, ... of the hypotheses.
POWER_STEPS = K_MEANS_STEPS = 10
ROUNDING = 1e-7
MOST_CLUSTERS = 15


class Preferences(Consensus):
    @abstractmethod
    def cluster(self, energy: Energy, residuals: Floats) -> Ints:
        """From (points, hypotheses) residuals. An outlier may be marked -1."""

    def solve(self, energy: Energy, rng: np.random.Generator, start: Solution | None) -> Solution:
        if len(energy) > MOST_POINTS:
            raise SegpipeError(
                f"solver '{self.name}' takes at most {MOST_POINTS:,} points; "
                "set the task's `working_size`"
            )
        hypotheses, residuals = self.hypotheses(energy, rng, local=True)
        clusters = self.cluster(energy, residuals) if hypotheses else np.full(len(energy), -1)
        return self.from_clusters(energy, clusters, hypotheses)


class JLinkage(Preferences):
    """Merge the clusters whose sets of preferred hypotheses are most alike (Toldo and Fusiello).

    A cluster prefers those that all its points are inliers of. It ends when no two share one.
    """

    name = "j_linkage"

    def cluster(self, energy: Energy, residuals: Floats) -> Ints:
        sets = (residuals <= self.limit(energy)).astype(np.float32)
        clusters = np.arange(len(energy))
        sizes = sets.sum(axis=1)
        alike = _jaccard(sets @ sets.T, sizes[:, None], sizes)
        np.fill_diagonal(alike, 0)
        partners = alike.argmax(axis=1)
        while (best := alike[np.arange(len(alike)), partners]).max() > 0:
            kept, gone = best.argmax(), partners[best.argmax()]
            clusters[clusters == gone] = kept
            sets[kept], sets[gone] = sets[kept] * sets[gone], 0
            sizes[kept] = sets[kept].sum()
            shared = sets[:, sets[kept] > 0].sum(axis=1)
            alike[kept] = alike[:, kept] = _jaccard(shared, sizes[kept], sizes)
            alike[gone] = alike[:, gone] = alike[kept, kept] = 0
            stale = (partners == kept) | (partners == gone) | (alike[kept] > best)
            stale[kept] = True
            partners[stale] = alike[stale].argmax(axis=1)
        return clusters


class Spectral(Preferences):
    """Spectral clustering on the ordered residual kernel (Chin, Wang and Suter).

    Two points are alike if they rank the same hypotheses first, so it uses no threshold. Outliers
    are the points with little weight in the kernel's leading components.
    """

    name = "spectral"

    k: PositiveInt | None = None
    """The number of models. By default it is read from the widest gap between the eigenvalues."""

    def cluster(self, energy: Energy, residuals: Floats) -> Ints:
        # Residuals that are only rounding have no order.
        kernel = _ordered_residual_kernel(residuals.clip(ROUNDING * energy.samples.std(0).max()))
        clusters, inliers = np.full(len(energy), -1), np.ones(len(energy), bool)
        if energy.background(1) is not None:
            values, vectors = _leading(kernel, MOST_CLUSTERS)
            inliers = _upper_class(np.log(vectors**2 @ values + 1e-9))
        kernel = kernel[inliers][:, inliers] ** 2
        scales = kernel.sum(axis=1) ** -0.5
        values, vectors = _leading(kernel * scales * scales[:, None], self.k or MOST_CLUSTERS)
        count = self.k or 1 + int(np.diff(values, append=values[-1]).argmin())
        clusters[inliers] = _by_direction(vectors[:, :count])
        return clusters


def _ordered_residual_kernel(residuals: Floats) -> Floats:
    """How many of their best hypotheses two points share; the very best count most."""
    ordered, parts = np.sort(residuals), []
    for step in range(1, RANK_STEPS + 1):
        last = math.ceil(step * RANK_SHARE * residuals.shape[1]) - 1
        parts.append((residuals <= ordered[:, last, None]) / np.float32(step))
    best = np.hstack(parts)
    return best @ best.T


def _leading(kernel: Floats, count: int) -> tuple[Floats, Floats]:
    """The largest eigenvalues and their vectors, by subspace iteration. A full solve is cubic."""
    basis: Array = np.random.default_rng(0).standard_normal((len(kernel), 3 * count), np.float32)
    for _ in range(POWER_STEPS):
        basis = np.linalg.qr(kernel @ basis)[0]
    values, vectors = np.linalg.eigh(basis.T @ kernel @ basis)
    return values[::-1][:count], basis @ vectors[:, ::-1][:, :count]


def _by_direction(vectors: Floats) -> Ints:
    """K-means on the unit sphere, from centres on orthogonal axes; a cluster for each axis."""
    places = vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12)
    centres = places[:1]
    while len(centres) < places.shape[1]:
        centres = np.vstack([centres, places[abs(places @ centres.T).max(axis=1).argmin()]])
    for _ in range(K_MEANS_STEPS):
        nearest = nearest_centre(places, centres.astype("f4"))
        centres = np.array([places[nearest == each].mean(axis=0) for each in np.unique(nearest)])
    return nearest


def _jaccard(shared: Floats, first: Floats, second: Floats) -> Floats:
    return shared / np.maximum(first + second - shared, 1)


def _upper_class(values: Floats) -> Bools:
    from skimage.filters import threshold_otsu

    return np.asarray(values >= (threshold_otsu(values) if np.ptp(values) > 0.01 else -np.inf))
