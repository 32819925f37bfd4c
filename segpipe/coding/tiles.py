"""The parts of an image that are coded apart, so that time and memory grow in step with it."""

import itertools

TILE = 1024  # Part of the format.

Tile = tuple[slice, slice]


def tiles(shape: tuple[int, ...], grain: int = 1) -> list[Tile]:
    """The fewest tiles, as equal as can be, that are no more than TILE each way; row by row.

    Their sides are multiples of `grain`, so the last ones may reach past the image.
    """

    def spans(length: int) -> list[slice]:
        count, grains = -(-length // TILE), -(-length // grain)
        ends = [n * grains // count * grain for n in range(count + 1)]
        return list(itertools.starmap(slice, itertools.pairwise(ends)))

    return list(itertools.product(spans(shape[0]), spans(shape[1])))


def colour_channels(channels: int) -> int:
    """Those before alpha, or before an extra band, which is kept as exactly as alpha is."""
    return 3 if channels > 2 else 1
