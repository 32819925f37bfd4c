"""The outlines of regions as GeoJSON polygons, which follow the edges of the pixels."""

import itertools
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from segpipe.arrays import Array, Ints
from segpipe.files import disk
from segpipe.files.picture import Picture

Ring = list[list[float]]
_WGS_84 = 4326


def encode_outlines(
    regions: Ints,
    rows: Iterable[Mapping[str, Any]],
    like: Picture | None = None,
    key: str = "region",
) -> bytes:
    """A feature for each value but 0, whose properties are the row with that value under `key`.

    Coordinates are the map's if `like` is georeferenced. Otherwise they are in pixels from the
    image's top left corner, as QuPath reads them, and a volume has a feature in each plane.
    """
    place = like.georeference if like else None
    transform = np.array(place.transform) if place and place.transform else None
    properties = {int(row[key]): disk.plain(row) for row in rows}
    features = []
    for z, plane in enumerate(regions.reshape(-1, *regions.shape[-2:])):
        for region, polygons in sorted(_polygons(plane, transform).items()):
            geometry: dict[str, Any] = {"type": "MultiPolygon", "coordinates": polygons}
            if len(polygons) == 1:
                geometry = {"type": "Polygon", "coordinates": polygons[0]}
            if regions.ndim == 3:
                geometry["plane"] = {"c": -1, "z": z, "t": 0}
            row = properties.get(region, {key: region})
            row = _for_qupath(row) if transform is None else row
            features.append({"type": "Feature", "geometry": geometry, "properties": row})
    collection: dict[str, Any] = {"type": "FeatureCollection"}
    if place and transform is not None:
        collection["crs"] = _crs(place.epsg)
    return json.dumps(collection | {"features": features}, separators=(",", ":")).encode()


def _for_qupath(row: dict[str, Any]) -> dict[str, Any]:
    """QuPath shows only the numbers that are under `measurements`."""
    numbers = {name: value for name, value in row.items() if type(value) in (int, float)}
    return row | {"objectType": "detection", "measurements": numbers}


def _crs(epsg: int | None) -> dict[str, Any] | None:
    """As the 2008 specification names it, which GDAL reads. Null says that it is unknown."""
    # EPSG's own definition of WGS 84 has the latitude first.
    name = "OGC:1.3:CRS84" if epsg == _WGS_84 else f"EPSG::{epsg}"
    return {"type": "name", "properties": {"name": f"urn:ogc:def:crs:{name}"}} if epsg else None


def _polygons(plane: Ints, transform: Array | None) -> dict[int, list[list[Ring]]]:
    """For each region, a polygon for each connected piece: its outer ring, and then its holes."""
    from skimage.measure import label

    pieces = label(plane, connectivity=1)
    owners = np.zeros(pieces.max() + 1, int)
    owners[pieces] = plane
    piece, points, successors = _corners(pieces)
    step = 1
    if transform is not None:
        points = points @ transform[:, :2].T + transform[:, 2]
        step = 1 if np.linalg.det(transform[:, :2]) > 0 else -1  # A mirror reverses the winding.
    coordinates, polygons = points.tolist(), defaultdict(list)
    for number, cycles in itertools.groupby(_cycles(successors), lambda cycle: piece[cycle[0]]):
        rings = [[coordinates[corner] for corner in cycle[::step]] for cycle in cycles]
        polygons[int(owners[number])].append(rings)
    return polygons


def _corners(pieces: Ints) -> tuple[Ints, Ints, Ints]:
    """Each corner's piece, its (x, y), and the next corner: anticlockwise, if y points up.

    They are in order of piece, y and x, so a piece's first corner is on its outer ring. Where a
    piece touches itself diagonally, there are two concave corners. Its rings may then touch each
    other, but none touches itself, as valid polygons require.
    """
    padded, (height, width) = np.pad(pieces, 1), pieces.shape
    # The pixel on each side of every vertex of the grid.
    around = {
        (dx, dy): padded[max(dy, 0) :, max(dx, 0) :][: height + 1, : width + 1]
        for dx, dy in itertools.product((-1, 1), repeat=2)
    }
    found = []
    for (dx, dy), pixel in around.items():  # Both edges of these corners border on that pixel.
        beside, above, opposite = around[-dx, dy], around[dx, -dy], around[-dx, -dy]
        convex = (pixel != beside) & (pixel != above) & (pixel != opposite)
        concave = (pixel != beside) & (beside == above)
        for is_corner, owner, leaves_along_x in (
            (convex, pixel, dx == dy),
            (concave, above, dx != dy),
        ):
            y, x = np.nonzero(is_corner & (owner > 0))
            found.append(np.stack(np.broadcast_arrays(owner[y, x], y, x, dx, dy, leaves_along_x)))
    corners = np.concatenate(found, axis=1)
    piece, y, x, _, dy, along_x = corners[:, np.lexsort(corners[3::-1])]
    # Along any line of the grid, a piece's corners pair up as the two ends of its edges.
    partner, by_column = np.arange(len(piece)) ^ 1, np.lexsort((dy, y, x, piece))
    along_y = np.empty_like(partner)
    along_y[by_column] = by_column[partner]
    return piece, np.column_stack([x, y]), np.where(along_x, partner, along_y)


def _cycles(successors: Ints) -> Iterator[list[int]]:
    """Those of a permutation, each from its lowest member and back to it."""
    following, seen = successors.tolist(), bytearray(len(successors))
    for start in range(len(following)):
        cycle, corner = [], start
        while not seen[corner]:
            seen[corner] = True
            cycle.append(corner)
            corner = following[corner]
        if cycle:
            yield [*cycle, start]
