"""Score and time stereo beside OpenCV's SGBM, and the curves and surfaces on known shapes.

python benchmarks/tangents.py FOLDER [stereo | shapes | large]...

FOLDER holds venus/ and teddy/ of Middlebury, each with left, right, disparity and nonocc as PNG.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from fitting_scenes import round_or_square
from measuring import in_new_process, megabytes, row, table, timed
from PIL import Image
from skimage import data

import segpipe


def pairs(folder):
    """For each: the views, the true disparity, where it is scored, and the range."""
    found = {}
    for name, scale, most in ("venus", 8, 19), ("teddy", 4, 59):
        left, right, truth, visible = (
            Image.open(folder / name / f"{part}.png").convert(mode)
            for part, mode in (
                ("left", "RGB"),
                ("right", "RGB"),
                ("disparity", "L"),
                ("nonocc", "L"),
            )
        )
        found[name] = (
            *map(np.asarray, (left, right)),
            np.divide(truth, scale),
            np.equal(visible, 255),
            most,
        )
    left, right, truth = data.stereo_motorcycle()
    landings = np.where(np.isfinite(truth), np.arange(truth.shape[1]) - truth, np.inf)
    visible = landings <= np.minimum.accumulate(landings[:, ::-1], axis=1)[:, ::-1]
    return found | {
        "motorcycle": (left, right, truth, visible & np.isfinite(truth) & (landings >= 0), 63)
    }


def sgbm(left, right, most):
    """The left edge is padded, and holes are filled from their farther side."""
    count = -(-(most + 1) // 16) * 16
    matcher = cv2.StereoSGBM.create(0, count, 3, 432, 864, mode=cv2.STEREO_SGBM_MODE_HH)
    views = (np.pad(view, [(0, 0), (count, 0), (0, 0)], "edge") for view in (left, right))
    found, sides = matcher.compute(*views)[:, count:] / 16, []
    for step in 1, -1:
        known = np.maximum.accumulate((found[:, ::step] >= 0) * np.arange(found.shape[1]), axis=1)
        sides.append(np.take_along_axis(found[:, ::step], known, axis=1)[:, ::step])
    return np.where(np.less(sides, 0), most, sides).min(axis=0)


def wrong(disparity, truth, visible):
    return [float(np.mean(abs(disparity - truth)[visible] > limit)) for limit in (1, 0.5)]


def stereo(folder):
    table("Pair", "segpipe: off by over 1, and 0.5", "Time", "SGBM", "Time")
    for name, (left, right, truth, visible, most) in pairs(folder).items():
        segpipe.stereo(left[:40], right[:40], most)  # Compiles the kernels.
        mine, seconds = timed(segpipe.stereo, left, right, most)
        theirs, peer = timed(sgbm, left, right, most)
        scores = [
            "{:.2%}, {:.2%}".format(*wrong(each, truth, visible))
            for each in (mine.disparity, theirs)
        ]
        row(name, scores[0], f"{seconds:.1f} s", scores[1], f"{peer:.2f} s")


def shapes(folder):
    table("Shape", "Points", "Mean offset", "Noise left", "Near corners", "Pieces", "Time")
    names = {"circle": (2, False), "square": (2, True), "sphere": (3, False), "cube": (3, True)}
    for name, (dimensions, square) in names.items():
        for count in 1500, 100_000:
            points = round_or_square(dimensions, square, count, outliers=0.05)
            result, seconds = timed(
                segpipe.fit, points[:, :-1], "curves" if dimensions == 2 else "surfaces"
            )
            moved = result.points[points[:, -1] > 0]
            offsets = np.linalg.norm(moved, np.inf if square else 2, axis=1) - 1
            near = (
                f"{np.sqrt(np.mean(offsets[np.sort(abs(moved))[:, -2] > 0.9] ** 2)):.4f}"
                if square
                else ""
            )
            row(
                name,
                f"{count:,}",
                f"{offsets.mean():+.4f}",
                f"{offsets.std():.4f}",
                near,
                len(result.models),
                f"{seconds:.1f} s",
            )


def _enlarged():
    left, right = (cv2.resize(view, (1730, 1160)) for view in data.stereo_motorcycle()[:2])
    return timed(segpipe.stereo, left, right, 255)[1], megabytes()


def large(folder):
    print(
        "2 megapixels with 256 disparities: {:.0f} s, {:.0f} MB".format(*in_new_process(_enlarged))
    )


if __name__ == "__main__":
    parts = {"stereo": stereo, "shapes": shapes, "large": large}
    for part in sys.argv[2:] or parts:
        parts[part](Path(sys.argv[1]))
