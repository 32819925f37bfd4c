"""Figures, drawn with matplotlib. Import this only to draw: it takes half a second."""

import io
import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import matplotlib as mpl
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter, StrMethodFormatter

from segpipe.arrays import Array
from segpipe.files.disk import as_csv
from segpipe.files.images import read_image
from segpipe.graphcut.problem import EnergyParts
from segpipe.report.curves import Curve

DPI = 120
PANEL_INCHES = 3.6
MOST_IN_A_ROW = 5
MOST_PREVIEWS = 8
MOST_INSIDE = 7  # A longer legend goes below its plot.


def render(figure: Figure, kind: str = "png") -> bytes:
    """The same figure gives the same bytes."""
    file = io.BytesIO()
    with mpl.rc_context({"svg.hashsalt": "segpipe"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # File names may be in any script.
        figure.savefig(file, format=kind, dpi=DPI, metadata={"Date": None} if kind == "svg" else {})
    return file.getvalue()


def as_pixels(figure: Figure) -> Array:
    """8-bit RGB."""
    figure.set_dpi(DPI)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()  # type: ignore[no-untyped-call]
    return np.array(canvas.buffer_rgba())[..., :3]  # type: ignore[no-untyped-call]


def chart(name: str, column: str, values: Mapping[float, list[float]]) -> Figure:
    """A column of the results against a swept option: each value, and a line through the means."""
    figure = Figure((6.5, 4.2), layout="constrained")
    axes, places = figure.subplots(), sorted(values)
    for place in places:
        axes.plot([place] * len(values[place]), values[place], ".", color="0.6")
    axes.plot(places, [np.mean(values[place]) for place in places], marker="o")
    axes.set_xlabel(name, parse_math=False)
    axes.set_ylabel(column, parse_math=False)
    axes.set_xscale("log" if 0 < 30 * places[0] < places[-1] else "linear")
    axes.grid(alpha=0.3)
    return figure


def picture_grid(panels: Iterable[tuple[str, Array | None]], columns: int | None = None) -> Figure:
    """Titled RGB pictures, row by row. None leaves a gap."""
    panels = list(panels)
    height, width = next(picture.shape[:2] for _, picture in panels if picture is not None)
    span = 2 if width > 2.2 * height else 1  # Two views side by side take the room of two panels.
    columns = columns or math.ceil(len(panels) / math.ceil(len(panels) / (MOST_IN_A_ROW // span)))
    rows = math.ceil(len(panels) / columns)
    tall = span * PANEL_INCHES * min(max(height / width, 0.15), 1.6) + 0.35
    figure = Figure((span * PANEL_INCHES * columns, tall * rows), layout="constrained")
    for place, (title, picture) in enumerate(panels, 1):
        if picture is not None:
            axes = figure.add_subplot(rows, columns, place)
            axes.imshow(picture)
            axes.set_title(title, fontsize=11, parse_math=False)
            axes.set_axis_off()
    return figure


def previews_figure(folder: Path, names: tuple[str, str]) -> Figure:
    """A run's first few results, each input before its own."""
    panels: list[tuple[str, Array | None]] = []
    for path in sorted(folder.rglob(names[1]))[:MOST_PREVIEWS]:
        stem, *point = path.relative_to(folder).parts[:-1]
        if stem not in dict(panels):
            panels.append((stem, read_image(path.with_name(names[0])).pixels))
        panels.append(("".join(point) or "result", read_image(path).pixels))
    return picture_grid(panels, min(len(panels), 4)) if panels else Figure((1, 0.1))


def energy_by_iteration(history: Sequence[EnergyParts]) -> Figure:
    """A panel for each term, since their sizes differ by orders of magnitude."""
    figure = Figure((12, 2.8))
    figure.subplots_adjust(left=0.08, right=0.99, bottom=0.18, wspace=0.42)
    series = {
        "total": [float(parts) for parts in history],
        "data": [parts.data for parts in history],
        "smoothness": [parts.smoothness for parts in history],
        "label costs": [parts.label_cost for parts in history],
    }
    for axes, (name, bits) in zip(figure.subplots(1, 4), series.items(), strict=True):
        axes.plot(range(1, len(bits) + 1), bits, marker="o", markersize=4)
        axes.set(title=f"{name} (bits)", xlabel="iteration")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        axes.yaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    return figure


def energy_files(history: Sequence[EnergyParts]) -> dict[str, bytes]:
    """The table and the plot of the energy by iteration, by their file names."""
    rows = ({"iteration": number} | parts.columns() for number, parts in enumerate(history, 1))
    return {"energy.csv": as_csv(rows), "energy.png": render(energy_by_iteration(history))}


def rate_distortion(
    title: str, curves: Mapping[str, Curve], notes: Mapping[str, str], measure: str
) -> Figure:
    """`psnr` or `ssim` against bits per pixel. Each curve's note goes beside its name."""
    figure = Figure((8.5, 5.5), layout="constrained")
    axes, lines, names = figure.subplots(), [], []
    for name, curve in curves.items():
        order = np.argsort(curve.bpp)
        bpp, heights = np.take(curve.bpp, order), np.take(getattr(curve, measure), order)
        lines += axes.plot(bpp, heights, marker="o", markersize=4)
        names.append(f"{name} ({notes[name]})" if name in notes else name)
        if curve.counted_bpp and measure == "psnr":
            lines += axes.plot(curve.counted_bpp, curve.psnr, "--", color=lines[-1].get_color())
            names.append(f"{name}: description length")
    if any(math.isfinite(psnr) for curve in curves.values() for psnr in curve.psnr):
        axes.set_xscale("log", base=2)
    axes.set(xlabel="bits per pixel", ylabel="PSNR (dB)" if measure == "psnr" else "SSIM")
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:.3g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_title(title, parse_math=False)
    axes.grid(alpha=0.3)
    if len(lines) > MOST_INSIDE:
        figure.set_figheight(figure.get_figheight() + 0.1 * len(lines))
        legend = figure.legend(lines, names, fontsize=8, loc="outside lower center", ncols=2)
    else:
        legend = axes.legend(lines, names, fontsize=9)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure
