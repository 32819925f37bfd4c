"""Score and time the geometric presets, beside sequential RANSAC by OpenCV.

python benchmarks/fit.py FOLDER [real | counts | harder | large]...

FOLDER holds homographies/, motions/, trajectories/, lines/ and circles/. Each has CSV files with a
header, and the true label last.
"""

import sys
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from fitting_scenes import facades, house, moving_bodies
from measuring import in_new_process, megabytes, row, table, timed

import segpipe
from segpipe.report.scores import misclassification

SEEDS = range(3)


def sequential(estimate, least, points, seed):
    cv2.setRNGSeed(seed)
    labels, left = np.zeros(len(points), int), np.arange(len(points))
    while len(left) >= least:
        model, inliers = estimate(points[left, :2], points[left, 2:])
        if model is None or inliers.sum() < least:
            break
        labels[left[inliers[:, 0] > 0]], left = labels.max() + 1, left[inliers[:, 0] == 0]
    return labels


PEERS = {
    "homographies": partial(sequential, lambda a, b: cv2.findHomography(a, b, cv2.RANSAC, 2), 12),
    "motions": partial(
        sequential, lambda a, b: cv2.findFundamentalMat(a, b, cv2.FM_RANSAC, 3, 0.99), 20
    ),
}


def ours(preset, points, seed):
    return segpipe.fit(points, preset, seed).labels


def scenes(folder, preset):
    paths = sorted((folder / preset).glob("*.csv"))
    return {path.stem: np.loadtxt(path, delimiter=",", skiprows=1) for path in paths}


def compare(name, preset, sets):
    methods, results = [partial(ours, preset), *filter(None, [PEERS.get(preset)])], []
    ours(preset, sets[0][:, :-1], 0)
    for scene in sets:
        runs = [timed(method, scene[:, :-1], seed) for seed in SEEDS for method in methods]
        results += [(misclassification(labels, scene[:, -1]), time) for labels, time in runs]
    means = np.reshape(results, (-1, len(methods), 2)).mean(axis=0)
    cells = [f"{wrong:.1%} in {1000 * time:.0f} ms" for wrong, time in means]
    row(name, *cells, *([f"{means[0, 1] / means[1, 1]:.2f}"] if cells[1:] else ["", ""]))


def real(folder):
    table("Scenes", "segpipe", "Sequential RANSAC", "Ratio of times")
    for preset in "homographies", "motions", "trajectories":
        sets = list(scenes(folder, preset).values())
        compare(f"{preset} ({len(sets)})", preset, sets)


def counts(folder):
    for preset in "lines", "circles":
        for name, scene in scenes(folder, preset).items():
            found = [int(ours(preset, scene[:, :-1], seed).max()) for seed in SEEDS]
            print(f"{name}: {found} of {scene[:, -1].max():.0f}")


def harder(folder):
    table("Made-up scenes", "segpipe", "Sequential RANSAC", "Ratio of times")
    kinds = {
        "12 planes, 4-pixel steps": ("homographies", partial(facades, 12)),
        "12 planes, 8-pixel steps": ("homographies", partial(facades, 12, step=0.5)),
        "6 planes, 5,000 matches": ("homographies", partial(facades, 6, 3500)),
        "4 planes, 80% outliers": ("homographies", partial(facades, 4, 300, 0.8, 0.5)),
        "3 bodies, 80% outliers": ("motions", partial(moving_bodies, outliers=0.8)),
    }
    for name, (preset, make) in kinds.items():
        compare(name, preset, [make(seed=seed) for seed in (10, 11)])


def _cloud(count):
    ours("planes", house(1000)[:, :3], 0)
    scene = house(count)
    labels, seconds = timed(ours, "planes", scene[:, :3], 0)
    return count, labels.max(), misclassification(labels, scene[:, 3]), seconds, megabytes()


def large(folder):
    for count in 100_000, 1_000_000:
        print(
            "{:,} points: {} of 7 planes, {:.1%} wrong, {:.1f} s, {:.0f} MB".format(
                *in_new_process(_cloud, count)
            )
        )


if __name__ == "__main__":
    parts = {"real": real, "counts": counts, "harder": harder, "large": large}
    for part in sys.argv[2:] or parts:
        parts[part](Path(sys.argv[1]))
