"""What segpipe's coding methods have in common. `choice` lists them."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from segpipe import SegpipeError
from segpipe.arrays import Array, Ints
from segpipe.coding.arithmetic import Coder, code_numbers
from segpipe.coding.container import damaged
from segpipe.coding.distortion import peak

MOST_BYTES_PER_SAMPLE = 8  # Far above what noise takes.


class Coded(NamedTuple):
    streams: list[bytes]
    bits: Counter[str]  # By part: labels, models and data.
    labels: Callable[[], Ints]  # For each pixel.


@dataclass(frozen=True)
class Draft:
    """A method's choices at one lambda. Where it can, it puts off coding them until asked."""

    codec: str
    error: float  # The sum of squares, on the 0 to 255 scale of `level_size`.
    code: Callable[[], Coded]
    nearby: "Drafter | None" = None  # Keeps the models, and so fills the gaps between drafts.

    _coded: list[Coded] = field(default_factory=list)

    @property
    def coded(self) -> Coded:
        if not self._coded:  # Under Python 3.11, a cached_property would hold up other threads.
            self._coded.append(self.code())
        return self._coded[0]

    @property
    def size(self) -> int:
        return sum(map(len, self.coded.streams))


# Takes lambda, in bits for each unit of squared error; `inf` allows no error.
Drafter = Callable[[float], Draft]
Streams = Iterator[bytes]


class Meter:
    """A coder, and where its bits went."""

    def __init__(self, coder: Coder) -> None:
        self.coder = coder
        self.bits = Counter(labels=0, models=0, data=0)

    @classmethod
    def writing(cls, samples: int) -> "Meter":
        return cls(Coder.encoder(MOST_BYTES_PER_SAMPLE * samples + 1024))

    def book(self, part: str) -> None:
        """Put all that was coded since the last call down to this part."""
        self.bits[part] += 8 * self.coder.position - self.bits.total()


def finish(meters: Iterable[Meter], labels: Callable[[], Ints]) -> Coded:
    coded = Coded([], Counter(), labels)
    for meter in meters:
        coded.streams.append(meter.coder.finish())
        coded.bits.update(meter.bits)
    return coded


def readers(streams: Streams, count: int) -> list[Meter]:
    meters = [Meter(Coder.decoder(stream)) for stream in itertools.islice(streams, count)]
    if len(meters) < count:
        raise damaged("it has too few streams")
    return meters


def code_edition(coder: Coder) -> None:
    """A method's first number names its coding tools and priors. So far there is only 0."""
    if edition := code_numbers(coder, 0)[0]:
        raise SegpipeError(
            f"the file has edition {edition} of its codec; upgrade segpipe to read it"
        )


def code_bounded(coder: Coder, numbers: ArrayLike, most: ArrayLike, what: str) -> Ints:
    coded = code_numbers(coder, numbers)
    if (coded > np.asarray(most)).any():
        raise damaged(f"its {what} is out of range")
    return coded


def level_size(colours: Array) -> float:
    """How many of the image's own values make one on the 0 to 255 scale that lambda is for."""
    return peak(colours) / 255
