"""Quantising and coding the blocks of one plane, and building the plane from their levels."""

from typing import NamedTuple

import numpy as np

from segpipe.arrays import Array, Floats, Ints
from segpipe.coding import ONE, Coder, code_bit
from segpipe.jit import inline, int64, kernel, step
from segpipe_plugins.codecs.entropy.context import ContextModel, code_decision, predict
from segpipe_plugins.codecs.entropy.fixed import BIT, clamp, log2
from segpipe_plugins.codecs.entropy.network import LINEAR, Layer
from segpipe_plugins.codecs.transform import contexts, dct
from segpipe_plugins.codecs.transform.contexts import Block
from segpipe_plugins.codecs.transform.dct import BASIS_BITS, CELL, KEPT, ROOT, UNIT
from segpipe_plugins.codecs.transform.shapes import FULLNESS, Canvas

# The flags that describe a level. The block's mean has heads of its own, after those of the others.
NOT_ZERO, NEGATIVE, IS_LAST, IS_LARGER = 0, 1, 2, 5
SIZE_HEADS = 13  # For each sign.
FLAGS = IS_LARGER + 2 * SIZE_HEADS
HEADS = 2 * FLAGS
MOST_BUCKETS = 32  # They reach past any level that a 16-bit plane can have.

BIT_WORTH = 0.105  # What the encoder pays for a bit, in squared steps.
CONTEXT_BITS = 0.3  # In bits: what a level that is not zero adds to the cost of those after it.
WORTH_TRYING = 0.6  # A block ends no later than its last coefficient of this many steps.


class Work(NamedTuple):
    block: Array  # One contexts.BLOCK record.
    levels: Ints  # In scan order.
    rows: Ints  # (KEPT + 1, ROOT): the inverse transform, halfway.
    rough: Layer
    bases: Ints
    scans: Ints


def code_blocks(
    coder: Coder, model: ContextModel, blocks: Ints, spectra: Floats, canvas: Canvas, plane: int
) -> None:
    """Fill a plane of the canvas. `spectra` holds the encoder's coefficients, in steps."""
    block, rows = np.zeros(1, contexts.BLOCK), np.zeros((KEPT + 1, ROOT), np.int64)
    block["plane"] = plane
    work = Work(block, np.zeros(KEPT * KEPT, np.int64), rows, dct.ROUGH, dct.BASES, dct.SCANS)
    _code_blocks(coder, model, work, blocks, spectra, canvas)


@inline
def _flag(coder: Coder, model: ContextModel, block: Block, index: int, flag: int, bit: int) -> int:
    head = flag + FLAGS * (index == 0)
    return code_decision(coder, model, head, head + HEADS * (1 + block["plane"]), int64(bit))


@step
def _code_level(coder: Coder, model: ContextModel, block: Block, index: int, level: int) -> int:
    """A size is its bucket in unary, then its place in that: 1, 2, 3, 4, 5-6, 7-8, 9-12, ..."""
    if not _flag(coder, model, block, index, NOT_ZERO, level != 0):
        return 0
    negative = _flag(coder, model, block, index, NEGATIVE, level < 0)
    size, digits = 1, 0
    for bucket in range(MOST_BUCKETS):
        digits = max(bucket // 2 - 1, 0)
        flag = IS_LARGER + SIZE_HEADS * negative + min(bucket, SIZE_HEADS - 1)
        if not _flag(coder, model, block, index, flag, abs(level) >= size + (1 << digits)):
            break
        size += 1 << digits
    if model.mixer.state[0]["counting"]:
        model.mixer.state[0]["cost"] += digits * BIT
        return level
    rest = abs(level) - size
    for digit in range(digits):
        size += code_bit(coder, int64(ONE // 2), rest >> digit & 1) << digit
    return -size if negative else size


@inline
def _code_end(
    coder: Coder, model: ContextModel, block: Block, index: int, level: int, bit: int
) -> int:
    """Code whether the block ends here, as it may after its mean or a level that is not zero."""
    if index and not level:
        return 0
    return _flag(coder, model, block, index, IS_LAST + min(abs(level), 2), bit)


@inline
def _bits_counted(model: ContextModel) -> float:
    """The bits counted since this was last asked."""
    state = model.mixer.state[0]
    cost, state["cost"] = state["cost"], 0
    return float(cost / BIT)


@step
def _quantise(coder: Coder, model: ContextModel, work: Work, spectra: Floats) -> int:
    """Choose each level in turn, and then the block's end, for the least error plus bits."""
    block = work.block[0]
    scan, spectrum = work.scans[block["tall"], block["wide"]], spectra[block["top"] :]
    end = block["rows"] * block["columns"]
    while end > 1:
        if abs(spectrum[scan[end - 1, 0], block["left"] + scan[end - 1, 1]]) > WORTH_TRYING:
            break
        end -= 1
    model.mixer.state[0]["counting"] = 1
    contexts.begin(block, model.features)
    total, least, count = 0.0, np.inf, 1
    for index in range(end):
        v, u = int64(scan[index, 0]), int64(scan[index, 1])
        value = np.float64(spectrum[v, block["left"] + u])
        if not index:
            value -= block["mean"] / UNIT * CELL * 2 ** ((block["tall"] + block["wide"]) / 2)
        contexts.describe(block, v, u, model.features)
        predict(model)
        nearest, best, level = int64(abs(value) + 0.5), np.inf, 0
        for size in range(max(nearest - 1, 0), nearest + 1):
            tried = -size if value < 0 else size
            _code_level(coder, model, block, index, tried)
            bits = _bits_counted(model) + CONTEXT_BITS * (size > 0)
            cost = (value - tried) ** 2 - value**2 + BIT_WORTH * bits
            if cost < best:
                best, level = cost, tried
        work.levels[index], total = level, total + best
        if level or not index:
            _code_end(coder, model, block, index, level, 1)
            ended = total + BIT_WORTH * _bits_counted(model)
            if ended < least:
                least, count = ended, index + 1
            _code_end(coder, model, block, index, level, 0)
            total += BIT_WORTH * _bits_counted(model)
        contexts.record_level(block, v, u, level)
    model.mixer.state[0]["counting"] = 0
    return count


@step
def _code_levels(coder: Coder, model: ContextModel, work: Work, count: int) -> int:
    """Write the first `count` levels, or read them. Returns how many there are."""
    block = work.block[0]
    scan = work.scans[block["tall"], block["wide"]]
    contexts.begin(block, model.features)
    for index in range(block["rows"] * block["columns"]):
        v, u = int64(scan[index, 0]), int64(scan[index, 1])
        contexts.describe(block, v, u, model.features)
        predict(model)
        level = work.levels[index] = _code_level(coder, model, block, index, work.levels[index])
        contexts.record_level(block, v, u, level)
        if _code_end(coder, model, block, index, level, index + 1 == count):
            break
    return index + 1


@step
def _build(work: Work, count: int, plane: Ints) -> None:
    """The inverse transform, which passes over the rows of levels that are all zero."""
    block, rows, sums = work.block[0], work.rows, work.rows[KEPT]
    scan = work.scans[block["tall"], block["wide"]]
    used = int64(0)
    down = work.bases[block["tall"]]
    across = work.bases[block["wide"]]
    width = CELL << block["wide"]
    for index in range(count):
        level = work.levels[index]
        v, u = int64(scan[index, 0]), int64(scan[index, 1])
        if level:
            kept = used >> v & 1
            for x in range(width):
                rows[v, x] = rows[v, x] * kept + level * UNIT * across[u, x]
            used |= 1 << v
    for y in range(CELL << block["tall"]):
        for x in range(width):
            sums[x] = 1 << 2 * BASIS_BITS - 1
        for v in range(block["rows"]):
            if used >> v & 1:
                wave = int64(down[v, y])
                for x in range(width):
                    sums[x] += wave * rows[v, x]
        target, mean = plane[block["top"] + y, block["left"] :], block["mean"]
        for x in range(width):
            target[x] = clamp(mean + (sums[x] >> 2 * BASIS_BITS), -LINEAR)


@kernel
def _code_blocks(
    coder: Coder, model: ContextModel, work: Work, blocks: Ints, spectra: Floats, canvas: Canvas
) -> None:
    block, planes, (height, width) = work.block[0], canvas.planes, canvas.size
    cells = canvas.cells[block["plane"]]
    for number in range(len(blocks)):
        top, left, tall, wide = blocks[number]
        block["top"], block["left"], block["tall"], block["wide"] = top, left, tall, wide
        contexts.read_context(block, work.rough, planes)
        count = block["count"] = int64(0)
        if top < height and left < width:  # A block that is all padding has only its mean.
            if not coder.state[0]["decoding"]:
                count = _quantise(coder, model, work, spectra)
            count = _code_levels(coder, model, work, count)
        _build(work, count, planes[block["plane"]])
        fullness = log2(1 + (block["count"] << 8 >> tall + wide)) >> 5
        for row in range(top // CELL, top // CELL + (1 << tall)):
            for column in range(left // CELL, left // CELL + (1 << wide)):
                cells[row, column, FULLNESS] = fullness
