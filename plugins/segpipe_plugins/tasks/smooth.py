from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from segpipe import Job, Outcome, Pipeline, SegpipeError, Sites, Task
from segpipe.agglomerate import join
from segpipe.arrays import Floats, Ints
from segpipe.files import points
from segpipe.files.disk import columns_as_csv
from segpipe.files.images import encode_image
from segpipe.files.picture import Picture
from segpipe.files.points import as_points, encode_ply
from segpipe.graphcut.problem import EnergyParts
from segpipe.report.shown import Shown, counted
from segpipe.sites import in_order
from segpipe_plugins.data_terms.tangent import Tangent
from segpipe_plugins.data_terms.tangents.scale import MOST_NEAR, Grain, Scale

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SMOOTH = 0.92  # The least cosine between the normals of two neighbours on one piece.
STEP = 2.0  # In sigmas: the most that their tangents may be apart.
LEAST_PIECE = 1.5  # In neighbourhoods.


@dataclass(frozen=True)
class Smoothing(Shown):
    labels: Ints  # Each row's smooth piece, from the largest; 0 for an outlier.
    points: Floats  # Each row moved onto its tangent. Outliers stay.
    normals: Floats  # Of unit length, away from their piece's mean; zero for an outlier.
    sigma: float
    history: list[EnergyParts] = field(repr=False)
    data: Floats = field(repr=False)

    @property
    def models(self) -> list[dict[str, Any]]:
        counts = np.bincount(self.labels)[1:].tolist()
        return [{"kind": "piece", "points": count, "sigma": self.sigma} for count in counts]

    @property
    def tangents(self) -> Floats:
        """For a curve: the normals, turned by a right angle."""
        return self.normals[:, ::-1] * (1, -1)

    def figure(self, smoothed: bool = True) -> "Figure":
        from segpipe.report.scatter import points_figure

        return points_figure(self.points if smoothed else self.data, self.labels * smoothed)


class Smooth(Task):
    """Move noisy points onto their curves or surfaces, with their normals and smooth pieces."""

    name = "smooth"
    function = "fit"
    suffixes = points.SUFFIXES

    columns: tuple[int | str, ...] = ()
    """The coordinates' names, or their numbers from 1. By default they are found by name."""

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
        sigma = energy.term.state["sigma"]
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
        normals = _outward(normals, centred, labels)
        return Smoothing(labels, moved, normals, sigma, solution.history, values)

    def run(self, job: Job) -> Outcome:
        from segpipe.report.figures import as_pixels, energy_files

        given = as_points(job.input, job.pipeline.data_term.coordinates(), self.columns)
        result = self.apply(given, job.pipeline)
        axes = "xyz"[: given.values.shape[1]]
        places = dict(zip(axes, result.points.T, strict=True))
        normals = {f"n{axis}": each for axis, each in zip(axes, result.normals.T, strict=True)}
        added = {f"smooth_{axis}": each for axis, each in places.items()} | normals
        before, after = (as_pixels(result.figure(smoothed)) for smoothed in (False, True))
        files = {
            "labels.csv": columns_as_csv(given.with_labels(result.labels, added)),
            "pieces.png": encode_image(Picture(after)),
        } | energy_files(result.history)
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
    groups = join(len(tangents), tails[joined], heads[joined])[0]
    sizes = np.bincount(groups)
    numbers = (-sizes).argsort(kind="stable").argsort() + 1
    numbers[sizes < min(LEAST_PIECE * scale.noise.near, len(groups) / 8) + 1] = 0
    return numbers[groups].astype(np.int32)
