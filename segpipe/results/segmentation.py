"""A segmented image, and the tables and pictures that come of it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from segpipe.arrays import Array, Floats, Ints
from segpipe.capabilities import Background
from segpipe.contracts.data_term import DataTerm, Model
from segpipe.errors import SegpipeError
from segpipe.graphcut.problem import EnergyParts
from segpipe.imaging.scene import Scene
from segpipe.report.pictures import outlined
from segpipe.report.scores import ObjectScores, Scores
from segpipe.results.measures import CHUNK, label_means, region_rows, shape_measures
from segpipe.results.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Segmentation(Result):
    """What `segpipe.segment` returns."""

    labels: Ints  # From 1, so that label n has models[n - 1]. 0 is masked, or the background.
    models: list[Model] = field(repr=False)
    history: list[EnergyParts] = field(repr=False)  # At the working size, after each iteration.
    confidence: Floats | None  # The probability of each pixel's label, from solvers that have one.
    facts: dict[str, Any]  # The intensity range, the strength, and the solver's own.
    scene: Scene = field(repr=False)
    term: DataTerm = field(repr=False)
    scores: Scores | ObjectScores | None = None  # Against the `truth`, if there is one.

    def figure(self) -> Figure:
        from segpipe.report.figures import picture_grid

        return picture_grid([("boundaries", self.overlay()), ("mean colours", self.mean_colours())])

    @cached_property
    def regions(self) -> Ints:
        """The connected pieces of the labels, numbered from 1. Diagonals do not connect."""
        from skimage.measure import label

        return np.asarray(label(self.labels, connectivity=1), np.int32)

    def region_table(self, measures: Sequence[str] | None = None) -> list[dict[str, Any]]:
        """Each region's label, area, centroid, box and mean, in the file's units and its spacing's.

        `measures` names more columns, as scikit-image's `regionprops` does. By default, objects and
        the regions of a calibrated image get measures of their shape.
        """
        if measures is None:
            wanted = self.scene.spacing or Background(self.term).background(1) is not None
            measures = shape_measures(self.regions, self.scene) if wanted else ()
        return region_rows(self.regions, self.labels, self.scene, measures)

    def areas(self) -> Ints:
        """The number of pixels that each label has, from label 1."""
        count, parts = (
            len(self.models) + 1,
            np.array_split(self.labels, 1 + self.labels.size // CHUNK),
        )
        return np.sum([np.bincount(part.ravel(), minlength=count) for part in parts], axis=0)[1:]

    def described_models(self, areas: Ints | None = None) -> list[dict[str, Any]]:
        """Each label's pixels, its fraction of those that have a label, and its model."""
        areas = self.areas() if areas is None else areas
        total = max(int(areas.sum()), 1)
        return [
            {"label": label, "pixels": area, "fraction": area / total}
            | {"model": self.term.describe(model)}
            for label, (area, model) in enumerate(zip(areas.tolist(), self.models, strict=True), 1)
            if model is not None  # Seeds may skip numbers.
        ]

    def picture(self) -> Array:
        """The input as 8-bit RGB. Here and below, a volume shows its middle plane."""
        return _shown(_plane(self.scene.image, self.labels.ndim))

    def cutout(self) -> Array:
        """The input as RGBA, transparent where the label is 1 or masked. 16 bits stay 16 bits."""
        values = self.scene.values
        is_plain = values.dtype in (np.uint8, np.uint16) and values.shape[-1] in (1, 3)
        colours = values if is_plain else _shown(self.scene.image)
        alpha = (self.labels > 1) * colours.dtype.type(np.iinfo(colours.dtype).max)
        colours = np.broadcast_to(colours, (*self.labels.shape, 3))
        # What is transparent is black, so that the file does not hold what was cut away.
        return np.concatenate([colours * (alpha > 0)[..., None], alpha[..., None]], axis=-1)

    def overlay(self) -> Array:
        """The input with the boundaries drawn on it."""
        return outlined(self.picture(), _plane(self.labels, self.labels.ndim))

    def mean_colours(self) -> Array:
        """Each pixel in the mean colour of its label."""
        colours: Array = _shown(label_means(self.labels, self.scene.image)[1][None])[0]
        colours[0] = 0
        return colours.take(_plane(self.labels, self.labels.ndim), axis=0)


class Prepared(ABC):
    """What `segpipe.prepare` returns: an image with its energy, to be solved many times."""

    def guide(self, seeds: Any = None, box: Sequence[float] | None = None) -> None:
        """Replace the seeds or the box of a `guided` problem. An empty box removes it."""
        raise SegpipeError("only a config such as `guided` takes seeds or a box")

    @abstractmethod
    def solve(
        self,
        detail: float | None = None,
        regions: int | None = None,
        resume: bool = False,
        progress: Callable[[float], object] | None = None,
    ) -> Segmentation:
        """Solve at this `detail` or for so many `regions`; by default, as it was prepared.

        With `resume`, the solver starts from the last answer. `progress` is called with the share
        that is done, and may raise to cancel, after which the problem can be solved again.
        """


def _plane(values: Array, dimensions: int) -> Array:
    return values[len(values) // 2] if dimensions == 3 else values


def _shown(image: Array) -> Array:
    """Grey as it is; and other channels averaged in three runs, as red, green and blue."""
    channels = image.shape[-1]
    if channels != 3:
        runs = (
            np.array_split(np.arange(channels), 3) if channels > 3 else [[0], [channels - 1], [0]]
        )
        image = np.stack([image[..., run].mean(axis=-1, dtype=np.float32) for run in runs], axis=-1)
    return image if image.dtype == np.uint8 else np.rint(image).astype(np.uint8)
