"""Images with a planted truth, and the places of the project's own files."""

import csv
import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from segpipe.config.plan import Plan
from segpipe.files.images import as_picture

ROOT = Path(__file__).parent.parent
LAPLACE = ROOT / "docs/examples/laplace.yaml"
COLOURS = np.array([[200, 60, 50], [60, 170, 90], [50, 70, 200], [230, 220, 120]])


def planted(height=60, width=80, noise=8, seed=0):
    """A disc, a box and two halves behind them: the noisy RGB image, and its labels from 0."""
    rows, columns = np.indices((height, width)) / np.reshape([height, width], (2, 1, 1))
    truth = (columns + 0.2 * rows > 0.6).astype(int)
    truth[np.hypot(rows - 0.35, columns - 0.3) < 0.2] = 2
    truth[(abs(rows - 0.7) < 0.17) & (abs(columns - 0.7) < 0.17)] = 3
    noisy = COLOURS[truth] + np.random.default_rng(seed).normal(0, noise, (height, width, 3))
    return noisy.clip(0, 255).round().astype(np.uint8), truth


def photograph(name="coffee"):
    return np.asarray(Image.open(ROOT / f"sample_images/{name}.png"))


def screenshot():
    """Lines of anti-aliased text beside a bar."""
    image, rng = np.full((260, 400, 3), 245, np.uint8), np.random.default_rng(0)
    image[:, :60] = 40, 70, 140
    for line in range(14):
        text = " ".join(rng.choice(["label", "cost", "move", "graph", "cut", "model"], 6))
        cv2.putText(image, text, (70, 18 + 18 * line), 0, 0.45, (20, 20, 90), 1, cv2.LINE_AA)
    return image


def depth_map(height=240, width=300):
    """A tilted plane in each of the planted regions."""
    rows, columns = np.indices((height, width))
    planes = np.array([[30, 0.1, 0.05], [90, -0.05, 0.1], [170, 0.02, 0], [200, 0.1, -0.04]])
    value, down, across = np.moveaxis(planes[planted(height, width)[1]], 2, 0)
    return np.rint(value + down * rows + across * columns).astype(np.uint8)


def encoded(image, codec, price=None):
    pipeline = Plan.of({"extends": "compress", "codecs": codec}).first
    return pipeline.codecs[0].encode(as_picture(image), price, pipeline).data


def agreement(labels, truth):
    """The share of pixels that agree, by the worse of the two ways of matching labels."""
    table = np.zeros((labels.max() + 1, truth.max() + 1))
    np.add.at(table, (labels, truth), 1)
    return min(table.max(axis=0).sum(), table.max(axis=1).sum()) / labels.size


def config(data_term="gaussian", solver="pearl", **regularizers):
    return {
        "task": "segment",
        "data_term": data_term,
        "solver": solver,
        "regularizers": regularizers,
    }


def rows_of(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def in_new_process(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
