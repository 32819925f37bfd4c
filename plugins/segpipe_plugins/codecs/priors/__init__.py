"""Trained networks, as `training/train.py` writes them. Stored files need them never to change.

A file holds `weights0`, `biases0`, `weights1` and so on for its layers, and perhaps `heads`.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from segpipe.arrays import Ints
from segpipe_plugins.codecs.entropy.network import Layer

FOLDER = Path(__file__).parent


class Prior(NamedTuple):
    layers: tuple[Layer, ...]
    heads: Ints  # (heads, LANES): a mixer's first weights for the last layer's outputs.


@cache
def load(name: str) -> Prior:
    with np.load(FOLDER / f"{name}.npz") as file:
        layers = (Layer.of(file[f"weights{n}"], file[f"biases{n}"]) for n in range(len(file) // 2))
        return Prior(tuple(layers), file.get("heads", np.zeros(0, np.int32)))
