"""Seeds from a label image, or from coloured strokes over a copy of the picture."""

import numpy as np

from segpipe import Picture, SegpipeError
from segpipe.arrays import Array, Bools, Ints
from segpipe.imaging import Scene, highest

PAINT = 48  # A painted pixel differs from the picture by more levels than this, in some channel,
SAME = 40  # and from its stroke's colour by fewer than this. JPEG's errors stay within both.
FRINGE = 3  # Paint within so many pixels of a stroke is its blended edge.
FEWEST = 8  # The pixels of the smallest dot.
MOST_COLOURS = 32


def read_seeds(given: Picture, scene: Scene) -> tuple[Array, dict[int, str]]:
    """A label or 0 for each pixel; and each label's colour, if they were painted."""
    shape, values = scene.image.shape[:-1], given.pixels
    if shape not in (values.shape, values.shape[:-1]):
        raise SegpipeError(f"the seeds have shape {values.shape}, and the image {shape}")
    values = values.reshape(*shape, -1)
    opaque = None
    if values.shape[-1] in (2, 4):
        values, opaque = values[..., :-1], values[..., -1] > values[..., -1].max() / 2
    if values.shape[-1] == 1 or (values == values[..., :1]).all():
        labels = values[..., 0] if opaque is None else values[..., 0] * opaque
        if not _is_copy(labels, scene):
            if not (labels >= 0).all() or (labels.dtype.kind == "f" and (labels % 1).any()):
                raise SegpipeError("seeds are whole numbers from 1, and 0 where nothing is known")
            return labels.astype(np.int64) if labels.dtype.kind in "bf" else labels, {}
    colours = np.rint(Scene.of(Picture(values, axes="ZYXC"[-values.ndim :])).image).astype(np.int16)
    painted = opaque if opaque is not None and not opaque.all() else _painted(colours, scene)
    return _by_colour(colours, painted)


def _is_copy(grey: Array, scene: Scene) -> bool:
    """Labels are few values with many zeros; a grey picture is neither."""
    if np.count_nonzero(grey) < grey.size / 2:
        return False
    own = scene.values.mean(axis=-1)
    return bool(
        np.mean(abs(grey - own) <= np.ptp(own) / 32) > 0.5 and len(np.unique(grey)) > MOST_COLOURS
    )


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
