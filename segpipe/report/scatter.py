"""Figures of points, coloured by their labels. Label 0, for outliers, is small and grey."""

from collections.abc import Sequence

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from segpipe.arrays import Array, Floats, Ints
from segpipe.imaging.filters import thumbnail

MOST_SHOWN = 40_000
INCHES = 6.0
_BRIGHT_FIRST = [*range(0, 14, 2), 16, 18, *range(1, 14, 2), 17, 19]  # Without tab20's greys.
_COLOURS = mpl.colormaps["tab20"](_BRIGHT_FIRST)
_GREY = 0.55, 0.55, 0.55, 1.0


def colours_of(labels: Ints) -> Floats:
    return np.where(labels[:, None] > 0, _COLOURS[(labels - 1) % len(_COLOURS)], _GREY)


def points_figure(
    points: Floats,
    labels: Ints,
    views: Sequence[Array] = (),
    outlines: Sequence[Floats] = (),
    faint: Sequence[Floats] = (),
) -> Figure:
    """Points in the plane or in space; matches, in both views; or trajectories."""
    kept = np.random.default_rng(0).permutation(len(points))[:MOST_SHOWN]
    points, labels, width = points[kept], labels[kept], points.shape[1]
    if width == 3:
        panels = _from_above_and_aside(points)
    elif width == 1:
        panels = [np.column_stack([kept, points])]
    else:
        panels = [points[:, :2], points[:, 2:]] if width == 4 else [points[:, :2]]
    sides = views[0].shape[1::-1] if views else np.ptp(panels[0][:, :2], axis=0) + 1e-300
    height = INCHES * np.clip(sides[1] / sides[0], 0.5, 1.2)
    figure = Figure((INCHES * len(panels), height))
    figure.subplots_adjust(0.6 / figure.get_figwidth(), 0.35 / height, 0.99, 1 - 0.25 / height, 0.1)
    equal = width > 1 and min(sides) > max(sides) / 20
    for number, axes in enumerate(figure.subplots(1, len(panels), squeeze=False)[0]):
        if number < len(views):
            _backdrop(axes, views[number])
        elif width > 3:
            axes.invert_yaxis()  # They are pixels.
        if width > 4 and width % 2 == 0:
            tracks = list(points.reshape(len(points), -1, 2))
            axes.add_collection(LineCollection(tracks, colors=colours_of(labels), lw=0.5))
        _scatter(axes, panels[number], labels)
        axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim(), aspect="equal" if equal else "auto")
        colours = colours_of(np.arange(len(outlines)) + 1)
        axes.add_collection(LineCollection(faint, colors="k", lw=0.4, alpha=0.35, zorder=0.5))
        axes.add_collection(LineCollection(outlines, colors=colours, lw=1.2))
        if width == 3 or views:
            axes.set_axis_off()
    _key(figure, int(labels.max()))
    return figure


def parameters_figure(proposals: Floats, models: Floats, names: tuple[str, str]) -> Figure:
    figure = Figure((INCHES, INCHES), layout="constrained")
    axes = figure.subplots()
    axes.scatter(proposals[:, 0], proposals[:, 1], s=6, color=_GREY, label="proposals")
    colours = colours_of(np.arange(len(models)) + 1)
    axes.scatter(
        models[:, 0],
        models[:, 1],
        s=140,
        facecolors="none",
        edgecolors=list(colours),
        lw=2,
        label="models",
    )
    axes.set(xlabel=names[0], ylabel=names[1])
    axes.legend(loc="upper right")
    return figure


def _backdrop(axes: Axes, view: Array) -> None:
    """Pale and grey, so that the only colours are the labels'."""
    extent = -0.5, view.shape[1] - 0.5, view.shape[0] - 0.5, -0.5
    axes.imshow(thumbnail(view).mean(axis=2), "gray", vmin=-200, vmax=255, extent=extent)


def _key(figure: Figure, count: int) -> None:
    """Each label's number in its colour, along the top, until the colours repeat."""
    for index, colour in enumerate(_COLOURS[:count]):
        across = (0.5 + 0.3 * index) / figure.get_figwidth()
        figure.text(across, 0.995, str(index + 1), color=colour, weight="bold", va="top")


def _scatter(axes: Axes, places: Floats, labels: Ints) -> None:
    """A third column is the depth: far points are drawn first."""
    size = np.clip((40_000 if places.shape[1] > 2 else 12_000) / len(places), 1.5, 18)
    order = np.argsort(-places[:, 2] if places.shape[1] > 2 else labels > 0)
    places, labels = places[order], labels[order]
    sizes = np.where(labels > 0, size, size / (2.5 if labels.any() else 1.3))
    axes.scatter(places[:, 0], places[:, 1], sizes, colours_of(labels), lw=0)


def _from_above_and_aside(points: Floats) -> list[Floats]:
    """Two orthographic views, with z up."""
    views, tilt = [], np.radians(30)
    for turn in np.radians([30, 200]):
        right, away = np.array([[np.cos(turn), np.sin(turn), 0], [-np.sin(turn), np.cos(turn), 0]])
        up = np.sin(tilt) * away + [0, 0, np.cos(tilt)]
        views.append(
            (points - points.mean(axis=0)) @ np.column_stack([right, up, np.cross(up, right)])
        )
    return views
