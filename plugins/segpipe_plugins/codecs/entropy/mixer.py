"""Logistic mixing: a decision's logit is a weighted sum of inputs, and the weights keep learning.

The inputs are other predictions' logits, or a network's last hidden layer. Each decision names two
sets of weights, which add up: usually one for its own kind, and one that many kinds share.
"""

from typing import NamedTuple

import numpy as np

from segpipe.arrays import Array, Ints
from segpipe.coding import ONE, Coder, code_bit
from segpipe.jit import inline, int64
from segpipe_plugins.codecs.entropy.fixed import BIT, CERTAIN, log2, logistic
from segpipe_plugins.codecs.entropy.network import LANES

WEIGHT_BITS = 20
WARM_UP_USES = 32  # A set's learning rate has `warm_up` / (WARM_UP_USES + its uses) added to it.

_STATE = np.dtype(
    [("inputs", np.int16, LANES)]
    + [(name, np.int64) for name in ("rate", "warm_up", "counting", "cost")]
)
_SET = np.dtype([("weights", np.int32, LANES), ("uses", np.int64)])


class Mixer(NamedTuple):
    """While the state's `counting` is set, decisions only add to its `cost`, in 1/256 bit."""

    state: Array  # One _STATE record.
    sets: Array

    @classmethod
    def of(cls, weights: Ints, rate: int, warm_up: int = 0) -> Mixer:
        """Take (sets, LANES) first weights. Learning rates are in 1/65536."""
        mixer = cls(np.zeros(1, _STATE), np.zeros(len(weights), _SET))
        mixer.state["rate"], mixer.state["warm_up"] = rate, warm_up
        mixer.sets["weights"] = weights
        return mixer


@inline
def codable(logit: int) -> int:
    """A logit as a probability that the coder takes."""
    return min(max(logistic(logit) // (CERTAIN // ONE), 1), ONE - 1)


@inline
def code_mixed(coder: Coder, mixer: Mixer, first: int, second: int, bit: int) -> int:
    state, total = mixer.state[0], 0
    inputs, one, other = state["inputs"], mixer.sets[first], mixer.sets[second]
    for lane in range(LANES):
        total += int64(np.int32(one["weights"][lane] + other["weights"][lane])) * inputs[lane]
    probability = codable(total >> WEIGHT_BITS)
    if state["counting"]:
        state["cost"] += 16 * BIT - log2(probability if bit else ONE - probability)
        return bit
    bit = code_bit(coder, probability, bit)
    error = bit * (ONE - 1) - probability
    for chosen in one, other:
        rate = state["rate"] + state["warm_up"] // (WARM_UP_USES + chosen["uses"])
        chosen["uses"] += 1
        push = int64(np.int32(error * rate >> 4))
        for lane in range(LANES):
            chosen["weights"][lane] += (push * inputs[lane] + (1 << 15)) >> 16
    return bit
