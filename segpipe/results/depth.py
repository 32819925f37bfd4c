"""The disparities of a stereo pair, and their pictures."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from segpipe.arrays import Array, Bools, Floats
from segpipe.graphcut.problem import EnergyParts
from segpipe.report.pictures import as_rgb
from segpipe.report.scores import StereoScores
from segpipe.results.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RELIEF = 4.0  # The shaded view makes slopes so many times steeper.
LIGHT = np.array([-0.5, -0.4, 0.77])  # (down, across, towards the camera)


@dataclass(frozen=True)
class Depth(Result):
    """What `segpipe.stereo` returns."""

    disparity: Floats  # For the left view: its pixel (y, x) is the right view's (y, x - disparity).
    occluded: Bools  # Where the right view cannot see it, so that its disparity is only continued.
    planes: Floats = field(repr=False)  # Each pixel's slopes down and across, and its constant.
    range: tuple[float, float]  # That was searched.
    history: list[EnergyParts] = field(repr=False)
    left: Array = field(repr=False)
    scores: StereoScores | None = None  # Against the `truth`, if there is one.

    def figure(self) -> Figure:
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
