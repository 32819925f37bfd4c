"""The table of an image's regions."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from segpipe.arrays import Array, Floats, Ints
from segpipe.errors import SegpipeError, suggest
from segpipe.imaging.scene import Scene

AXES = ("plane", "row", "column")
CHUNK = 1 << 20
MOST_MEASURED = 50_000  # scikit-image takes a minute over so many regions.


def shape_measures(regions: Ints, scene: Scene) -> list[str]:
    """The usual ones among those that scikit-image has for these dimensions and this spacing."""
    if regions.max() > MOST_MEASURED:
        return []
    names = ["equivalent_diameter_area", "axis_major_length", "axis_minor_length"]
    if regions.ndim == 2:
        names += ["eccentricity", "orientation"]
        names += ["perimeter"] * (len(set(scene.spacing or [1])) == 1)
    return names


def region_rows(
    regions: Ints, labels: Ints, scene: Scene, measures: Sequence[str]
) -> list[dict[str, Any]]:
    """A row for each region. A box is in pixels, with its ends included."""
    from scipy.ndimage import find_objects

    if not (boxes := find_objects(regions)):
        return []
    axes, spacing = AXES[-regions.ndim :], scene.spacing
    pixels, means = (each[1:] for each in label_means(regions, scene.values, with_positions=True))
    centroids, colours = np.split(means, [regions.ndim], axis=1)
    owners = np.zeros(len(pixels) + 1, int)
    owners[regions] = labels
    bands = colours.shape[1]
    names = {1: ["grey"], 3: ["red", "green", "blue"]}.get(bands, range(1, bands + 1))
    columns: dict[str, Any] = {"region": np.arange(1, len(owners)), "label": owners[1:]}
    columns["area"] = pixels * math.prod(spacing or [1])
    places = centroids * (spacing or 1)
    columns |= {f"centroid_{axis}": each for axis, each in zip(axes, places.T, strict=True)}
    columns |= {f"mean_{name}": each for name, each in zip(names, colours.T, strict=True)}
    for n, axis in enumerate(axes):
        columns[f"first_{axis}"] = [box[n].start for box in boxes]
    for n, axis in enumerate(axes):
        columns[f"last_{axis}"] = [box[n].stop - 1 for box in boxes]
    if spacing:
        columns |= {"pixels": pixels, "unit": [scene.picture.unit or ""] * len(boxes)}
    if (place := scene.picture.georeference) and place.transform:
        from_corner = np.column_stack([centroids[:, :-3:-1] + 0.5, np.ones(len(boxes))])
        columns["map_x"], columns["map_y"] = np.array(place.transform) @ from_corner.T
    columns |= _measured(regions, scene, measures) if measures else {}
    cells = (np.asarray(each).tolist() for each in columns.values())
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]


def _measured(regions: Ints, scene: Scene, measures: Sequence[str]) -> dict[str, Array]:
    from skimage.measure import regionprops, regionprops_table

    known = [name for name in regionprops(np.ones((1, 1), int))[0] if "image" not in name]
    for name in measures:
        if name not in known:
            raise SegpipeError(f"scikit-image has no measure '{name}'; {suggest(name, known)}")
    values = scene.values[..., 0] if scene.values.shape[-1] == 1 else scene.values
    try:
        return dict(regionprops_table(regions, values, measures, spacing=scene.spacing))
    except (NotImplementedError, ValueError) as error:
        raise SegpipeError(f"scikit-image cannot measure these regions: {error}") from error


def label_means(labels: Ints, values: Array, with_positions: bool = False) -> tuple[Ints, Floats]:
    """Each label's area, and its mean position, if asked for, and value."""
    count = int(labels.max()) + 1
    step = max(1, CHUNK // labels[0].size)

    def columns(rows: slice) -> Iterator[Array]:
        yield np.ones(labels[rows].shape)
        if with_positions:
            places: Array = np.indices(labels[rows].shape)
            places[0] += rows.start
            yield from places
        yield from np.moveaxis(values[rows], -1, 0)

    totals = np.zeros(1)
    for rows in (slice(start, start + step) for start in range(0, len(labels), step)):
        flat = labels[rows].ravel().astype(np.intp)
        totals = totals + np.column_stack(
            [np.bincount(flat, c.ravel(), count) for c in columns(rows)]
        )
    totals[0, 1:] = 0  # Masked pixels may be NaN.
    return totals[:, 0].astype(int), totals[:, 1:] / np.maximum(totals[:, :1], 1)
