from typing import Any

import numpy as np

from segpipe import (
    Job,
    Outcome,
    Picture,
    Pipeline,
    SegpipeError,
    Sites,
    Smoothing,
    Task,
    in_order,
    report,
)
from segpipe.arrays import Floats, Ints
from segpipe.capabilities import Coordinates
from segpipe.files import POINT_SUFFIXES, as_points, columns_as_csv, encode_image, encode_ply
from segpipe.graphcut import components
from segpipe.report import counted
from segpipe_plugins.data_terms.tangent import Tangent
from segpipe_plugins.data_terms.tangents.scale import MOST_NEAR, Grain, Scale

SMOOTH = 0.92  # The least cosine between the normals of two neighbours on one piece.
STEP = 2.0  # In sigmas: the most that their tangents may be apart.
LEAST_PIECE = 1.5  # In neighbourhoods.


class Smooth(Task):
    """Move noisy points onto their curves or surfaces, with their normals and smooth pieces."""

    name = "smooth"
    function = "fit"
    suffixes = POINT_SUFFIXES

    columns: tuple[int | str, ...] = ()
    """The names of the coordinates' columns, or their numbers from 1. By default they are found by
    name."""

    def apply(self, data: Any, pipeline: Pipeline) -> Smoothing:
        from scipy.spatial import KDTree

        if not isinstance(term := pipeline.data_term, Tangent):
            raise SegpipeError("task 'smooth' needs the data term `tangent`")
        values = as_points(data, term.coordinates(), self.columns).values
        sample = ordered = in_order(values, distinct=True)[0]
        # Where very many points lie within the noise, a sample says as much.
        if (share := MOST_NEAR / max(Grain.of(ordered).near, 1)) < 1:
            sample = ordered[pipeline.rng().random(len(ordered)) < max(share, 500 / len(ordered))]
        energy = pipeline.energy(Sites.of_points(sample))
        solution = pipeline.solve(energy)
        scale = Scale.of(energy.sites)
        sigma = term.sigma or scale.noise.sigma
        tangents = np.asarray(solution.models)[solution.labels]
        pieces = _pieces(scale, tangents, sigma)
        centred = values - sample.mean(axis=0)
        if len(sample) < len(ordered) and pieces.any():
            nearest = np.flatnonzero(pieces)[KDTree(sample[pieces > 0]).query(values)[1]]
        else:
            nearest = KDTree(sample).query(values)[1]
        normals, labels = tangents[nearest, :-1], pieces[nearest]
        distances = (normals * centred).sum(axis=1) + tangents[nearest, -1]
        if len(sample) < len(ordered):
            apart = np.linalg.norm(values - sample[nearest], axis=1)
            labels *= (abs(distances) < term.outlier * sigma) & (apart < 3 * scale.edge_length)
        normals[labels == 0], distances[labels == 0] = 0, 0
        moved = values - normals * distances[:, None]
        outward = _outward(normals, centred, labels)
        return Smoothing(labels, moved, outward, sigma, solution.history, values)

    def run(self, job: Job) -> Outcome:

        given = as_points(
            job.input, Coordinates(job.pipeline.data_term).coordinates(), self.columns
        )
        result = self.apply(given, job.pipeline)
        axes = "xyz"[: given.values.shape[1]]
        places = dict(zip(axes, result.points.T, strict=True))
        normals = {f"n{axis}": each for axis, each in zip(axes, result.normals.T, strict=True)}
        added = {f"smooth_{axis}": each for axis, each in places.items()} | normals
        before, after = (report.as_pixels(result.figure(smoothed)) for smoothed in (False, True))
        files = {
            "labels.csv": columns_as_csv(given.with_labels(result.labels, added)),
            "pieces.png": encode_image(Picture(after)),
        } | report.energy_files(result.history)
        if len(axes) == 3:
            files["surface.ply"] = encode_ply(places | normals | {"label": result.labels})
        pieces = len(result.models)
        outliers = int((result.labels == 0).sum())
        row = {"pieces": pieces, "outliers": outliers, "sigma": result.sigma}
        row |= result.energy.columns()
        message = f"{counted(pieces, 'smooth piece')} and {counted(outliers, 'outlier')}"
        message += f", at noise {result.sigma:.3g}"
        return Outcome(files, [row], message, (before, after), result.energies())


def _outward(normals: Floats, centred: Floats, labels: Ints) -> Floats:
    """Away from the middle of each piece; or of all the points, where a piece is flat."""
    sums = np.column_stack([np.bincount(labels, axis) for axis in centred.T])
    middles = sums / np.bincount(labels).clip(1)[:, None]
    away = (normals * (centred - 0.9 * middles[labels])).sum(axis=1, keepdims=True)
    return np.where(away < 0, -normals, normals)


def _pieces(scale: Scale, tangents: Floats, sigma: float) -> Ints:
    """Neighbours whose tangents agree are on one piece. A piece that is too small is outliers."""
    tails, heads = scale.edges.T
    a, b = tangents[tails], tangents[heads]
    facing = (a[:, :-1] * b[:, :-1]).sum(axis=1, keepdims=True)
    gaps, middles = a - np.sign(facing) * b, (scale.points[tails] + scale.points[heads]) / 2
    steps = abs((gaps[:, :-1] * middles).sum(axis=1) + gaps[:, -1])
    short = np.linalg.norm(scale.points[tails] - middles, axis=1) < 2 * scale.edge_length
    joined = (abs(facing[:, 0]) > SMOOTH) & (steps < STEP * sigma + scale.edge_length / 10) & short
    groups = components(len(tangents), tails[joined], heads[joined])[0]
    sizes = np.bincount(groups)
    numbers = (-sizes).argsort(kind="stable").argsort() + 1
    numbers[sizes < min(LEAST_PIECE * scale.noise.near, len(groups) / 8) + 1] = 0
    return numbers[groups].astype(np.int32)
