"""Quick looks at an image, which tell what kind it is and where its bits will go."""

from functools import cached_property

import numpy as np

from segpipe import parallel
from segpipe.arrays import Array, Floats, Ints
from segpipe.coding import Tile, peak, tile_slices
from segpipe.jit import int64, kernel
from segpipe_plugins.codecs.entropy.counters import hashed
from segpipe_plugins.codecs.pixels.literals import CHANNEL_BITS

PATCH = 3, 5  # A pixel is a repeat if a patch of this shape around it is.
CROP = 64
FEW_COLOURS = 256
MOSTLY_FLAT = 0.4  # A photograph's flatness seldom reaches this.


class Survey:
    """(height, width, channels) colours to be coded, and what is known about them.

    `unit` is how many of their values make one level of the 0 to 255 scale that lambda is for.
    """

    def __init__(self, colours: Array, unit: float | None = None) -> None:
        self.colours, self.unit = colours, unit or peak(colours) / 255
        self.area, self.tiles = colours[..., 0].size, tile_slices(colours.shape)
        self.rows = sample_rows(colours, 60_000)
        self.is_small = self.area <= (3 * CROP) ** 2  # Trials on crops of it would save no time.

    @property
    def repetitive(self) -> bool:
        return self.flatness > MOSTLY_FLAT or self.few_colours or self.novelty < self.area / 2

    @cached_property
    def flatness(self) -> float:
        """The share of pixels that equal the one before."""
        return float(np.mean(np.diff(packed(self.rows).ravel(), prepend=0) == 0))

    @cached_property
    def smoothness(self) -> float:
        """The share of pixels that are within a level of the line through the two before."""
        bends = np.diff(self.rows.reshape(-1, self.rows.shape[2]).T.astype(np.int32), 2, prepend=0)
        if not bends.size:
            return 1.0
        return float(np.mean(np.less_equal(abs(bends).max(axis=0), self.unit)))

    @cached_property
    def few_colours(self) -> bool:
        """Whether it has few colours or, if it is grey, few of the values that it could have."""
        keys = np.sort(packed(self.rows), axis=None)
        few = FEW_COLOURS // 4 if self.rows.shape[2] == 1 else FEW_COLOURS
        return bool(np.count_nonzero(np.diff(keys)) < few)

    @cached_property
    def novelties(self) -> Floats:
        """The pixels' `novelty`, summed over each square of side CROP."""
        sums = np.zeros([-(-side // CROP) for side in self.colours.shape[:2]])

        def add(tile: Tile) -> None:
            part = novelty(self.colours[tile])
            for axis in 1, 0:
                part = np.add.reduceat(part, range(0, part.shape[axis], CROP), axis)
            sums[tuple(slice(span.start // CROP, span.stop // CROP) for span in tile)] = part

        parallel.each(add, tile_slices(self.colours.shape, CROP))
        return sums

    @property
    def novelty(self) -> float:
        return float(self.novelties.sum())

    def mosaic(self, side: int) -> tuple[Survey, float]:
        """Join side x side crops from where the novelty is. Also give their novelty here."""
        totals = self.novelties.cumsum()
        height, width = self.colours.shape[:2]
        picks = totals.searchsorted((np.arange(side**2) + 0.5) / side**2 * totals[-1])
        corners = np.column_stack(np.divmod(picks, self.novelties.shape[1])) * CROP
        corners = np.minimum(corners, (height - CROP, width - CROP)).clip(0)
        crops = [self.colours[y : y + CROP, x : x + CROP] for y, x in corners]
        mosaic = np.vstack([np.hstack(crops[row * side :][:side]) for row in range(side)])
        return Survey(mosaic, self.unit), float(self.novelties.flat[np.unique(picks)].sum())


def sample_rows(colours: Array, pixels: int = 50_000) -> Array:
    """Evenly spaced whole rows, which hold at most about so many pixels."""
    return colours[:: 1 + colours[..., 0].size // pixels]


def packed(colours: Array) -> Ints:
    """One number for each pixel's colour."""
    keys = colours[..., 0].astype(np.int64)
    for channel in range(1, colours.shape[2]):
        keys |= colours[..., channel].astype(np.int64) << CHANNEL_BITS * channel
    return keys


def novelty(colours: Array) -> Floats:
    """For each pixel, one over how often its patch occurs: its share of what that patch costs."""
    keys = np.pad(packed(colours), [(side // 2, side // 2) for side in PATCH], "edge")
    places = np.empty(colours.shape[:2], np.uint32)
    counts = np.zeros(1 << (4 * places.size).bit_length(), np.uint16)
    _count_patches(keys, places, counts)
    return np.float32(1) / counts.take(places)


@kernel
def _count_patches(keys: Ints, places: Ints, counts: Ints) -> None:
    for y in range(places.shape[0]):
        for x in range(places.shape[1]):
            key = int64(0)
            for row in range(PATCH[0]):
                for column in range(PATCH[1]):
                    key = hashed(key, keys[y + row, x + column])
            places[y, x] = key >> 8 & len(counts) - 1
        for place in places[y]:
            counts[place] += counts[place] < 65535
