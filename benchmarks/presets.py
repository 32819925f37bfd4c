"""Time the presets and the built-in plugins on a tiny, a usual and a tenfold input.

python benchmarks/presets.py [presets | plugins | first | workers]...

The inputs are pictures of scikit-image's and made-up points, none of them tuned on.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from fitting_scenes import facades, figures, house, moving_bodies, round_or_square, tracks
from measuring import row, table, timed
from skimage import data

import segpipe
from segpipe.config.plan import Plan

SIZES = 0.03, 1, 10


def picture(size, source=data.rocket):
    return cv2.resize(
        source(), (round(480 * size**0.5), round(320 * size**0.5)), interpolation=cv2.INTER_CUBIC
    )


def views(size):
    return [picture(size, lambda n=n: data.stereo_motorcycle()[n]) for n in (0, 1)]


def counts(size, *usual):
    return [max(round(each * size), 15) for each in usual]


POINTS = {
    "lines": lambda size: figures(4, 0, *counts(size, 60), seed=9),
    "circles": lambda size: figures(0, 3, *counts(size, 60), seed=9),
    "planes": lambda size: house(*counts(size, 10_000), seed=9),
    "homographies": lambda size: facades(3, *counts(size, 300), step=1.5, seed=9),
    "motions": lambda size: moving_bodies(counts(size, 90, 60), seed=9),
    "trajectories": lambda size: tracks(counts(size, 200, 100), seed=9),
    "curves": lambda size: round_or_square(2, True, *counts(size, 2000), seed=9),
    "surfaces": lambda size: round_or_square(3, True, *counts(size, 5000), seed=9),
}
IMAGES = "segment", "mean_field", "restoration", "compress", "regions", "stereo"


def arrays(preset, size):
    if preset in POINTS:
        return [POINTS[preset](size)[:, :-1]]
    return views(size) if preset == "stereo" else [picture(size)]


def command(*arguments, **environment):
    """The seconds and the peak megabytes of `segpipe run`. The process reports its own peak."""
    code = "import measuring as m, segpipe.cli as c; assert not c.program(); print(m.megabytes())"
    options = {"cwd": Path(__file__).parent, "env": os.environ | environment, "text": True}
    with tempfile.TemporaryDirectory() as folder:
        line = [sys.executable, "-c", code, "run", *map(str, arguments), "-o", folder]
        output, seconds = timed(subprocess.check_output, line, **options)
    return seconds, float(output.split()[-1])


def in_python(preset, given):
    if preset in ("compress", "regions"):
        pipeline = Plan.of(preset).first
        return pipeline.codecs[0].encode(segpipe.Picture(*given), pipeline.task.setting, pipeline)
    function = segpipe.fit if preset in POINTS else segpipe.stereo if given[1:] else segpipe.segment
    return function(*given, config=preset)


def presets(folder):
    table("Preset", "Python: tiny, usual, tenfold", "Command line", "Its peak memory")
    for preset in *IMAGES, *POINTS:
        in_python(preset, arrays(preset, SIZES[0]))
        inside, outside = [], []
        for given in (arrays(preset, size) for size in SIZES):
            paths = [folder / f"{number}.npy" for number in range(len(given))]
            for path, array in zip(paths, given, strict=True):
                np.save(path, array)
            inside.append(timed(in_python, preset, given)[1])
            outside.append(command(preset, *paths))
        seconds, peaks = np.transpose(outside)
        row(
            preset,
            "{:.2f}, {:.2f}, {:.2f} s".format(*inside),
            "{:.1f}, {:.1f}, {:.1f} s".format(*seconds),
            "{:.0f}, {:.0f}, {:.0f} MB".format(*peaks),
        )


def plugins(folder):
    """Those that no preset above has, in Python."""
    table("Plugin", "Tiny, usual, tenfold")
    on_points = (
        "direct",
        "m_estimator",
        "ransac",
        "sequential_ransac",
        "j_linkage",
        "hough",
        "spectral",
        "sparse_em",
    )
    for name in *on_points, "pearl", "merging", "kmeans", "ufl", "transform", "palette", "planes":

        def work(size, name=name):
            if name in on_points:
                config = {"extends": "lines", "regularizers": {"label_cost": None}, "solver": name}
                return segpipe.fit(POINTS["lines"](size)[:, :2], config)
            if name in ("transform", "palette", "planes"):
                pipeline = Plan.of({"extends": "compress", "codecs": name}).first
                return pipeline.codecs[0].encode(segpipe.Picture(picture(size)), 0.003, pipeline)
            terms = {"potts": {"weight": 8}} if name in ("pearl", "merging") else {}
            return segpipe.segment(
                picture(size),
                {"task": "segment", "data_term": "gaussian", "regularizers": terms, "solver": name},
            )

        work(SIZES[0])
        row(name, "{:.2f}, {:.2f}, {:.2f} s".format(*(timed(work, size)[1] for size in SIZES)))


def first(folder):
    """With no kernel compiled yet, on the preset's own sample."""
    table("Preset", "First run")
    for preset in "segment", "compress", "rate_distortion", "homographies", "surfaces", "stereo":
        row(preset, f"{command(preset, NUMBA_CACHE_DIR=str(folder / preset))[0]:.0f} s")


def workers(folder):
    for number in range(120):
        cv2.imwrite(folder / f"{number}.png", np.roll(picture(1), 4 * number, axis=1))
    one, two = (command("segment", folder, "-j", count)[0] for count in (1, 2))
    print(f"120 images: {one:.1f} s on one worker, and {one / two:.2f} times as fast on two")


if __name__ == "__main__":
    parts = {"presets": presets, "plugins": plugins, "first": first, "workers": workers}
    for part in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](Path(scratch))
