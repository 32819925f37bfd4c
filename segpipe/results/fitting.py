"""Models fitted to points, and their pictures."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from segpipe.arrays import Array, Floats, Ints
from segpipe.capabilities import Outline
from segpipe.contracts.data_term import DataTerm, Model
from segpipe.graphcut.problem import EnergyParts
from segpipe.report.scores import FitScores
from segpipe.results.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_OUTLINES = 300


@dataclass(frozen=True)
class Fitting(Result):
    """What `segpipe.fit` returns."""

    labels: Ints  # For each row: 0 for an outlier, or else n for models[n - 1], from the largest.
    history: list[EnergyParts] = field(repr=False)
    data: Floats = field(repr=False)  # The points as given.
    fitted: list[Model] = field(repr=False)  # The data term's own form of the models.
    proposals: list[Model] = field(repr=False)  # Those that the solver began with, if it says.
    term: DataTerm = field(repr=False)
    views: tuple[Array, ...] = field(default=(), repr=False)  # As 8-bit RGB.
    scores: FitScores | None = None  # Against the `truth`, if there is one.

    @property
    def models(self) -> list[Any]:
        """In the points' own coordinates."""
        return [self.term.describe(model) for model in self.fitted]

    def described_models(self) -> list[dict[str, Any]]:
        counts = np.bincount(self.labels, minlength=len(self.fitted) + 1)
        return [
            {"label": label, "points": counts[label], "model": model}
            for label, model in enumerate(self.models, 1)
        ]

    def figure(self, labelled: bool = True, proposals: bool = False) -> Figure:
        """The points coloured by model, over the views if there are any."""
        from segpipe.report.scatter import points_figure

        labels = self.labels if labelled else np.zeros_like(self.labels)
        shown = self._outlines(self.fitted) if labelled else []
        faint = self._outlines(self.proposals[:MOST_OUTLINES]) if proposals else []
        return points_figure(self.data, labels, self.views, shown, faint)

    def hough_figure(self) -> Figure:
        """The first proposals and the final models, as points in the space of lines or circles."""
        from segpipe.report.scatter import parameters_figure

        def place(model: Model) -> tuple[float, float]:
            shape = self.term.describe(model)
            if "normal" not in shape:
                return tuple(shape["centre"])
            offset = shape["offset"] - shape["normal"] @ self.data.mean(axis=0)
            return np.degrees(np.arctan2(*shape["normal"][::-1])), offset

        proposals = np.reshape(list(map(place, self.proposals)), (-1, 2))
        models = np.reshape(list(map(place, self.fitted)), (-1, 2))
        names = "centre x", "centre y"
        if any("normal" in self.term.describe(each) for each in self.proposals[:1] + self.fitted):
            names = "the normal's angle", "offset from the centroid"
        return parameters_figure(proposals, models, names)

    def _outlines(self, models: list[Model]) -> list[Floats]:
        return list(map(Outline(self.term).outline, models))
