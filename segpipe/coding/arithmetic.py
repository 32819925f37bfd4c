"""A binary arithmetic coder in integers, whose one routine both encodes and decodes.

A model is written once, as calls to `code_bit`: each takes the bit to write and returns the bit
read, which when encoding is the same one. So the two directions cannot drift apart.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from segpipe.arrays import Array, Ints
from segpipe.jit import inline, int64, kernel, step

ONE = 1 << 16  # Probabilities are fractions of this.
_TOP = (1 << 32) - 1
# A pair of counts is halved when its sum reaches this, which keeps their arithmetic in range.
MOST_COUNT = 1 << 15
NUMBER_CONTEXTS = 64 * 4

_STATE = np.dtype([(name, np.int64) for name in ("decoding", "low", "high", "value", "position")])


class Coder(NamedTuple):
    """A binary arithmetic coder, made by `Coder.encoder(most_bytes)` or `Coder.decoder(data)`.

    The `code_` functions write what they are given to an encoder, whose `finish` gives the bytes.
    From a decoder they read as much, and ignore the given values. Both return what was coded.
    """

    state: Array  # One _STATE record.
    data: Array

    @classmethod
    def encoder(cls, most_bytes: int) -> Coder:
        return cls(np.array([(0, 0, _TOP, 0, 0)], _STATE), np.empty(most_bytes + 4, np.uint8))

    @classmethod
    def decoder(cls, data: bytes) -> Coder:
        value = int.from_bytes(data[:4].ljust(4, b"\0"))
        return cls(np.array([(1, 0, _TOP, value, 0)], _STATE), np.frombuffer(data, np.uint8).copy())

    @property
    def decoding(self) -> bool:
        return bool(self.state[0]["decoding"])

    @property
    def position(self) -> int:
        """How many bytes have been settled."""
        return int(self.state[0]["position"])

    def finish(self) -> bytes:
        """Give the shortest bytes that lie in the last interval, when zeros are read after them."""
        if self.position >= len(self.data):
            raise OverflowError("the coder's buffer was too small")
        last = -(-int(self.state[0]["low"]) >> 24)
        return (self.data[: self.position].tobytes() + bytes([last])).rstrip(b"\0")


@step
def code_bit(coder: Coder, probability: int, bit: int) -> int:
    """Within a kernel, write or read a bit that is 1 with `probability` / ONE, never 0 or 1."""
    state, data = coder.state[0], coder.data
    low, high = state["low"], state["high"]
    middle = low + ((high - low) * probability >> 16)
    if state["decoding"]:
        bit = int64(state["value"] <= middle)
    low, high = (low, middle) if bit else (middle + 1, high)
    while low >> 24 == high >> 24:
        position = state["position"]
        if state["decoding"]:
            byte = data[position + 4] if position + 4 < len(data) else 0
            state["value"] = (state["value"] << 8 & _TOP) | byte
        elif position < len(data):
            data[position] = low >> 24
        state["position"] += 1
        low, high = low << 8 & _TOP, (high << 8 & _TOP) | 255
    state["low"], state["high"] = low, high
    return bit


def new_counts(contexts: int) -> Ints:
    """An empty table of how often each context of an adaptive model has seen a 0, and a 1."""
    return np.zeros((contexts, 2), np.uint16)


@inline
def counted_probability(counts: Ints, context: int, prior: int) -> int:
    """Within a kernel, a context's probability of a 1 in 1/ONE; `prior` counts as one more bit."""
    zeros, ones = int64(counts[context, 0]), int64(counts[context, 1])
    return int(max(1, (ones * ONE + prior) // (zeros + ones + 1)))


@inline
def update_counts(counts: Ints, context: int, bit: int) -> None:
    """Within a kernel, record a bit in one context of a table from `new_counts`."""
    counts[context, bit] += 1
    if counts[context, 0] + counts[context, 1] >= MOST_COUNT:
        counts[context, 0] >>= 1
        counts[context, 1] >>= 1


@step
def code_counted(coder: Coder, counts: Ints, context: int, bit: int) -> int:
    """Code a bit by what its context has seen so far."""
    bit = code_bit(coder, counted_probability(counts, context, ONE // 2), bit)
    update_counts(counts, context, bit)
    return bit


@step
def code_number(coder: Coder, counts: Ints, number: int) -> int:
    """Code a number from 0 to 2^62 - 2, with NUMBER_CONTEXTS counts.

    This is Elias's gamma code of the number plus one. Its length in unary and its two leading
    digits are counted, and the other digits are taken as even.
    """
    length, value = 0, 1
    while length < 61 and code_counted(
        coder, counts, 4 * length, int64((number + 1) >> length > 1)
    ):
        length += 1
    for place in range(length - 1, -1, -1):
        digit = (number + 1) >> place & 1
        if value < 4:
            value = 2 * value + code_counted(coder, counts, 4 * length + value, digit)
        else:
            value = 2 * value + code_bit(coder, int64(ONE // 2), digit)
    return value - 1


def code_numbers(coder: Coder, numbers: ArrayLike) -> Ints:
    """Write integers that are not negative, or read as many, with a code that adapts to them."""
    coded = np.array(numbers, np.int64).ravel()
    _code_each(coder, new_counts(NUMBER_CONTEXTS), coded)
    return coded


def code_signed(coder: Coder, numbers: ArrayLike) -> Ints:
    """Write signed integers, or read as many: `code_numbers` with 0, -1, 1, ... as 0, 1, 2, ..."""
    signed = np.asarray(numbers, np.int64)
    folded = code_numbers(coder, signed << 1 ^ signed >> 63)
    return folded >> 1 ^ -(folded & 1)


@kernel
def _code_each(coder: Coder, counts: Ints, numbers: Ints) -> None:
    for index in range(len(numbers)):
        numbers[index] = code_number(coder, counts, numbers[index])
