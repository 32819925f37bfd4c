"""Inputs for the mixer from what has happened before.

As in PAQ, a *bit history* is the zeros and ones lately seen in one of very many contexts, in a
hashed table. A *cell* is an adaptive probability; each history has one, which learns what such a
history is worth.
"""

from typing import NamedTuple

import numpy as np

from segpipe.arrays import Array, Ints
from segpipe.coding import ONE
from segpipe.jit import inline, int64
from segpipe_plugins.codecs.entropy.network import LANES

HISTORIES = 256  # Up to 15 zeros, times 16, plus up to 15 ones.
_AGES = 1024  # A cell is a 21-bit probability, times this, plus its age.
_OLDEST = 400
_SHARES = (2 * ONE // (2 * np.arange(_OLDEST + 1) + 5)).astype(np.int32)
_ZEROS, _ONES = np.divmod(np.arange(HISTORIES), 16)
_FIRST_CELLS = ((5 * _ONES + 2) << 21) // (5 * (_ZEROS + _ONES) + 4) * _AGES
# After a bit, its own count rises, and the other is discounted.
_NEXT = np.array(
    [
        np.minimum(_ZEROS + 1, 15) * 16 + np.minimum(_ONES, (3 * _ONES + 2) // 4),
        np.minimum(_ZEROS, (3 * _ZEROS + 2) // 4) * 16 + np.minimum(_ONES + 1, 15),
    ],
    np.uint8,
)
_STATE = np.dtype([("places", np.uint32, LANES), ("cells", np.uint32, LANES)])


class Counters(NamedTuple):
    state: Array  # One _STATE record: what each lane looked up for the present decision.
    table: Ints  # A byte of the context's hash, times 256, plus its history.
    cells: Ints

    @classmethod
    def of(cls, contexts: int, groups: int) -> Counters:
        """Make room for about so many contexts, and HISTORIES cells in each group."""
        table = np.zeros(1 << min(max(contexts.bit_length(), 12), 22), np.uint16)
        return cls(np.zeros(1, _STATE), table, np.tile(_FIRST_CELLS, groups).astype(np.int32))


@inline
def hashed(key: int, value: int) -> int:
    """A hash of a hash and one more number; it is not negative."""
    mixed = (np.uint64(key) + np.uint64(value) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return int64((mixed ^ mixed >> np.uint64(29)) >> np.uint64(1))


@inline
def history(counters: Counters, lane: int, key: int, offset: int) -> int:
    """A context's history. Contexts that differ only in an offset under 16 share a cache line."""
    place = np.uint32((key >> 8 ^ offset) & len(counters.table) - 1)
    check = key & 255
    if counters.table[place] >> 8 != check:
        counters.table[place] = check << 8
    counters.state[0]["places"][lane] = place
    return int64(counters.table[place] & 255)


@inline
def estimate(counters: Counters, lane: int, group: int, situation: int) -> int:
    """A cell's probability of a 1, in 1/ONE."""
    cell = counters.state[0]["cells"][lane] = np.uint32(group * HISTORIES + situation)
    return int64(counters.cells[cell] >> 15 | 1)


@inline
def update(counters: Counters, histories: int, estimates: int, bit: int) -> None:
    """Take in a bit, in the first so many lanes' histories and the first so many lanes' cells."""
    state = counters.state[0]
    table, cells = counters.table, counters.cells
    for lane in range(histories):
        entry = table[state["places"][lane]]
        table[state["places"][lane]] = entry & 0xFF00 | _NEXT[np.uint8(bit), np.uint8(entry)]
    for lane in range(estimates):
        cell = int64(cells[state["cells"][lane]])
        probability, age = cell >> 10, np.uint16(cell & _AGES - 1)
        probability += ((bit << 21) - bit - probability) * _SHARES[age] >> 16
        cells[state["cells"][lane]] = probability * _AGES + min(age + 1, _OLDEST)
