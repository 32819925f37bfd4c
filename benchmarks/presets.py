"""Time the presets and the built-in plugins on a tiny, a usual and a tenfold input.

python benchmarks/presets.py [presets | plugins | workers]...

The inputs are pictures of scikit-image's and made-up points, none of them tuned on.
"""

import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from fitting_scenes import facades, figures, house, moving_bodies, round_or_square, tracks
from measuring import row, table, timed
from skimage import data

import segpipe
from segpipe import shipped
from segpipe.config.plan import Plan

SIZES = 0.03, 1, 10
HEADINGS = "Python (s)", "Command line (s)", "Its memory (MB)"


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
# The built-in plugins that no preset has on its own, each with a config for it.
ON_POINTS = "direct m_estimator ransac sequential_ransac j_linkage hough spectral em sparse_em"
LAMBDAS = {"transform palette planes predictors": 0.003, "jpeg webp avif jpeg2000 jpegxl": 50}
PLAIN = {"task": "segment", "data_term": "gaussian"}
SMOOTH = PLAIN | {"regularizers": {"potts": {"weight": 8}}}
PLUGINS = {
    **{
        name: {"extends": "lines", "regularizers": {"label_cost": None}, "solver": name}
        for name in ON_POINTS.split()
    },
    **{name: PLAIN | {"solver": name} for name in ("kmeans", "ufl")},
    **{name: SMOOTH | {"solver": name} for name in ("pearl", "merging", "expansion")},
    "lp": SMOOTH | {"solver": {"lp": {"proposals": 4}}},
    **{
        name: {"task": {"compress": {"lambda": value}}, "codecs": name}
        for codecs, value in LAMBDAS.items()
        for name in codecs.split()
    },
}
SHAPES = {"line": "lines", "circle": "circles", "plane": "planes", "homography": "homographies"}
SHAPES |= {"fundamental": "motions", "rigid_motion": "trajectories"}


def arrays(plan, size):
    """The kind of input that a config takes."""
    pipeline = plan.first
    if pipeline.task.name == "smooth":
        kind = "curves" if pipeline.data_term.dimensions == 2 else "surfaces"
    else:
        kind = next((SHAPES[each.name] for each in pipeline.plugins() if each.name in SHAPES), None)
    if kind:
        return [POINTS[kind](size)[:, :-1]]
    if pipeline.solver and pipeline.solver.name == "lp":
        return [picture(size / 100)]
    return views(size) if pipeline.task.name == "stereo" else [picture(size)]


def command(*arguments, **environment):
    """The seconds of `segpipe run`, and the peak megabytes of it or any one of its workers."""
    code = "import measuring as m, segpipe.cli as c; assert not c.program(); print(m.largest())"
    options = {"cwd": Path(__file__).parent, "env": os.environ | environment, "text": True}
    with tempfile.TemporaryDirectory() as folder:
        line = [sys.executable, "-c", code, "run", *map(str, arguments), "-o", folder]
        output, seconds = timed(subprocess.check_output, line, stderr=subprocess.DEVNULL, **options)
    return seconds, float(output.split()[-1])


def in_python(plan, given):
    """What the short functions do, for each point of the config in turn. No file is written."""
    for pipeline in plan.pipelines.values():
        task = pipeline.task
        if task.name == "segment":
            task.apply((segpipe.Picture(*given), None), pipeline)
        elif task.function:
            task.apply(given if given[1:] else given[0], pipeline)
        for codec in pipeline.codecs:
            for setting in [task.setting] if task.name == "compress" else codec.settings():
                codec.encode(segpipe.Picture(*given), setting, pipeline)


def steadiest(measure):
    """A short run is made twice, since memory that a process touches first can be slow to come."""
    first = measure()
    return min(first, measure()) if first[0] < 4 else first


def measured(config, folder):
    """Cells for Python, the command line and its memory, each at the three sizes."""
    plan, inside, outside = Plan.of(config), [], []
    in_python(plan, arrays(plan, SIZES[0]))
    for given in (arrays(plan, size) for size in SIZES):
        paths = [folder / f"{number}.npy" for number in range(len(given))]
        for path, array in zip(paths, given, strict=True):
            np.save(path, array)
        inside.append(steadiest(lambda given=given: timed(in_python, plan, given)[1:])[0])
        outside.append(steadiest(partial(command, config, *paths)))
    seconds, peaks = np.transpose(outside)
    return (
        "{:.2f}, {:.2f}, {:.2f}".format(*inside),
        "{:.1f}, {:.1f}, {:.1f}".format(*seconds),
        "{:.0f}, {:.0f}, {:.0f}".format(*peaks),
    )


def presets(folder):
    """A first run is on the preset's own sample, with no kernel compiled yet."""
    table("Preset", *HEADINGS, "First run (s)")
    for name in shipped.presets():
        first, _ = command(name, NUMBA_CACHE_DIR=str(folder / name))
        row(f"`{name}`", *measured(name, folder), f"{first:.0f}")


def plugins(folder):
    table("Solver or codec", *HEADINGS)
    for name, config in PLUGINS.items():
        (folder / "config.yaml").write_text(json.dumps(config))
        row(f"`{name}`", *measured(folder / "config.yaml", folder))


def workers(folder):
    for number in range(120):
        cv2.imwrite(folder / f"{number}.png", np.roll(picture(1), 4 * number, axis=1))
    one, two = (command("segment", folder, "-j", count)[0] for count in (1, 2))
    print(f"120 images: {one:.1f} s on one worker, and {one / two:.2f} times as fast on two")


if __name__ == "__main__":
    parts = {"presets": presets, "plugins": plugins, "workers": workers}
    for part in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](Path(scratch))
