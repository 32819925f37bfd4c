"""The parts of an image that are coded apart, so that time and memory grow in step with it."""

import itertools

from segpipe.arrays import Array

TILE = 1024  # Part of the format.

Tile = tuple[slice, slice]  # The rows and the columns of a part of an image.


def tile_slices(shape: tuple[int, ...], grain: int = 1) -> list[Tile]:
    """Cut an image into the fewest equal tiles of at most 1024 pixels each way, row by row.

    Their sides are multiples of `grain`, so the last ones may reach past the image.
    """

    def spans(length: int) -> list[slice]:
        count, grains = -(-length // TILE), -(-length // grain)
        ends = [n * grains // count * grain for n in range(count + 1)]
        return list(itertools.starmap(slice, itertools.pairwise(ends)))

    return list(itertools.product(spans(shape[0]), spans(shape[1])))


def colour_channels(channels: int) -> int:
    """How many channels come before alpha, or before an extra band, which is kept as exactly."""
    return 3 if channels > 2 else 1


def split_alpha(pixels: Array) -> tuple[Array, Array]:
    """Views of the colours and the alpha, perhaps empty, of (height, width, channels) pixels."""
    count = colour_channels(pixels.shape[2])
    return pixels[..., :count], pixels[..., count:]
