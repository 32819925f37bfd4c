import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from segpipe import (
    ColumnOrArray,
    FitScores,
    Fitting,
    Job,
    Outcome,
    Picture,
    Pipeline,
    Row,
    SegpipeError,
    Task,
    report,
    resolved,
)
from segpipe.arrays import Array, Floats
from segpipe.capabilities import Coordinates
from segpipe.files import (
    IMAGE_SUFFIXES,
    POINT_SUFFIXES,
    Points,
    as_json,
    as_picture,
    as_points,
    columns_as_csv,
    encode_image,
    read_image,
)
from segpipe.imaging import Scene
from segpipe.report import as_rgb, counted, misclassification
from segpipe_plugins.tasks.fit.features import edge_points, matches
from segpipe_plugins.tasks.fit.solving import Settings, fitted

MATCHES = "x1", "y1", "x2", "y2"
SWEPT_NUMBER = re.compile(r"([\w.]+)=(-?[\d.]+(e.\d+)?)(,|$)")
IMAGES = IMAGE_SUFFIXES - POINT_SUFFIXES


class Given(NamedTuple):
    points: Points
    views: tuple[Array, ...] = ()  # As 8-bit RGB.
    normals: Floats | None = None  # Of an image's edges.


class Fit(Task):
    """Find the models among points or matches: how many, their parameters, and each point's.

    An input is a table, a point cloud, two images to match, or one image for its edge points.
    """

    name = "fit"
    function = name
    suffixes = POINT_SUFFIXES | IMAGES

    columns: tuple[int | str, ...] = ()
    """The names of the coordinates' columns, or their numbers from 1. By default they are found by
    name."""
    truth: ColumnOrArray | None = None
    """The column of true labels to score against; by default `label`, if there is one. From Python
    it may be an array."""
    images: tuple[Path, ...] = ()
    """The views to draw a table's points over. {stem} stands for the input's name."""
    distinct: bool = False
    """Whether equal rows count once, so that a repeated point is no evidence for a model."""
    working_size: PositiveInt | None = None
    """The number of random points among which the models are found, before all are labelled. More
    find smaller models, and take longer."""
    join: NonNegativeFloat | None = None
    """At the end, two models are joined if one fits their points within so many bits each. More
    joins more."""
    along_edges: bool = True
    """In an image, keep only models that their edges run along. Turn it off for dotted lines."""
    show: Literal["models", "proposals", "hough"] = "models"
    """What the picture shows: the models; the first proposals too; or both in Hough space."""
    chart: Literal["energy", "misclassification", "models"] | None = None
    """The result to plot against the first option of the sweep."""

    def views(self, pipeline: Pipeline, path: Path) -> int:
        matched = (
            path.suffix.lower() in IMAGES
            and Coordinates(pipeline.data_term).coordinates() == MATCHES
        )
        return 2 if matched else 1

    def among(self, found: list[Path]) -> list[Path]:
        """Images beside tables are their views."""
        return [path for path in found if path.suffix.lower() not in IMAGES] or found

    def apply(self, data: Any, pipeline: Pipeline) -> Fitting:
        return self._fitted(self._read(data, pipeline), pipeline)

    def run(self, job: Job) -> Outcome:

        source = (job.input, *job.others) if job.others else job.input
        given = self._read(source, job.pipeline)
        if not given.views:
            views = (read_image(resolved(path, job.input)) for path in self.images)
            given = given._replace(views=tuple(map(_shown, views)))
        result = self._fitted(given, job.pipeline)
        job.progress(0.5)
        outliers = int(np.count_nonzero(result.labels == 0))
        row = {"models": len(result.fitted), "outliers": outliers} | result.energy.columns()
        message = (
            f"{counted(len(result.fitted), 'model')} and {counted(outliers, 'outlier')} "
            f"among {counted(len(result.labels), 'point')}; {result.energy}"
        )
        if result.scores:
            row |= result.scores._asdict()
            message += f"; {row['misclassification']:.1%} misclassified"
        hough, faint = self.show == "hough", self.show == "proposals"
        picture = report.as_pixels(
            result.hough_figure() if hough else result.figure(proposals=faint)
        )
        files = {
            "labels.csv": columns_as_csv(given.points.with_labels(result.labels)),
            "models.json": as_json(result.described_models()),
            "models.png": encode_image(Picture(picture)),
        } | report.energy_files(result.history)
        pictures = report.as_pixels(result.figure(labelled=False)), picture
        return Outcome(files, [row], message, pictures, result.energies())

    def summarise(self, rows: list[Row]) -> Outcome:
        scores = [row["misclassification"] for row in rows if "misclassification" in row]
        alike = len(scores) > 1 and not rows[0]["point"]
        message = f"{np.mean(scores):.2%} misclassified on average" if alike else ""
        values, name = defaultdict(list), ""
        for row in rows:
            swept = SWEPT_NUMBER.search(row["point"])
            if swept and self.chart in row:
                name = swept[1]
                values[float(swept[2])].append(row[self.chart])
        if not values:
            return Outcome(message=message)

        return Outcome(
            {"chart.png": report.render(report.chart(name, str(self.chart), values))},
            message=message,
        )

    def _fitted(self, given: Given, pipeline: Pipeline) -> Fitting:
        truth = resolved(self.truth or "label", None)
        truth = given.points.column(truth) if isinstance(truth, str) else np.asarray(truth)
        if truth is None and self.truth:
            raise SegpipeError(f"there is no column '{self.truth}' to score against")
        if truth is not None and truth.shape != (count := len(given.points.values),):
            raise SegpipeError(f"the truth has shape {truth.shape}, and there are {count} points")
        settings = Settings(self.distinct, self.working_size, self.join)
        normals = given.normals if self.along_edges else None
        result = fitted(given.points.values, normals, pipeline, settings)
        scores = None if truth is None else FitScores(misclassification(result.labels, truth))
        return replace(result, views=given.views, scores=scores)

    def _read(self, data: Any, pipeline: Pipeline) -> Given:
        wanted = Coordinates(pipeline.data_term).coordinates()
        paired = isinstance(data, tuple) and len(data) == 2 and all(map(_is_image, data))
        sources = data if paired else (data,)
        if not _is_image(sources[0]) or (isinstance(data, np.ndarray) and "x{}" in (wanted or ())):
            return Given(as_points(data, wanted, self.columns))
        if wanted not in (None, MATCHES if len(sources) == 2 else ("x", "y")):
            offered = "two images give matches" if len(sources) == 2 else "one image gives x and y"
            raise SegpipeError(f"the data term takes {', '.join(wanted or ())}, and {offered}")
        pictures = list(map(as_picture, sources))
        found, normals = (matches(*pictures), None) if paired else edge_points(*pictures)
        return Given(as_points(found, wanted), tuple(map(_shown, pictures)), normals)


def _is_image(data: Any) -> bool:
    """A path to one, a Pillow image, or an array of pixels."""
    if isinstance(data, str | Path):
        return Path(data).suffix.lower() in IMAGES
    if isinstance(data, np.ndarray) and data.ndim > 1 and min(data.shape[:2]) > 16:
        return bool(data.dtype.kind == "u" or data.shape[2:] == (3,))
    return hasattr(data, "getpixel")


def _shown(picture: Picture) -> Array:
    return as_rgb(Scene.of(picture).image[..., :3].astype(np.uint8))
