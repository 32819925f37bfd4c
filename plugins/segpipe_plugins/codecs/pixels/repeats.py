"""Coding pixels that recur exactly, as in text, graphics and label maps.

*Sources* each propose a colour: what followed the same neighbours last time, for neighbourhoods
from large to small, and what lies at the offsets of the copies going on to the west and north.
A match flag is coded for each candidate in turn, and a pixel that is none of them is a literal.
"""

from typing import Any, NamedTuple

import numpy as np

from segpipe.arrays import Array, Ints
from segpipe.coding import Coder, code_bit
from segpipe.jit import inline, int64, kernel, step
from segpipe_plugins.codecs.entropy.counters import Counters, estimate, hashed, history, update
from segpipe_plugins.codecs.entropy.fixed import BIT, log2, logit
from segpipe_plugins.codecs.entropy.mixer import WEIGHT_BITS, Mixer, code_mixed
from segpipe_plugins.codecs.entropy.network import LANES
from segpipe_plugins.codecs.pixels.frame import BEHIND, BORDER, flat_steps, framed, inside, place
from segpipe_plugins.codecs.pixels.literals import CHANNEL_BITS, CONTEXTS, code_literal
from segpipe_plugins.codecs.pixels.values import Values

NEAR = 30  # The neighbours that are looked at.
ORDERS = 1, 2, 3, 4, 6, 10, 18, NEAR  # How many of them each remembered context has.
COPIES = 2
SOURCES = COPIES + len(ORDERS)
COUNTED = 12  # Hashed contexts for each match flag.
MOST_CANDIDATES = SOURCES + 5
RANKS = 4  # Later candidates share the last one's cells and weights.
LEARNING_RATE, WARM_UP = 100, 8000
NONE = -1
OLDEST = 7  # A source's age is how long it has been right, up to this.
MOST_LABELS = 1 << CHANNEL_BITS
_FLAT_GROUP = RANKS * (COUNTED + SOURCES)

_PIXEL = np.dtype(
    [
        ("steps", np.int64, NEAR),
        ("near", np.int64, NEAR),
        ("keys", np.int64, len(ORDERS)),
        ("proposed", np.int64, SOURCES),
        ("age", np.int64, SOURCES),
        ("origins", np.int64, SOURCES),  # Where each found its colour.
        ("excluded", np.int64, MOST_CANDIDATES),
        ("misses", np.int64),  # How many of those there are.
        ("newest", np.int64),  # In a label map, the highest label so far; or else NONE.
    ]
)
Pixel = Any
Shape = tuple[int, ...]


class MatchModel(NamedTuple):
    pixel: Array  # One _PIXEL record.
    latest: Ints  # For each context's hash: its last place x 2048 + a byte of it x 8 + age.
    copies: Ints  # (columns, 2): the offset of the copy that last passed, and its run.
    counters: Counters
    mixer: Mixer


def by_appearance(labels: Ints) -> Ints:
    """Renumber the labels in the order in which they first appear."""
    flat = labels.ravel()
    runs = flat[np.flatnonzero(np.diff(flat.astype(np.int32), prepend=-1))]
    used, firsts = np.unique(runs, return_index=True)
    numbers = np.zeros(used[-1] + 1, np.int32)
    numbers[used] = firsts.argsort().argsort()
    return numbers[labels]


def code_repeats(coder: Coder, planes: Ints, count: int, labels: bool = False) -> None:
    """Write or read (channels, height, width) values below `count`.

    With `labels`, they are one channel, numbered `by_appearance`.
    """
    channels, height, width = planes.shape
    shifts = CHANNEL_BITS * np.arange(channels)[:, None, None]
    source = framed((planes << shifts).sum(axis=0))
    pixel, frame = np.zeros(1, _PIXEL), np.zeros_like(source)
    pixel["steps"] = flat_steps(BEHIND[:NEAR], width)
    pixel["newest"] = 0 if labels else NONE
    weights = np.zeros((RANKS * (SOURCES + 1 + 16), LANES), np.int32)
    weights[: RANKS * (SOURCES + 1), : COUNTED + SOURCES] = (1 << WEIGHT_BITS) // 12
    model = MatchModel(
        pixel,
        np.zeros(1 << min((4 * height * width).bit_length(), 22), np.uint32),
        np.zeros((width + 2, 2), np.int64),
        Counters.of(8 * height * width, _FLAT_GROUP + 1),
        Mixer.of(weights, LEARNING_RATE, WARM_UP),
    )
    # A copy that has been right for long, and sees no change coming, starts out as all but certain.
    model.counters.cells[_FLAT_GROUP * 256 :] = 1 << 24
    values = Values.of(count, CONTEXTS, height * width // 4, trusted=False)
    _code_pixels(coder, model, values, source.ravel(), frame.ravel(), planes.shape)
    planes[:] = inside(frame) >> shifts & (1 << CHANNEL_BITS) - 1


@inline
def _follow_copies(model: MatchModel, frame: Ints, at: int, x: int) -> None:
    pixel = model.pixel[0]
    for copy in range(COPIES):
        offset, run = model.copies[x + copy, 0], model.copies[x + copy, 1]
        pixel["proposed"][copy] = frame[at - offset] if offset else NONE
        pixel["origins"][copy] = at - offset
        pixel["age"][copy] = min(log2(run + 1) >> 8, OLDEST)


@inline
def _look_up(model: MatchModel, frame: Ints) -> None:
    pixel, key, done = model.pixel[0], int64(0), 0
    for order in range(len(ORDERS)):
        for index in range(done, ORDERS[order]):
            key = hashed(key, pixel["near"][index])
        pixel["keys"][order], done = key, ORDERS[order]
    for order in range(len(ORDERS)):
        key, source = pixel["keys"][order], SOURCES - 1 - order
        entry = int64(model.latest[key >> 8 & len(model.latest) - 1])
        found = entry >> 11 > 0 and entry >> 3 & 255 == key & 255
        pixel["proposed"][source] = frame[entry >> 11] if found else NONE
        pixel["origins"][source], pixel["age"][source] = entry >> 11, entry & 7


@inline
def _update(model: MatchModel, at: int, x: int, colour: int) -> None:
    """A copy goes on while it is right; else the largest context that was right starts one."""
    pixel, copies = model.pixel[0], model.copies
    for order in range(len(ORDERS)):
        key, source = pixel["keys"][order], SOURCES - 1 - order
        age = min(pixel["age"][source] + 1, OLDEST) if pixel["proposed"][source] == colour else 0
        model.latest[key >> 8 & len(model.latest) - 1] = at << 11 | (key & 255) << 3 | age
    offset, run = copies[x, 0], int64(-1)
    for source in range(SOURCES - 3):
        length = copies[x + source, 1] + 1 if source < COPIES else (SOURCES - 3 - source) // 2
        if pixel["proposed"][source] == colour and length > run:
            offset, run = at - pixel["origins"][source], length
    copies[x + 1, 0], copies[x + 1, 1] = offset, max(run, 0)


@inline
def _is_excluded(pixel: Pixel, colour: int) -> bool:
    found = colour == NONE
    for index in range(pixel["misses"]):
        found |= pixel["excluded"][index] == colour
    return found


@step
def _code_match(coder: Coder, model: MatchModel, candidate: int, bit: int) -> int:
    pixel = model.pixel[0]
    counters = model.counters
    inputs = model.mixer.state[0]["inputs"]
    rank = min(pixel["misses"], RANKS - 1)
    same, votes, leader = 0, 0, SOURCES
    for index in range(NEAR):
        same |= int64(pixel["near"][index] == candidate) << index
    for source in range(SOURCES - 1, -1, -1):
        proposed = pixel["proposed"][source]
        vote = 1 if proposed == candidate else 2 + _is_excluded(pixel, proposed)
        situation = 0 if proposed == NONE else 8 * vote + pixel["age"][source]
        situation = 4 * situation + (same & 3)
        lane = COUNTED + source
        inputs[lane] = logit(estimate(counters, lane, lane * RANKS + rank, situation))
        votes = 2 * votes + (vote == 1)
        leader = source if vote == 1 and source >= COPIES else leader
    near, keys = pixel["near"], pixel["keys"]
    named = NONE if candidate > pixel["newest"] > NONE else candidate
    contexts = (
        same & 15 | votes << 4,
        same & 63 | pixel["misses"] << 6,
        same & 0xFFF,
        same & 0xFFFFF,
        same,
        hashed(named, same & 15),
        hashed(named, near[0]),
        hashed(named, near[1]),
        hashed(keys[1], named),
        hashed(keys[3], named),
        hashed(keys[4], named),
        hashed(keys[5], named),
    )
    for lane in range(COUNTED):
        seen = history(counters, lane, hashed(contexts[lane], lane << 40), int64(rank > 0))
        probability = estimate(counters, lane, lane * RANKS + rank, seen)
        inputs[lane] = logit(probability) if seen else 0
    inputs[COUNTED + SOURCES] = BIT
    by_shape = RANKS * (SOURCES + 1 + (same & 15)) + rank
    bit = code_mixed(coder, model.mixer, RANKS * leader + rank, by_shape, bit)
    update(counters, int64(COUNTED), int64(COUNTED + SOURCES), bit)
    return bit


@inline
def _candidate(pixel: Pixel, index: int) -> int:
    """Offer the sources' colours, then the four nearest, then the next new label."""
    if index < SOURCES:  # A copy that has yet to prove itself waits for the others.
        source = index if pixel["age"][0] > 1 else (index + COPIES) % SOURCES
        return int64(pixel["proposed"][source])
    if index < SOURCES + 4:
        return int64(pixel["near"][index - SOURCES])
    return int64(pixel["newest"] + 1 if pixel["newest"] > NONE else NONE)


@kernel
def _code_pixels(
    coder: Coder, model: MatchModel, values: Values, source: Ints, frame: Ints, shape: Shape
) -> None:
    channels, height, width = shape
    pixel = model.pixel[0]
    near = model.pixel[0]["near"]
    copies = model.copies
    labels = pixel["newest"] > NONE
    for y in range(height):
        for x in range(width):
            at = (y + BORDER) * (width + 2 * BORDER) + x + BORDER
            unlike = 0
            for index in range(NEAR):
                near[index] = frame[np.uint64(at + pixel["steps"][index])]
                unlike |= near[index] ^ frame[at - 1]
            _follow_copies(model, frame, at, x)
            colour, pixel["misses"] = int64(NONE), 0
            if not unlike:  # Most of a graphic is flat, and one cell is enough there.
                situation = 0
                for copy in range(COPIES):
                    disagrees = pixel["proposed"][copy] not in (NONE, near[0])
                    situation = 16 * situation + 8 * disagrees + pixel["age"][copy]
                probability = estimate(model.counters, int64(0), int64(_FLAT_GROUP), situation)
                differs = code_bit(coder, probability, int64(source[at] != near[0]))
                update(model.counters, int64(0), int64(1), differs)
                if not differs:
                    place(frame, at, y, x, width, near[0])
                    north = situation & 8 == 0 and copies[x + 1, 1] >= copies[x, 1]
                    if not north:
                        copies[x + 1, 0] = copies[x, 0]
                        copies[x + 1, 1] = 0 if situation & 128 else copies[x, 1]
                    continue
                pixel["excluded"][0], pixel["misses"] = near[0], 1
            _look_up(model, frame)
            for index in range(SOURCES if labels else 0, MOST_CANDIDATES):
                candidate = _candidate(pixel, index)
                impossible = labels and candidate >= values.guess[0]["count"]
                if impossible or _is_excluded(pixel, candidate):
                    continue
                if _code_match(coder, model, candidate, int64(source[at] == candidate)):
                    colour = candidate
                    break
                pixel["excluded"][pixel["misses"]] = candidate
                pixel["misses"] += 1
            if colour == NONE:
                excluded = pixel["excluded"][: pixel["misses"]]
                colour = code_literal(coder, values, near, excluded, channels, source[at])
            if labels:
                pixel["newest"] = max(pixel["newest"], colour)
            place(frame, at, y, x, width, colour)
            _update(model, at, x, colour)
