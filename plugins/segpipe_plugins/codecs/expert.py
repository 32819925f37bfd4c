"""A trained network that reads a context's features, under a mixer that adapts to the image."""

from typing import NamedTuple

import numpy as np

from segpipe.arrays import Ints
from segpipe.coding.arithmetic import Coder
from segpipe.coding.mixer import Mixer, code_mixed
from segpipe.coding.network import LANES, RECTIFIED, Layer, apply
from segpipe.jit import inline, step
from segpipe_plugins.codecs import priors

FEATURES = 64
RATE = 80


class Expert(NamedTuple):
    """Fill `features`, `consult`, then `decide` each question with the head that answers it."""

    features: Ints
    hidden: Ints
    first: Layer
    second: Layer
    mixer: Mixer  # A set for each head, and then one for each head in each group.
    # For training, a row for each decision: the features, head and bit. Row 0 counts them.
    diary: Ints

    @classmethod
    def named(cls, name: str, groups: int, diary: Ints | None = None) -> "Expert":
        (first, second), heads = priors.load(name)
        weights = np.vstack([heads, np.zeros((groups * len(heads), LANES), np.int32)])
        features, hidden = np.zeros(FEATURES, np.int16), np.zeros(first.biases.size, np.int16)
        diary = np.zeros((0, 0), np.int32) if diary is None else diary
        return cls(features, hidden, first, second, Mixer.of(weights, RATE), diary)


@inline
def consult(expert: Expert) -> None:
    apply(expert.first, expert.features, expert.hidden, RECTIFIED)
    apply(expert.second, expert.hidden, expert.mixer.state[0]["inputs"], RECTIFIED)


@step
def decide(coder: Coder, expert: Expert, head: int, adapted: int, bit: int) -> int:
    diary = expert.diary
    if len(diary) and diary[0, 0] + 1 < len(diary) and not expert.mixer.state[0]["counting"]:
        diary[0, 0] += 1
        entry = diary[diary[0, 0]]
        for index in range(FEATURES):
            entry[index] = expert.features[index]
        entry[FEATURES], entry[FEATURES + 1] = head, bit
    return code_mixed(coder, expert.mixer, head, adapted, bit)
