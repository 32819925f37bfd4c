"""Train the codecs' priors, and write them into the source tree.

python training/train.py FOLDER [blank | contexts | restore | values]...

FOLDER holds photographs as PNG files; every fourth is held out. Stored files need the released
priors, so new ones must ship beside them, under a new edition of their codec.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import torch
from networks import ACTIVATION, train_context_model, train_filter, train_values

from segpipe import parallel
from segpipe.files.images import read_image
from segpipe_plugins.codecs.entropy.context import FEATURES
from segpipe_plugins.codecs.method import Bitstream
from segpipe_plugins.codecs.pixels.table import Indexed
from segpipe_plugins.codecs.pixels.values import FINE
from segpipe_plugins.codecs.predictors.method import code_tile
from segpipe_plugins.codecs.survey import Survey
from segpipe_plugins.codecs.transform import blocks, method, restore, shapes
from segpipe_plugins.codecs.transform.dct import UNIT

FILTER_DEPTH = 8


def variant(photographs, seed, grey=0.08):
    """A photograph flipped, perhaps shrunk, and perhaps grey or with its channels swapped."""
    rng = np.random.default_rng(seed)
    image = photographs[seed % len(photographs)]
    image = np.rot90(image[:: rng.choice([-1, 1])], rng.integers(4))
    side = rng.choice([len(image), 512, 448, 384, 320])
    if side == len(image) or rng.random() < 0.3:
        image = image[rng.integers(len(image) - 511) :, rng.integers(len(image) - 511) :][
            :512, :512
        ]
    else:
        image = cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)
    image = image[..., rng.permutation(3)] if rng.random() < 0.3 else image
    image = 255 - image if rng.random() < 0.2 else image
    return np.ascontiguousarray(image[..., 1:2] if rng.random() < grey else image), rng


def random_step(rng):
    return round(method.STEP_UNIT * np.exp(rng.uniform(np.log(4), np.log(90))))


def blank(photographs):
    """Untrained networks, for the others to start from."""
    train_context_model("shapes", shapes.HEADS, None, 0)
    train_context_model("levels", blocks.HEADS, None, 0)
    train_filter("restore", [], FILTER_DEPTH, 0)
    train_values("values", None, 0, FINE)


def contexts(photographs, count=450, most=50_000):
    """No image gives more than `most` decisions, or the finest steps would drown the rest."""

    def record(seed):
        image, rng = variant(photographs, seed)
        logs = [np.zeros((rows, FEATURES + 2), np.int32) for rows in (200_000, 3_000_000)]
        method.TransformMethod(Survey(image), logs).quantise(random_step(rng))
        return [log[1 + rng.permutation(log[0, 0])[:most]].astype("i2") for log in logs]

    of_shapes, of_levels = map(np.vstack, zip(*parallel.each(record, range(count)), strict=True))
    train_context_model("shapes", shapes.HEADS, of_shapes, 8 * count)
    train_context_model("levels", blocks.HEADS, of_levels, 200 * count)


def filtering(photographs, count=900, steps=20_000):
    def record(seed):
        image, rng = variant(photographs, seed + 10_000)
        encoder, step = method.TransformMethod(Survey(image)), random_step(rng)
        (planes, cells, _), _ = encoder.quantise(step)
        errors = np.zeros((3, *planes.shape[1:]), np.float32)
        errors[: len(planes)] = encoder.planes(encoder.tiles[0], step) * UNIT - planes
        rows = planes.shape[1] // 2
        squares = errors.reshape(3, rows, 2, -1, 2).transpose(1, 3, 0, 2, 4).reshape(rows, -1, 12)
        targets = np.rint(squares * restore.FINENESS).astype(np.int16)
        weight = np.float32(1 / np.mean((targets / ACTIVATION) ** 2))  # It is PSNR that counts.
        return restore.describe(planes, cells, 0, rows, FILTER_DEPTH), targets, weight

    train_filter("restore", parallel.each(record, range(count)), FILTER_DEPTH, steps)


def values(photographs, count=180, most=40_000):
    """Some images have their values merged, as near-lossless coding and smooth data do."""

    def record(seed):
        image, rng = variant(photographs, seed + 20_000)
        table, planes = Indexed.by_value(image[:320, :320], rng.choice([1, 1, 1, 1, 1, 2, 4, 8]))
        logs = np.zeros((len(planes), planes[0].size, FEATURES + 4), np.int32)
        code_tile(Bitstream.writer(planes.size), planes.astype(np.int32), len(table), logs)
        return rng.choice(logs.reshape(-1, FEATURES + 4), most, replace=False).astype(np.int16)

    train_values("values", np.vstack(parallel.each(record, range(count))), 250 * count, FINE)


def training_set(folder):
    paths = sorted(Path(folder).glob("*.png"))
    return [read_image(path).pixels for number, path in enumerate(paths) if number % 4 != 3]


if __name__ == "__main__":
    torch.manual_seed(0)
    stages = {"blank": blank, "contexts": contexts, "restore": filtering, "values": values}
    for stage in sys.argv[2:] or ["blank", "contexts", "contexts", "restore", "values"]:
        stages[stage](training_set(sys.argv[1]))
