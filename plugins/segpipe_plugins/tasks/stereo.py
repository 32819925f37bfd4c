import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from pydantic import PositiveInt

from segpipe import Job, Outcome, Pipeline, SegpipeError, Sites, Solution, Task
from segpipe.arrays import Array, Bools, Floats
from segpipe.files.images import as_picture, encode_image, encode_pfm
from segpipe.files.picture import Picture
from segpipe.graphcut.problem import EnergyParts
from segpipe.imaging.filters import resize, thumbnail
from segpipe.imaging.scene import Scene
from segpipe.report.pictures import as_rgb
from segpipe.report.shown import Shown
from segpipe_plugins.data_terms.disparity import Disparity, heights

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_PIXELS = 16_000_000
LEAST_HALVED = 64  # Views with a shorter side are not halved.
RELIEF = 4.0  # The shaded view makes slopes so many times steeper.
LIGHT = np.array([-0.5, -0.4, 0.77])  # (down, across, towards the camera)


@dataclass(frozen=True)
class Depth(Shown):
    disparity: Floats  # For the left view: its pixel (y, x) is the right view's (y, x - disparity).
    occluded: Bools  # Where the right view cannot see it, so that its disparity is only continued.
    planes: Floats = field(repr=False)  # Each pixel's slopes down and across, and its constant.
    range: tuple[float, float]  # That was searched.
    history: list[EnergyParts] = field(repr=False)
    left: Array = field(repr=False)

    def figure(self) -> "Figure":
        from segpipe.report.figures import picture_grid

        return picture_grid(
            [("left view", self.left), ("disparity", self.coloured()), ("surface", self.shaded())]
        )

    def coloured(self) -> Array:
        """Near is red, and far is blue."""
        from matplotlib import colormaps

        low, high = np.quantile(self.disparity, [0.002, 0.998])
        shares = 0.05 + 0.9 * (self.disparity - low) / max(high - low, 1)
        return np.asarray(colormaps["turbo"](shares, bytes=True)[..., :3])

    def shaded(self) -> Array:
        """The surface under a light from the top left, which shows each step and facet."""
        padded = np.pad(self.disparity, (0, 1), "edge")
        down, across = (
            RELIEF * (each - self.disparity) for each in (padded[1:, :-1], padded[:-1, 1:])
        )
        lit = (LIGHT[2] - LIGHT[0] * down - LIGHT[1] * across) / np.sqrt(1 + down**2 + across**2)
        return as_rgb((30 + 220 * lit.clip(0)).astype(np.uint8))


class Stereo(Task):
    """Sub-pixel disparity from a rectified pair, left view first, and which pixels are occluded."""

    name = "stereo"
    function = name

    coarsest: PositiveInt = 15_000
    """Views with more pixels than this are first solved at half their size."""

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
        return Depth(disparity, _occluded(disparity), planes, span, history, shown)

    def _solved(
        self, left: Floats, right: Floats, term: Disparity, pipeline: Pipeline
    ) -> tuple[Floats, list[EnergyParts]]:
        """Each pixel's plane, from those at half the size. There a move is quick, and a window
        reaches over twice as much of a bare wall.
        """
        shape, rough = left.shape[:2], None
        takes_tangents = pipeline.solver is not None and "suggest" in pipeline.solver.needs
        if takes_tangents and math.prod(shape) > self.coarsest and min(shape) >= LEAST_HALVED:
            half = tuple(-(-side // 2) for side in shape)
            low, high = np.multiply(term.range_for(left, right), half[1] / shape[1])
            views = resize(left, half), resize(right, half)
            rough, _ = self._solved(*views, term.within(low, high), pipeline)
        energy = replace(pipeline, data_terms=(term,)).energy(Sites.of_image(left, second=right))
        start = None
        if rough is not None:
            tangents = cast(Disparity, energy.term).enlarged(rough)
            start = Solution(cast(Any, tangents), np.arange(len(tangents)), [])
        solution = pipeline.solve(energy, start)
        planes = np.asarray(solution.models, np.float32)[solution.labels]
        return planes.reshape(*shape, 3), solution.history

    def run(self, job: Job) -> Outcome:
        from segpipe.report.figures import energy_files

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
        files |= {"disparity.pfm": encode_pfm(result.disparity)} | energy_files(result.history)
        message = (
            f"searched {low:.0f} to {high:.0f}; {row['occluded']:.1%} occluded; {result.energy}"
        )
        before = thumbnail(np.vstack([result.left, as_rgb(pictures["occluded"])]))
        after = thumbnail(np.vstack([coloured, shaded]))
        return Outcome(files, [row], message, (before, after), result.energies())


def _occluded(disparity: Floats) -> Bools:
    """Those that land outside the right view, or behind a pixel from further right."""
    landings = np.arange(disparity.shape[1]) - disparity
    leftmost = np.minimum.accumulate(landings[:, ::-1], axis=1)[:, ::-1]
    hidden = np.pad(landings[:, :-1] > leftmost[:, 1:], [(0, 0), (0, 1)])
    return np.asarray(hidden | (landings < -0.5) | (landings > disparity.shape[1] - 0.5))
