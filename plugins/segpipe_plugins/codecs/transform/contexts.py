"""What the network sees of a coefficient's surroundings.

*Guides* are the spectra of four decoded patches with the block's own shape: above it, to its left,
and in the two earlier planes. *Seams* are the spectra of its top and left borders; what the levels
so far leave of a seam predicts the signs of the rest. All sizes are companded.
"""

from typing import Any

import numpy as np

from segpipe.arrays import Ints
from segpipe.jit import inline, int64, step
from segpipe_plugins.codecs.entropy.fixed import BIT, clamp, compand, exp2, log2
from segpipe_plugins.codecs.entropy.network import LINEAR, Layer, apply
from segpipe_plugins.codecs.transform.dct import CELL, KEPT, ROOT, UNIT

GUIDES = 4
MARGIN = 2
KNEE = UNIT // 2
FAINT = BIT // 2  # What a guide's coefficient must exceed to count towards its tail.
_PADDED = (KEPT + 2 * MARGIN,) * 2
ROOT_HALF = UNIT * 181 >> 8  # UNIT / sqrt(2), the height of the DCT's constant wave.

# The first slot of each group of the network's features. The trained prior fixes this layout.
NEAR, NEAR_SIZES, BESIDE, BEHIND, AHEAD, PATTERN, WIDE_PATTERN, MIXED_PATTERN = 0, 5, *range(10, 16)
BY_GUIDE, BY_SIDE = 16, 40  # The next two lines name a guide's slots, and a side's.
SIZE, SIGNED, BEFORE, AFTER, RECENT, TAIL, GROUP = range(7)
GAP, GAP_SIZE, SLOPE, LINE, PLACE, IS_FIRST = range(6)
SHORT_TERM, LONG_TERM, COUNT, RUN, LIKE_FIRST, LIKE_SECOND, LIKE_NEIGHBOURS = range(52, 59)
FREQUENCY, HEIGHT, WIDTH, PAST_FIRST, PAST_SECOND = range(59, 64)

BLOCK = np.dtype(
    [(name, np.int64) for name in ("plane", "top", "left", "tall", "wide", "rows", "columns")]
    + [
        ("mean", np.int64),  # Of the decoded pixels along its top and left.
        ("guides", np.int16, (GUIDES, *_PADDED)),
        ("totals", np.int64, GUIDES),
        ("seams", np.int64, (2, 2, KEPT)),  # For the top and the left: the value, and the slope.
        ("inherited", np.int64, (GUIDES, 2)),  # The last block's `products`.
        # From here on, fields change with each level.
        ("own", np.int16, _PADDED),
        ("tails", np.int64, GUIDES),  # What is left of the guides' totals.
        ("gaps", np.int64, (2, KEPT)),  # What is left of the seams.
        ("lines", np.int64, (2, KEPT)),  # Recent sizes in each column, and each row.
        ("recent", np.int64, 2 + GUIDES),  # Own sizes, short and long term; then the guides'.
        ("products", np.int64, (GUIDES, 2)),  # Sums of own x guide, signed and absolute.
        ("correlation", np.int64, GUIDES),  # Their ratio.
        ("count", np.int64),
        ("run", np.int64),
        # Work space.
        ("line", np.int16, ROOT),
        ("spectrum", np.int16, KEPT),
        ("halfway", np.int16, (KEPT, ROOT)),
    ],
    align=True,
)
Block = Any  # One BLOCK record.


@inline
def _transform(rough: Layer, size: int, values: Ints, spectrum: Ints) -> None:
    pairs = max(CELL << size, 8) // 2
    layer = Layer(rough.weights[size : size + 1, :pairs], rough.biases[size : size + 1])
    apply(layer, values, spectrum, LINEAR)


@step
def _read_guide(block: Block, rough: Layer, guide: int, plane: Ints, top: int, left: int) -> None:
    """A negative corner means that there is no such patch."""
    known = top >= 0 and left >= 0
    target = block["guides"][guide]
    total = 0
    height, width = CELL << block["tall"], CELL << block["wide"]
    for v in range(block["rows"] + 1):
        for u in range(block["columns"] + 1):
            target[v + MARGIN, u + MARGIN] = 0
    block["totals"][guide] = 0
    if not known:
        return
    line, spectrum, halfway = block["line"], block["spectrum"], block["halfway"]
    base = plane[top + height // 2, left + width // 2]
    for y in range(height):
        source = plane[top + y, left:]
        for x in range(width):
            line[x] = clamp(source[x] - base, -LINEAR)
        _transform(rough, block["wide"], line, spectrum)
        for u in range(block["columns"]):
            halfway[u, y] = spectrum[u]
    for u in range(block["columns"]):
        _transform(rough, block["tall"], halfway[u], spectrum)
        for v in range(int64(u == 0), block["rows"]):
            mirrored = (guide == 0 and v & 1) or (guide == 1 and u & 1)
            value = compand(int64(spectrum[v]), KNEE)
            target[v + MARGIN, u + MARGIN] = -value if mirrored else value
            total += max(abs(value) - FAINT, 0)
    block["totals"][guide] = total


@inline
def _border(block: Block, plane: Ints, side: int, place: int, away: int) -> int:
    if side == 0:
        return int64(plane[block["top"] - away, block["left"] + place])
    return int64(plane[block["top"] + place, block["left"] - away])


@step
def read_context(block: Block, rough: Layer, planes: Ints) -> None:
    """Read all that is decoded around a block whose place and sizes are set."""
    top, left = block["top"], block["left"]
    sizes = (block["wide"], block["tall"])
    block["rows"], block["columns"] = min(CELL << sizes[1], KEPT), min(CELL << sizes[0], KEPT)
    plane = planes[block["plane"]]
    present = (top > 0, left > 0)
    total, count = 0, 0
    _read_guide(block, rough, int64(0), plane, top - (CELL << sizes[1]), left)
    _read_guide(block, rough, int64(1), plane, top, left - (CELL << sizes[0]))
    for earlier in range(2):
        known = earlier < block["plane"]
        _read_guide(block, rough, 2 + earlier, planes[earlier * known], top if known else -1, left)
    for side in range(2):
        for place in range((CELL << sizes[side]) * present[side]):
            total, count = total + _border(block, plane, side, place, int64(1)), count + 1
    block["mean"] = total // max(count, 1)
    for side in range(2):
        gain = exp2(8 * BIT + (sizes[1 - side] + 1) * BIT // 2)  # One over a wave's height there.
        for order in range(2):
            for place in range(CELL << sizes[side]):
                value = 0
                if present[side]:
                    near = _border(block, plane, side, place, int64(1))
                    slope = near - _border(block, plane, side, place, int64(2))
                    value = slope if order else near + slope // 2 - block["mean"]
                block["line"][place] = clamp(value, -LINEAR)
            _transform(rough, sizes[side], block["line"], block["spectrum"])
            for index in range(KEPT):
                block["seams"][side, order, index] = block["spectrum"][index] * gain >> 8
    for guide in range(GUIDES):
        for kind in range(2):
            block["inherited"][guide, kind] = block["products"][guide, kind] * (3 + guide) >> 3


@inline
def _correlate(block: Block, guide: int) -> None:
    signed, absolute = block["products"][guide, 0], block["products"][guide, 1]
    block["correlation"][guide] = signed * BIT // (absolute + 2 * BIT * BIT)


@step
def begin(block: Block, features: Ints) -> None:
    """Forget the block's levels, and fill in the features that hold for all of them."""
    for v in range(block["rows"] + 2 * MARGIN):
        for u in range(_PADDED[1]):
            block["own"][v, u] = 0
    for side in range(2):
        for index in range(KEPT):
            block["gaps"][side, index] = block["seams"][side, 0, index]
            block["lines"][side, index] = 0
    for guide in range(GUIDES):
        block["tails"][guide] = block["totals"][guide]
        block["recent"][2 + guide] = 0
        for kind in range(2):
            block["products"][guide, kind] = block["inherited"][guide, kind]
        _correlate(block, guide)
    block["recent"][0] = block["recent"][1] = block["count"] = block["run"] = 0
    features[HEIGHT], features[WIDTH] = block["tall"] * BIT // 2, block["wide"] * BIT // 2
    features[PAST_FIRST] = BIT * (block["plane"] > 0)
    features[PAST_SECOND] = BIT * (block["plane"] > 1)


@inline
def _completion(a: int, b: int, corner: int) -> int:
    """The fourth corner of a rectangle of coefficients, if they were of a separable pattern."""
    size = min(abs(a), abs(b), abs(corner))
    return -size if (a ^ b ^ corner) < 0 else size


@inline
def describe(block: Block, v: int, u: int, features: Ints) -> None:
    own, y, x = block["own"], v + MARGIN, u + MARGIN
    near = own[y, x - 1], own[y - 1, x], own[y - 1, x - 1], own[y, x - 2], own[y - 2, x]
    for index in range(5):
        features[NEAR + index] = near[index]
        features[NEAR_SIZES + index] = abs(near[index])
    features[BESIDE] = abs(own[y - 1, x + 1]) + abs(own[y + 1, x - 1])
    behind = abs(own[y - 1, x - 2]) + abs(own[y - 2, x - 1]) + abs(own[y - 2, x - 2])
    ahead = abs(own[y - 2, x + 1]) + abs(own[y + 1, x - 2]) + abs(own[y - 1, x + 2])
    features[BEHIND], features[AHEAD] = behind >> 1, ahead >> 1
    features[PATTERN] = _completion(near[0], near[1], near[2])
    features[WIDE_PATTERN] = _completion(near[3], near[4], own[y - 2, x - 2])
    features[MIXED_PATTERN] = _completion(near[0], near[4], own[y - 2, x - 1])
    features[MIXED_PATTERN] += _completion(near[1], near[3], own[y - 1, x - 2])
    correlation = block["correlation"]
    for guide in range(GUIDES):
        other, at = block["guides"][guide], BY_GUIDE + GROUP * guide
        around = abs(other[y, x - 1]) + abs(other[y - 1, x])
        features[at + SIZE] = abs(other[y, x])
        features[at + SIGNED] = other[y, x] * (correlation[guide] if guide > 1 else BIT) >> 8
        features[at + BEFORE] = around >> 1
        features[at + AFTER] = abs(other[y, x + 1]) + abs(other[y + 1, x]) >> 1
        features[at + RECENT] = block["recent"][2 + guide]
        features[at + TAIL] = compand(block["tails"][guide], BIT) >> 1
    for side in range(2):
        index, at = v if side else u, BY_SIDE + GROUP * side
        features[at + GAP] = compand(block["gaps"][side, index], KNEE)
        features[at + GAP_SIZE] = abs(features[at + GAP])
        features[at + SLOPE] = compand(block["seams"][side, 1, index], KNEE)
        features[at + LINE] = block["lines"][side, index]
        features[at + PLACE] = log2(index + 1) >> 1
        features[at + IS_FIRST] = BIT * (index == 0)
    features[SHORT_TERM], features[LONG_TERM] = block["recent"][0], block["recent"][1]
    features[COUNT], features[RUN] = log2(block["count"] + 1) >> 1, log2(block["run"] + 1) >> 1
    features[LIKE_FIRST], features[LIKE_SECOND] = abs(correlation[2]), abs(correlation[3])
    above, beside = block["guides"][0, y, x], block["guides"][1, y, x]
    features[LIKE_NEIGHBOURS] = above * correlation[0] + beside * correlation[1] >> 8
    features[FREQUENCY] = (v << 8 >> block["tall"]) + (u << 8 >> block["wide"]) >> 1


@inline
def record_level(block: Block, v: int, u: int, level: int) -> None:
    """Take in the level that was coded at a frequency."""
    recent = block["recent"]
    value = 0
    y, x = v + MARGIN, u + MARGIN
    if level:
        block["gaps"][0, u] -= level * (UNIT if v else ROOT_HALF)
        block["gaps"][1, v] -= level * (UNIT if u else ROOT_HALF)
        value = block["own"][y, x] = compand(level * UNIT, KNEE)
        for guide in range(GUIDES):
            product = value * block["guides"][guide, y, x]
            block["products"][guide, 0] += product
            block["products"][guide, 1] += abs(product)
            _correlate(block, guide)
    block["count"] += level != 0
    block["run"] = 0 if level else block["run"] + 1
    block["lines"][0, u] += abs(value) - block["lines"][0, u] >> 2
    block["lines"][1, v] += abs(value) - block["lines"][1, v] >> 2
    recent[0] += abs(value) - recent[0] >> 3
    recent[1] += abs(value) - recent[1] >> 5
    for guide in range(GUIDES):
        size = abs(block["guides"][guide, y, x])
        recent[2 + guide] += size - recent[2 + guide] >> 3
        block["tails"][guide] -= max(size - FAINT, 0)
