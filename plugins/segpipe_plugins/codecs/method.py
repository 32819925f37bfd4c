"""The protocol of a coding method, and the drafts and bitstreams that every method makes."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from segpipe import SegpipeError, parallel
from segpipe.arrays import Array, Ints
from segpipe.coding import Coder, Tile, code_numbers, damaged
from segpipe_plugins.codecs.survey import Survey

MOST_BYTES_PER_SAMPLE = 8  # This is far above what noise takes.

Streams = Iterator[bytes]
TileReader = Callable[["Bitstream", Tile], None]


class Bitstream:
    """One arithmetic-coded stream, being written or read, and how many bits each part took."""

    def __init__(self, coder: Coder) -> None:
        self.coder = coder
        self.bits = Counter(labels=0, models=0, data=0)

    @classmethod
    def writer(cls, samples: int = 0) -> Bitstream:
        return cls(Coder.encoder(MOST_BYTES_PER_SAMPLE * samples + 1024))

    @classmethod
    def reader(cls, streams: Streams) -> Bitstream:
        if (data := next(streams, None)) is None:
            raise damaged("it has too few streams")
        return cls(Coder.decoder(data))

    def charge(self, part: str) -> None:
        """Count all that was coded since the last call towards this part."""
        self.bits[part] += 8 * self.coder.position - self.bits.total()

    def code_edition(self) -> None:
        """A method's first number names its coding tools and priors. So far there is only 0."""
        if edition := code_numbers(self.coder, 0)[0]:
            raise SegpipeError(
                f"the file has edition {edition} of its codec; upgrade segpipe to read it"
            )

    def code_bounded(self, numbers: ArrayLike, most: ArrayLike, what: str) -> Ints:
        coded = code_numbers(self.coder, numbers)
        if (coded > np.asarray(most)).any():
            raise damaged(f"its {what} is out of range")
        return coded

    def code_count(self, count: int, most: int, what: str) -> int:
        """Write or read a number from 1 to `most`."""
        return int(self.code_bounded(count - 1, most - 1, what)[0]) + 1


def read_tiles(streams: Streams, tiles: list[Tile], read: TileReader) -> None:
    """Decode each tile from the next of the streams, in parallel."""
    parallel.each(lambda job: read(*job), [(Bitstream.reader(streams), tile) for tile in tiles])


class Coded(NamedTuple):
    streams: list[bytes]
    bits: Counter[str]  # The parts are labels, models and data.
    labels: Callable[[], Ints]  # Gives each pixel's label.

    @classmethod
    def of(cls, written: Sequence[Bitstream], labels: Callable[[], Ints]) -> Coded:
        bits = Counter({part: sum(each.bits[part] for each in written) for part in written[0].bits})
        return cls([each.coder.finish() for each in written], bits, labels)


@dataclass
class Draft:
    """A method's choices at one lambda. Where it can, it puts off coding them until asked."""

    method: type[Method]
    error: float  # The sum of squares, on a scale on which the peak is 255.
    code: Callable[[], Coded]
    # Drafts at another lambda with the same models, which fills the gaps between full drafts.
    requantise: Callable[[float], Draft] | None = None

    def __post_init__(self) -> None:
        self.code = cache(self.code)  # Python 3.11's cached_property would hold up other threads.

    @property
    def size(self) -> int:
        return sum(map(len, self.code().streams))


class Method(ABC):
    """One way to code pixels. An instance drafts one image, and may reuse work between drafts.

    Lambda is in bits for each unit of squared error, and `inf` allows no error.
    """

    name: ClassVar[str]  # The file records this.
    lossless: ClassVar[bool] = False  # Whether it can draft at an infinite lambda.
    piecewise: ClassVar[bool] = False  # Whether flat areas with sharp edges cost it little.
    copies: ClassVar[bool] = False  # Whether it pays only once for a patch that recurs.

    def __init__(self, image: Survey) -> None:
        self.image, self.colours, self.unit = image, image.colours, image.unit

    @staticmethod
    @abstractmethod
    def suits(image: Survey, lambda_: float) -> bool:
        """Judge quickly whether the method is worth a trial."""

    @abstractmethod
    def draft(self, lambda_: float) -> Draft:
        """Choose a description that has a low sum of bits + lambda x error."""

    @staticmethod
    @abstractmethod
    def decode(streams: Streams, colours: Array) -> None:
        """Fill (height, width, channels) colours, and take only its own streams to do so."""
