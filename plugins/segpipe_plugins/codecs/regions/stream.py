"""One tile's bytes: its label map, then its colours with adaptive probabilities for each region.

The colours in use are listed first. Interleaving the bits of a colour's channels gives it a key,
and the sorted keys form a binary tree in which near colours share their early branches. A pixel is
its path through that tree, so what a region learns of one colour carries over to those near it.
"""

import numpy as np

from segpipe import SegpipeError
from segpipe.arrays import Array, Ints
from segpipe.coding.arithmetic import ONE, Coder, code, code_numbers, count, estimate, new_counts
from segpipe.coding.container import damaged
from segpipe.coding.tiles import colour_channels
from segpipe.jit import int64, kernel
from segpipe_plugins.codecs.method import Meter, code_bounded, code_edition
from segpipe_plugins.codecs.pixels.repeats import MOST_LABELS, by_appearance, code_repeats

# Regions share counts beyond this many (region, branch) pairs, which bounds the decoder's memory.
MOST_CONTEXTS = 4_194_301


def encode_tile(pixels: Array, labels: Ints) -> Meter:
    """Take (height, width, channels) pixels."""
    if labels.max() >= MOST_LABELS:
        raise SegpipeError(f"a tile has at most {MOST_LABELS:,} regions; raise the label cost")
    meter = Meter.writing(pixels.size * pixels.itemsize)
    _code_tile(meter, pixels.copy(), by_appearance(labels))
    return meter


def decode_tile(meter: Meter, pixels: Array) -> None:
    _code_tile(meter, pixels, np.zeros(pixels.shape[:2], np.int32))


def _code_tile(meter: Meter, pixels: Array, labels: Ints) -> None:
    code_edition(coder := meter.coder)
    most = min(MOST_LABELS, labels.size)
    regions = int(code_bounded(coder, labels.max(), most - 1, "region count")[0]) + 1
    code_repeats(coder, labels[None], regions, labels=True)
    meter.book("labels")
    for plane in np.split(pixels, [colour_channels(pixels.shape[2])], axis=2):
        if not plane.size:
            continue
        keys: Ints = np.zeros(1, np.int64)
        indices = np.zeros(labels.size, np.int64)
        if not coder.decoding:
            keys, indices = np.unique(_keys(plane).ravel(), return_inverse=True)
        keys = _code_keys(coder, keys, labels.size, 8 * plane.itemsize * plane.shape[2])
        meter.book("models")
        branches = np.zeros((len(keys), 2), np.int32)
        _grow_tree(keys, branches, np.zeros(len(keys), np.int32))
        counts = new_counts(len(keys)), new_counts(min(regions * len(keys), MOST_CONTEXTS))
        _code_paths(coder, labels.ravel(), indices, branches, *counts)
        meter.book("data")
        plane[:] = _colours(keys, plane)[indices].reshape(plane.shape)


def _code_keys(coder: Coder, keys: Ints, most: int, key_bits: int) -> Ints:
    """Their number, then the gaps between them."""
    size = int(code_bounded(coder, len(keys) - 1, most - 1, "colour count")[0]) + 1
    gaps = code_numbers(coder, np.resize(np.diff(keys, prepend=-1) - 1, size))
    if gaps.sum(dtype=float) + size > 2**key_bits:
        raise damaged("a colour is out of range")
    return np.cumsum(gaps + 1) - 1


def _spread_bits(channels: int, depth: int) -> Ints:
    """Each value with `channels` - 1 zeros put between its bits."""
    values = np.arange(1 << depth)
    return np.sum([(values >> bit & 1) << bit * channels for bit in range(depth)], axis=0)  # type: ignore[no-any-return]


def _keys(plane: Array) -> Ints:
    spread = _spread_bits(plane.shape[2], 8 * plane.itemsize)
    keys = np.zeros(plane.shape[:2], np.int64)
    for channel in range(plane.shape[2]):
        keys = keys << 1 | spread[plane[..., channel]]
    return keys


def _colours(keys: Ints, like: Array) -> Array:
    channels = like.shape[2]
    spread = _spread_bits(channels, 8 * like.itemsize)
    values: Array = spread.searchsorted(keys[:, None] >> np.arange(channels)[::-1] & spread[-1])
    return values.astype(like.dtype)


@kernel
def _grow_tree(keys: Ints, branches: Ints, stack: Ints) -> None:
    """Node n parts keys n - 1 and n, and lies below the nodes that part keys at a higher bit.

    `branches[n]` are its children: a node, or ~index for a key. `branches[0, 1]` is the root.
    """
    branches[0, 1], height = ~0, 0
    for node in range(1, len(keys)):
        parting = keys[node - 1] ^ keys[node]
        while height and keys[stack[height] - 1] ^ keys[stack[height]] < parting:
            height -= 1
        parent = stack[height]
        branches[node, 0] = branches[parent, 1]
        branches[node, 1], branches[parent, 1] = ~node, node
        height += 1
        stack[height] = node


@kernel
def _code_paths(
    coder: Coder, labels: Ints, indices: Ints, branches: Ints, overall: Ints, regional: Ints
) -> None:
    """A region's counts at a node start from what the whole tile has seen there."""
    for pixel in range(len(labels)):
        node = int64(branches[0, 1])
        base = labels[pixel] * len(branches) % len(regional)
        while node > 0:
            context = base + node - len(regional) * (base + node >= len(regional))
            probability = estimate(regional, context, estimate(overall, node, ONE // 2))
            bit = code(coder, probability, int64(indices[pixel] >= node))
            count(regional, context, bit)
            count(overall, node, bit)
            node = int64(branches[node, bit])
        indices[pixel] = ~node
