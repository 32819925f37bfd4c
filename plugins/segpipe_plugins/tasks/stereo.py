import math
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from segpipe import (
    TANGENT_COSTS,
    Depth,
    EnergyParts,
    FileOrArray,
    Job,
    Outcome,
    Picture,
    Pipeline,
    SegpipeError,
    Sites,
    Solution,
    StereoScores,
    Task,
    report,
    resolved,
)
from segpipe.arrays import Bools, Floats
from segpipe.files import as_picture, encode_image, encode_pfm
from segpipe.imaging import Scene, resize, thumbnail
from segpipe.report import as_rgb
from segpipe_plugins.data_terms.disparity import Disparity, heights

MOST_PIXELS = 16_000_000
LEAST_HALVED = 64  # Views with a shorter side are not halved.


class Stereo(Task):
    """Sub-pixel disparity from a rectified pair, left view first, and which pixels are occluded."""

    name = "stereo"
    function = name

    coarsest: PositiveInt = 15_000
    """Views with more pixels than this are first solved at half their size. Lower it for wide bare
    surfaces, and raise it for thin things."""

    truth: FileOrArray | None = None
    """The left view's true disparities, to score against. NaN and infinity are unknown, and so is 0
    among whole numbers. {stem} stands for the left view's name."""
    truth_scale: PositiveFloat = 1.0
    """What the truth holds for one pixel of disparity, such as 4 for Middlebury's teddy."""

    def views(self, pipeline: Pipeline, path: Path) -> int:
        return 2

    def apply(self, data: Any, pipeline: Pipeline) -> Depth:
        left, right = (Scene.of(as_picture(view)).image for view in data)
        if left.shape[:-1] != right.shape[:-1]:
            sizes = " and ".join("x".join(map(str, view.shape[-2::-1])) for view in (left, right))
            raise SegpipeError(f"the views have different sizes, {sizes}; a rectified pair has one")
        if left.ndim != 3 or min(left.shape[:2]) < 8 or left[..., 0].size > MOST_PIXELS:
            raise SegpipeError(f"a view is a flat image from 8x8 to {MOST_PIXELS:,} pixels")
        if {left.shape[2], right.shape[2]} != {3}:
            left, right = (view.mean(axis=2, keepdims=True) for view in (left, right))
        left, right = (np.ascontiguousarray(view, np.float32) for view in (left, right))
        if not isinstance(term := pipeline.data_term, Disparity):
            raise SegpipeError("task 'stereo' needs the data term `disparity`")
        span = term.range_for(left, right)
        planes, history = self._solved(left, right, term.within(*span), pipeline)
        disparity, shown = heights(planes, left.shape[:2]).clip(*span), as_rgb(left.astype("u1"))
        scores = None
        if self.truth:
            truth = as_picture(resolved(self.truth, data[0])).pixels
            known = (truth != 0) | (truth.dtype.kind == "f")
            scores = StereoScores.of(disparity, np.where(known, truth / self.truth_scale, np.nan))
        return Depth(disparity, _occluded(disparity), planes, span, history, shown, scores)

    def _solved(
        self, left: Floats, right: Floats, term: Disparity, pipeline: Pipeline
    ) -> tuple[Floats, list[EnergyParts]]:
        """Each pixel's plane, from those at half the size. There a move is quick, and a window
        reaches over twice as much of a bare wall.
        """
        shape, rough = left.shape[:2], None
        takes_tangents = pipeline.solver is not None and TANGENT_COSTS in pipeline.solver.handles
        if takes_tangents and math.prod(shape) > self.coarsest and min(shape) >= LEAST_HALVED:
            half = tuple(-(-side // 2) for side in shape)
            low, high = np.multiply(term.range_for(left, right), half[1] / shape[1])
            views = resize(left, half), resize(right, half)
            rough, _ = self._solved(*views, term.within(low, high), pipeline)
        energy = replace(pipeline, data_terms=(term,)).energy(
            Sites.of_image(left, layers={"right": right})
        )
        start = None
        if rough is not None:
            tangents = cast(Disparity, energy.term).enlarged(rough)
            start = Solution(cast(Any, tangents), np.arange(len(tangents)), [])
        solution = pipeline.solve(energy, start)
        planes = np.asarray(solution.models, np.float32)[solution.labels]
        return planes.reshape(*shape, 3), solution.history

    def run(self, job: Job) -> Outcome:

        result = self.apply((job.input, *job.others), job.pipeline)
        low, high = result.range
        coloured = result.coloured()
        shaded = result.shaded()
        row = {"min_disparity": low, "max_disparity": high, "occluded": result.occluded.mean()}
        row |= result.energy.columns()
        pictures = {
            "disparity": coloured,
            "shaded": shaded,
            "occluded": result.occluded * np.uint8(255),
        }
        files = {f"{name}.png": encode_image(Picture(each)) for name, each in pictures.items()}
        files |= {"disparity.pfm": encode_pfm(result.disparity)} | report.energy_files(
            result.history
        )
        message = (
            f"searched {low:.0f} to {high:.0f}; {row['occluded']:.1%} occluded; {result.energy}"
        )
        if result.scores:
            row |= result.scores._asdict()
            message += f"; {result.scores.bad_1:.1%} off by more than a pixel"
        before = thumbnail(np.vstack([result.left, as_rgb(pictures["occluded"])]))
        after = thumbnail(np.vstack([coloured, shaded]))
        return Outcome(files, [row], message, (before, after), result.energies())


def _occluded(disparity: Floats) -> Bools:
    """Those that land outside the right view, or behind a pixel from further right."""
    landings = np.arange(disparity.shape[1]) - disparity
    leftmost = np.minimum.accumulate(landings[:, ::-1], axis=1)[:, ::-1]
    hidden = np.pad(landings[:, :-1] > leftmost[:, 1:], [(0, 0), (0, 1)])
    return np.asarray(hidden | (landings < -0.5) | (landings > disparity.shape[1] - 0.5))
