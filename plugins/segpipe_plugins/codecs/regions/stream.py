"""One tile's bytes: its label map, then its colours with adaptive probabilities for each region.

The colours in use are listed first. Interleaving the bits of a colour's channels gives it a key,
and the sorted keys form a binary tree in which near colours share their early branches. A pixel is
its path through that tree, so what a region learns of one colour carries over to those near it.
"""

import numpy as np

from segpipe import SegpipeError, coding
from segpipe.arrays import Array, Ints
from segpipe.coding import ONE, Coder, code_bit, code_numbers, damaged, split_alpha
from segpipe.jit import int64, kernel
from segpipe_plugins.codecs.method import Bitstream
from segpipe_plugins.codecs.pixels.repeats import MOST_LABELS, by_appearance, code_repeats

# Regions share counts beyond this many (region, branch) pairs, which bounds the decoder's memory.
MOST_CONTEXTS = 4_194_301


def encode_tile(pixels: Array, labels: Ints) -> Bitstream:
    """Take (height, width, channels) pixels."""
    if labels.max() >= MOST_LABELS:
        raise SegpipeError(f"a tile has at most {MOST_LABELS:,} regions; raise the label cost")
    stream = Bitstream.writer(pixels.nbytes)
    _code_tile(stream, pixels.copy(), by_appearance(labels))
    return stream


def decode_tile(stream: Bitstream, pixels: Array) -> None:
    _code_tile(stream, pixels, np.zeros(pixels.shape[:2], np.int32))


def _code_tile(stream: Bitstream, pixels: Array, labels: Ints) -> None:
    stream.code_edition()
    regions = stream.code_count(
        int(labels.max()) + 1, min(MOST_LABELS, labels.size), "region count"
    )
    code_repeats(stream.coder, labels[None], regions, labels=True)
    stream.charge("labels")
    for plane in split_alpha(pixels):
        if not plane.size:
            continue
        keys: Ints = np.zeros(1, np.int64)
        indices = np.zeros(labels.size, np.int64)
        if not stream.coder.decoding:
            keys, indices = np.unique(_keys(plane).ravel(), return_inverse=True)
        keys = _code_keys(stream, keys, labels.size, 8 * plane.itemsize * plane.shape[2])
        stream.charge("models")
        branches = np.zeros((len(keys), 2), np.int32)
        _grow_tree(keys, branches, np.zeros(len(keys), np.int32))
        counts = map(coding.new_counts, (len(keys), min(regions * len(keys), MOST_CONTEXTS)))
        _code_paths(stream.coder, labels.ravel(), indices, branches, *counts)
        stream.charge("data")
        plane[:] = _colours(keys, plane)[indices].reshape(plane.shape)


def _code_keys(stream: Bitstream, keys: Ints, most: int, key_bits: int) -> Ints:
    """Code the number of sorted keys, and then the gaps between them."""
    size = stream.code_count(len(keys), most, "colour count")
    gaps = code_numbers(stream.coder, np.resize(np.diff(keys, prepend=-1) - 1, size))
    if gaps.sum(dtype=float) + size > 2**key_bits:
        raise damaged("a colour is out of range")
    return np.cumsum(gaps + 1) - 1


def _spread_bits(channels: int, depth: int) -> Ints:
    """Each value with `channels` - 1 zeros put between its bits."""
    values = np.arange(1 << depth)
    return np.sum([(values >> bit & 1) << bit * channels for bit in range(depth)], axis=0)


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
            prior = coding.counted_probability(overall, node, ONE // 2)
            probability = coding.counted_probability(regional, context, prior)
            bit = code_bit(coder, probability, int64(indices[pixel] >= node))
            coding.update_counts(regional, context, bit)
            coding.update_counts(overall, node, bit)
            node = int64(branches[node, bit])
        indices[pixel] = ~node
