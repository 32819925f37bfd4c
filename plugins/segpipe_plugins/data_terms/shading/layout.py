"""Where the pixels of an array lie in the image that they were taken from."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from segpipe.arrays import Bools, Floats, Ints
from segpipe_plugins.data_terms.shading.light import Light


class Layout(NamedTuple):
    """Windows of one shape, side by side. A whole image, or a block of one, is a single window."""

    whole: tuple[int, ...]  # The image's shape.
    window: tuple[int, ...]
    origins: Ints  # (windows, axes): where each one's first pixel is in the image.
    inner: Bools | None = None  # The pixels that are away from the joins, unless all are.

    @classmethod
    def of(cls, whole: Sequence[int]) -> Self:
        return cls(tuple(whole), tuple(whole), np.zeros((1, len(whole)), int))

    def places(self, pixels: Ints) -> Floats:
        """Places from -1 to 1 in the image, for (sample, axes) pixels of the array."""
        origins = self.origins[pixels[:, -1] // self.window[-1]]
        return np.asarray((2 * (origins + pixels % self.window) + 1) / np.array(self.whole) - 1)

    def field(self, light: Light) -> Floats:
        """The light's value at each pixel of the array."""

        def along(start: int, side: int, length: int) -> Floats:
            return (2 * np.arange(start, start + side) + 1) / length - 1

        grids = (
            list(map(along, origin, self.window, self.whole, strict=True))
            for origin in self.origins
        )
        return np.concatenate(list(map(light.on_grid, grids)), axis=-1)
