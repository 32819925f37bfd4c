"""Layers of a neural network in 16-bit integers. Activations are in 1/256, weights in 1/4096."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from segpipe.arrays import Ints
from segpipe.jit import inline, int64

LANES = 32  # Neurons are worked out this many at a time.
WEIGHT_BITS = 12
LINEAR, RECTIFIED = -32767, 0  # The least output.


class Layer(NamedTuple):
    weights: Ints  # (groups of neurons, pairs of inputs, LANES, 2) int16
    biases: Ints  # (groups, LANES) int32, on the scale of weight x activation

    @classmethod
    def of(cls, weights: Ints, biases: Ints) -> Layer:
        """Take (outputs, inputs) weights; a multiple of LANES outputs, and of 8 inputs."""
        paired = weights.reshape(len(weights) // LANES, LANES, -1, 2).swapaxes(1, 2)
        # Weights that start on a cache line are read over half as fast again.
        spare = np.empty(weights.size + LANES, np.int16)
        aligned = spare[-spare.ctypes.data % 64 // 2 :][: weights.size].reshape(paired.shape)
        aligned[:] = paired
        return cls(aligned, biases.astype(np.int32).reshape(-1, LANES))


@inline
def apply(layer: Layer, inputs: Ints, outputs: Ints, least: int) -> None:
    """outputs = (biases + weights @ inputs) >> WEIGHT_BITS, kept from `least` to 32767.

    Both arrays are contiguous int16. The sums wrap at 32 bits.
    """
    for group in range(len(layer.biases)):
        target = outputs[group * LANES :]
        _neurons(layer.weights[group], layer.biases[group], inputs, target, int64(least))


def _emit_neurons(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    """Left to itself, the compiler keeps the sums in memory and is several times slower.

    So this spells the loop out on vectors, which LLVM lowers to whatever the CPU has.
    """
    weights, biases, inputs, outputs = (
        context.make_array(kind)(context, builder, value)
        for kind, value in zip(signature.args[:4], arguments, strict=False)
    )
    short, word = ir.IntType(16), ir.IntType(32)
    sums_type, products_type = ir.VectorType(word, LANES), ir.VectorType(word, 2 * LANES)

    def address(array: Any, kind: Any, index: Any) -> Any:
        return builder.gep(builder.bitcast(array.data, kind.as_pointer()), [index])

    def pick(vector: Any, places: Any) -> Any:
        mask = ir.Constant(ir.VectorType(word, len(places)), list(places))
        return builder.shuffle_vector(vector, vector, mask)

    start = builder.load(address(biases, sums_type, word(0)), align=4)
    # Several running sums, so that one need not wait for the last to finish.
    sums = [cgutils.alloca_once_value(builder, first) for first in (start, *[sums_type(0)] * 3)]
    pairs = builder.extract_value(weights.shape, 0)
    with cgutils.for_range_slice(builder, pairs.type(0), pairs, pairs.type(len(sums))) as (pair, _):
        for offset, total in enumerate(sums):
            index = builder.add(pair, pair.type(offset))
            row = builder.load(address(weights, ir.VectorType(short, 2 * LANES), index), align=2)
            both = builder.load(address(inputs, ir.VectorType(word, 1), index), align=2)
            spread = builder.bitcast(pick(both, [0] * LANES), row.type)
            products = builder.mul(*(builder.sext(each, products_type) for each in (row, spread)))
            added = builder.add(*(pick(products, range(odd, 2 * LANES, 2)) for odd in (0, 1)))
            builder.store(builder.add(builder.load(total), added), total)
    result = reduce(builder.add, map(builder.load, sums))
    result = builder.ashr(result, sums_type(WEIGHT_BITS))
    least = builder.insert_element(sums_type(0), builder.trunc(arguments[4], word), word(0))
    for beyond, limit in ("<", pick(least, [0] * LANES)), (">", sums_type(32767)):
        result = builder.select(builder.icmp_signed(beyond, result, limit), limit, result)
    narrow = ir.VectorType(short, LANES)
    builder.store(builder.trunc(result, narrow), address(outputs, narrow, word(0)), align=2)


_neurons = intrinsic(
    lambda _, weights, biases, inputs, outputs, least: (
        types.void(weights, biases, inputs, outputs, least),
        _emit_neurons,
    )
)
