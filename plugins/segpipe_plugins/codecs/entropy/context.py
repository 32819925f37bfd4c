"""A trained network that reads a context's features, under a mixer that adapts to the image."""

from typing import NamedTuple

import numpy as np

from segpipe.arrays import Ints
from segpipe.coding import Coder
from segpipe.jit import inline, step
from segpipe_plugins.codecs import priors
from segpipe_plugins.codecs.entropy.mixer import Mixer, code_mixed
from segpipe_plugins.codecs.entropy.network import LANES, RECTIFIED, Layer, apply

FEATURES = 64
LEARNING_RATE = 80


class ContextModel(NamedTuple):
    """Fill `features` and call `predict`. Then code each decision with the head that is for it."""

    features: Ints
    hidden: Ints
    first: Layer
    second: Layer
    mixer: Mixer  # A set for each head, and then one for each head in each group.
    # The training log has a row for each decision: the features, head and bit. Row 0 counts them.
    log: Ints

    @classmethod
    def named(cls, name: str, groups: int, log: Ints | None = None) -> ContextModel:
        (first, second), heads = priors.load(name)
        weights = np.vstack([heads, np.zeros((groups * len(heads), LANES), np.int32)])
        features, hidden = np.zeros(FEATURES, np.int16), np.zeros(first.biases.size, np.int16)
        log = np.zeros((0, 0), np.int32) if log is None else log
        return cls(features, hidden, first, second, Mixer.of(weights, LEARNING_RATE), log)


@inline
def predict(model: ContextModel) -> None:
    apply(model.first, model.features, model.hidden, RECTIFIED)
    apply(model.second, model.hidden, model.mixer.state[0]["inputs"], RECTIFIED)


@step
def code_decision(coder: Coder, model: ContextModel, head: int, adapted: int, bit: int) -> int:
    log = model.log
    if len(log) and log[0, 0] + 1 < len(log) and not model.mixer.state[0]["counting"]:
        log[0, 0] += 1
        entry = log[log[0, 0]]
        for index in range(FEATURES):
            entry[index] = model.features[index]
        entry[FEATURES], entry[FEATURES + 1] = head, bit
    return code_mixed(coder, model.mixer, head, adapted, bit)
