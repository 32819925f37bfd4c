"""Seeds from a label image, or from coloured strokes over a copy of the picture."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from segpipe import Picture, SegpipeError
from segpipe.arrays import Array, Bools, Ints
from segpipe.files import as_picture
from segpipe.imaging import Scene, highest

PAINT = 48  # A painted pixel differs from the picture by more levels than this, in some channel,
SAME = 40  # and from its stroke's colour by fewer than this. JPEG's errors stay within both.
FRINGE = 3  # Paint within so many pixels of a stroke is its blended edge.
FEWEST = 8  # The pixels of the smallest dot.
MOST_COLOURS = 32


def read_seeds(source: Any, scene: Scene) -> tuple[Array, dict[int, str]]:
    """A label or 0 for each pixel; and each label's colour, if they were painted."""
    shape, values = scene.image.shape[:-1], _values(source)
    if shape not in (values.shape, values.shape[:-1]):
        raise SegpipeError(f"the seeds have shape {values.shape}, and the image {shape}")
    values, painted = values.reshape(*shape, -1), None
    if values.shape[-1] in (2, 4):
        values, alpha = values[..., :-1], values[..., -1]
        painted = None if alpha.all() else alpha > alpha.max() / 4
    is_grey = values.shape[-1] == 1 or (values == values[..., :1]).all()
    if is_grey and painted is None and not _is_painted(labels := values[..., 0], scene):
        if not (labels >= 0).all() or (labels.dtype.kind == "f" and (labels % 1).any()):
            raise SegpipeError("seeds are whole numbers from 1, and 0 where nothing is known")
        return labels.astype(np.int64) if labels.dtype.kind in "bf" else labels, {}
    colours = _levels(values)
    return _by_colour(colours, _painted(colours, scene) if painted is None else painted)


def _values(source: Any) -> Array:
    """Labelling tools save the numbers as a palette's indices, whose colours are only for show."""
    picture = as_picture(source)
    is_png = isinstance(source, str | Path) and Path(source).suffix.lower() == ".png"
    with Image.open(source) if is_png else nullcontext(source) as image:
        is_indexed = getattr(image, "mode", None) == "P" and np.mean(np.asarray(image) == 0) > 0.5
        return np.asarray(image) if is_indexed else picture.pixels


def _levels(values: Array) -> Array:
    """From 0 to 255."""
    picture = Picture(values, axes="ZYXC"[-values.ndim :], last_channel="band")
    return np.rint(Scene.of(picture).image).astype(np.int16)


def _is_painted(grey: Array, scene: Scene) -> bool:
    """Whether it is a white canvas, strokes with soft edges or a copy of the picture."""
    marked = grey[grey != 0]
    values, counts = np.unique(marked[:: 1 + len(marked) // 100_000], return_counts=True)
    if not len(marked) or not np.isfinite(values).all():
        return False
    is_full, is_varied = 2 * len(marked) > grey.size, len(values) > MOST_COLOURS
    has_main_colour = grey.dtype == np.uint8 and 4 * counts.max() > counts.sum()
    if has_main_colour and (is_varied or (is_full and values[counts.argmax()] == 255)):
        return True
    if not (is_full and is_varied):
        return False
    own = scene.image.mean(axis=-1)
    return bool(np.mean(abs(_levels(grey[..., None])[..., 0] - own) < PAINT / 2) > 0.5)


def _painted(colours: Array, scene: Scene) -> Bools:
    """What differs from the picture; or from the canvas, if it was painted on a blank one."""
    flat = colours.reshape(-1, colours.shape[-1])
    image = (
        scene.image
        if scene.image.shape[-1] in (1, colours.shape[-1])
        else scene.image.mean(-1, keepdims=True)
    )
    grounds = image, np.median(flat[:: 1 + len(flat) // 10_000], axis=0)
    painted: Bools = min(
        ((abs(colours - each).max(axis=-1) > PAINT) for each in grounds), key=np.count_nonzero
    )
    if painted.mean() > 0.5:
        raise SegpipeError("the seeds are neither labels nor strokes over a copy of this picture")
    return painted


def _by_colour(colours: Array, painted: Bools) -> tuple[Ints, dict[int, str]]:
    """The strokes that lie furthest out are label 1, and the others follow by their colours."""
    from scipy.ndimage import label

    seeds, left = np.zeros(painted.shape, np.int32), painted.copy()
    found: list[Array] = []
    for _ in range(MOST_COLOURS):
        if len(paint := colours[left]) < FEWEST:
            break
        keys = paint // 16 @ 16 ** np.arange(paint.shape[1])
        colour = np.median(paint[keys == np.bincount(keys).argmax()], axis=0).astype(int)
        own = np.zeros_like(left)
        own[left] = abs(paint - colour).max(axis=1) < SAME
        pieces = label(own, np.ones((3,) * own.ndim))[0]
        stroke = own & (np.bincount(pieces.ravel()) >= FEWEST)[pieces]
        left &= ~own & (highest(stroke[..., None].astype(np.float32), FRINGE)[..., 0] == 0)
        if stroke.any():
            found.append(colour)
            seeds[stroke] = len(found)
    if not found:
        raise SegpipeError("the seeds have no stroke; paint in colours that stand out")
    offsets = abs(np.argwhere(seeds) / seeds.shape - 0.5).max(axis=1)
    outermost = (
        np.bincount(seeds[seeds > 0], offsets)[1:] / np.bincount(seeds.ravel())[1:]
    ).argmax()
    names = ["#" + bytes(np.resize(colour, 3).tolist()).hex() for colour in found]
    order = sorted(range(len(found)), key=lambda n: (n != outermost, names[n]))
    numbers = np.append(0, np.argsort(order) + 1).astype(np.int32)
    return numbers[seeds], {number: names[n] for number, n in enumerate(order, 1)}
