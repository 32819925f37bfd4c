"""How noisy and how dense the points on a curve or surface are, and who their neighbours are."""

from typing import NamedTuple

import numpy as np

from segpipe import SegpipeError, Sites
from segpipe.arrays import Floats, Ints
from segpipe_plugins.data_terms.tangents.quadrics import local_fits

PROBES = 300
PROBE_POINTS = 40
THIN = 0.2  # Points look like a surface once their noise is under this share of their radius.
LEAST_NOISE = 0.02  # Of the distance to the fourth nearest, since no surface is quite a quadric.
REACH = 4.0  # A neighbourhood reaches so many sigmas, or else it could lie within the noise.
LEAST_NEAR, MOST_NEAR = 12, 32
LINKS = 6
MOST_SUPPORT = 180
SUPPORT_BUDGET = 6_000_000  # For all the points' supports together.


class Grain(NamedTuple):
    sigma: float
    near: int  # How many points are within REACH sigmas of one.

    @classmethod
    def of(cls, points: Floats) -> Grain:
        """From fits to ever sparser samples, until those are thin. Medians pass over outliers."""
        from scipy.spatial import KDTree

        if points.shape[1] not in (2, 3) or len(points) < LEAST_NEAR:
            raise SegpipeError(
                f"tangents need at least {LEAST_NEAR} distinct points, in 2-D or 3-D"
            )
        sample = np.random.default_rng(0).permutation(points - points.mean(axis=0))
        tries = []
        tree = whole = KDTree(sample)
        while True:
            distances, nearest = tree.query(sample[:PROBES], min(PROBE_POINTS, len(sample)))
            spreads = local_fits(sample, nearest, None, 0.0)[1]
            sigma, radius = np.median(spreads), np.median(distances[:, -1])
            tries.append((sigma / radius, max(sigma, LEAST_NOISE * np.median(distances[:, 4]))))
            if sigma < THIN * radius or len(sample) < 6 * PROBE_POINTS:
                break
            sample = sample[: len(sample) // 2]
            tree = KDTree(sample)
        sigma = min(tries)[1]
        counts = whole.query_ball_point(sample[:PROBES], REACH * sigma, return_length=True)
        return cls(float(sigma), int(np.median(counts)))


class Scale(NamedTuple):
    points: Floats  # About their mean.
    noise: Grain
    nearest: Ints  # (points, support), from each itself.
    edges: Ints
    edge_length: float

    @classmethod
    def of(cls, sites: Sites) -> Scale:
        def measure() -> Scale:
            points = sites.samples - sites.samples.mean(axis=0)
            noise = Grain.of(sites.samples)
            support = min(MOST_SUPPORT, SUPPORT_BUDGET // len(points), len(points) // 6)
            nearest = sites.nearest(max(support, LEAST_NEAR))[1].astype(np.uint32)
            near = min(max(noise.near, LEAST_NEAR), nearest.shape[1])
            ranks = np.random.default_rng(0).integers(1, near, (len(points), LINKS))
            tails = np.arange(len(points)).repeat(LINKS)
            heads = np.take_along_axis(nearest, ranks, 1).ravel()
            length = np.median(np.linalg.norm(points[tails] - points[heads], axis=1))
            edges = np.column_stack([tails, heads])[tails != heads].astype(np.uint32)
            return cls(
                points, noise._replace(near=near), nearest, edges, float(length) or noise.sigma
            )

        return sites.remember("scale", measure)
