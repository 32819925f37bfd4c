"""An image cut into blocks with margins, so that labelling it takes bounded memory."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from segpipe import parallel
from segpipe.arrays import Array, Ints
from segpipe.errors import SegpipeError
from segpipe.files.ome_zarr import ZarrImage
from segpipe.files.picture import Picture, Spans

# For a plane and for a volume: one or two million pixels, beside which a margin is small.
SIDES = {2: 1024, 3: 128}
MOST_READ = 1 << 26  # Values that are read from a Zarr image at once, to be cut into blocks.

Image = Picture | ZarrImage
Index = tuple[int, ...]  # A block's place in the grid of blocks.


class Block(NamedTuple):
    """A part of an image, with as much of its margin as lies within the image."""

    picture: Picture
    origin: tuple[int, ...]  # Where its first pixel is in the image.
    whole: tuple[int, ...]  # The image's shape.
    core: Spans  # Where it is without its margin. The cores tile the image.
    layers: Mapping[str, Picture]  # The same part of other images, such as a mask.


# Gives labels for all of a block's pixels, and counts over its core that add up across blocks.
Labeller = Callable[[Block], tuple[Array, Array]]


@dataclass(frozen=True)
class Blocks:
    """The cuts depend on the shape alone, so an image gets the same labels however it is stored."""

    image: Image
    margin: int = 0  # In pixels, on every side.
    layers: Mapping[str, Image] = field(default_factory=dict)
    side: int | None = None  # Of a block's core, in pixels.

    def __post_init__(self) -> None:
        shape = self.image.shape
        if not self.image.axes:
            raise SegpipeError(
                f"shape {shape} could be a volume or have many channels; set the task's "
                "channel_axis to that axis (as in -1), or to null (None) for a volume"
            )
        for name, layer in self.layers.items():
            if layer.shape != shape:
                raise SegpipeError(f"the {name} has shape {layer.shape}, and the image {shape}")

    @property
    def sides(self) -> tuple[int, ...]:
        shape = self.image.shape
        return tuple(min(self.side or SIDES[len(shape)], length) for length in shape)

    @property
    def grid(self) -> tuple[int, ...]:
        """The number of blocks along each axis."""
        return tuple(-(-n // side) for n, side in zip(self.image.shape, self.sides, strict=True))

    def spans(self, first: Index, last: Index | None = None, margin: int = 0) -> Spans:
        """Where a block is in the image, or a box of blocks."""
        return tuple(
            slice(max(low * side - margin, 0), min((high + 1) * side + margin, length))
            for low, high, side, length in zip(
                first, last or first, self.sides, self.image.shape, strict=True
            )
        )

    def read(self, indices: Iterable[Index]) -> Iterator[tuple[Index, Block]]:
        """Blocks that share a Zarr image's chunks come together, and those are decoded once."""
        window = self._window()

        def window_of(index: Index) -> Index:
            return tuple(n // count for n, count in zip(index, window, strict=True))

        for _, members in itertools.groupby(sorted(indices, key=window_of), window_of):
            group = list(members)
            first, last = (tuple(map(end, zip(*group, strict=True))) for end in (min, max))
            box = self.spans(first, last, self.margin)
            image = self.image.crop(box)
            layers = {name: layer.crop(box) for name, layer in self.layers.items()}
            for index in group:
                spans = self.spans(index, margin=self.margin)
                part = _within(spans, box)
                yield (
                    index,
                    Block(
                        image.crop(part),
                        tuple(span.start for span in spans),
                        self.image.shape,
                        _within(self.spans(index), spans),
                        {name: layer.crop(part) for name, layer in layers.items()},
                    ),
                )

    def sample(self, count: int, rng: np.random.Generator) -> Iterator[Block]:
        """At most this many blocks: one from each of as many equal runs of them."""
        total = math.prod(self.grid)
        ends = np.linspace(0, total, min(count, total) + 1).round().astype(int)
        chosen = np.transpose(np.unravel_index(rng.integers(ends[:-1], ends[1:]), self.grid))
        return (block for _, block in self.read(map(tuple, chosen.tolist())))

    def label(self, labeller: Labeller) -> tuple[Ints, Array]:
        """The labels of an image that fits in memory, made on threads, and the summed counts."""
        labels = np.empty(self.image.shape, np.int32)

        def fill(index: Index) -> Array:
            ((_, block),) = self.read([index])
            labels[self.spans(index)], counts = label_core(labeller, block)
            return counts

        return labels, np.asarray(sum(parallel.each(fill, np.ndindex(self.grid))))

    def _window(self) -> tuple[int, ...]:
        """How many blocks along each axis are read together."""
        if not isinstance(self.image, ZarrImage):
            return (1,) * len(self.grid)
        window = [-(-n // side) for n, side in zip(self.image.chunks, self.sides, strict=True)]
        most = max(MOST_READ // (math.prod(self.sides) * self.image.channels), 1)
        while math.prod(window) > most:
            longest = window.index(max(window))
            window[longest] = -(-window[longest] // 2)
        return tuple(window)


def label_core(labeller: Labeller, block: Block) -> tuple[Array, Array]:
    """A block's labels without its margin, and its counts."""
    labels, counts = labeller(block)
    if labels.shape != block.picture.shape:
        raise SegpipeError(f"a block of shape {block.picture.shape} got labels of {labels.shape}")
    return labels[block.core], np.asarray(counts)


def _within(inner: Spans, outer: Spans) -> Spans:
    return tuple(
        slice(span.start - around.start, span.stop - around.start)
        for span, around in zip(inner, outer, strict=True)
    )
