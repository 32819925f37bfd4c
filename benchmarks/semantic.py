"""Score and time the `semantic` preset on BSDS500, beside `segment`.

python benchmarks/semantic.py FOLDER [scores | parts | large]...

FOLDER is as for segment.py. `parts` leaves out one step of the feature at a time.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from measuring import megabytes, row, table, timed
from segment import read

import segpipe
from segpipe.files.labels import read_truths
from segpipe.report.scores import score


def compare(paths, configs):
    table("Method", "Covering", "PRI", "VI", "Median time")
    for name, config in configs.items():
        rows = []
        for path in paths:
            result, seconds = timed(segpipe.segment, read(path), config)
            truths = read_truths(path.with_suffix(".npz"), result.labels.shape)
            rows.append((*score(result.labels, truths), seconds))
        covering, pri, vi, _ = np.mean(rows, axis=0)
        row(name, f"{covering:.3f}", f"{pri:.3f}", f"{vi:.2f}", f"{np.median(rows, 0)[3]:.2f} s")


def scores(paths):
    compare(paths, {"`semantic`": "semantic", "`segment`": "segment"})


def parts(paths):
    changes = {"without `snap`": {"snap": False}, "without `bandwidth`": {"bandwidth": None}}
    compare(
        paths,
        {
            name: {"extends": "semantic", "features": {"dinov2": change}}
            for name, change in changes.items()
        },
    )


def large(paths):
    """One image, enlarged to 24 megapixels."""
    segpipe.segment(image := read(paths[0]), "semantic")
    before = megabytes("VmRSS:")
    image = cv2.resize(image, (6000, 4000), interpolation=cv2.INTER_CUBIC)
    seconds = timed(segpipe.segment, image, "semantic")[1]
    print(
        f"6000x4000: {seconds:.1f} s; the process grows from {before:.0f} to {megabytes():.0f} MB"
    )


if __name__ == "__main__":
    modes = {"scores": scores, "parts": parts, "large": large}
    for mode in sys.argv[2:] or modes:
        modes[mode](sorted(Path(sys.argv[1]).glob("*.jpg")))
