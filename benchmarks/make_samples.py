"""Write sample_images/geometry/: python benchmarks/make_samples.py"""

from pathlib import Path

import cv2
import numpy as np
from fitting_scenes import figures, house, moving_bodies, round_or_square, tracks

from segpipe.files.disk import columns_as_csv
from segpipe.files.points import encode_ply

SAMPLES = Path(__file__).parent.parent / "sample_images"
FOLDER = SAMPLES / "geometry"


def write_table(name, rows, names, digits):
    columns = dict(zip(names, rows[:, :-1].round(digits).T, strict=True))
    text = columns_as_csv(columns | {"label": rows[:, -1].astype(int)}).replace(b"\r", b"")
    (FOLDER / f"{name}.csv").write_bytes(text)


def room(shift, width=480, height=320):
    """Three pictures as two walls and a tilted board, from a camera moved `shift` to the right."""
    panels = {
        "coffee": [(-4.2, -2.6, 5), (0.3, -2.6, 8), (0.3, 2.6, 8), (-4.2, 2.6, 5)],
        "chelsea": [(0.3, -2.6, 8), (4.8, -2.6, 5.5), (4.8, 2.6, 5.5), (0.3, 2.6, 8)],
        "camera": [(-0.7, -0.3, 5), (1, -0.3, 5), (1, 1.3, 4.3), (-0.7, 1.3, 4.3)],
    }
    view = np.zeros((2 * height, 2 * width, 3), np.uint8)
    for name, corners in panels.items():
        picture = cv2.imread(SAMPLES / f"{name}.png")
        places = np.subtract(corners, (shift, 0, 0))
        picture = picture[170:] if name == "camera" else picture  # Its sky has nothing to match.
        own = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * picture.shape[1::-1]
        seen = places[:, :2] / places[:, 2:] * 2.1 * width + (width, height)
        warp = cv2.getPerspectiveTransform(own.astype("f4"), seen.astype("f4"))
        cv2.warpPerspective(
            picture, warp, view.shape[1::-1], view, borderMode=cv2.BORDER_TRANSPARENT
        )
    return cv2.resize(view, (width, height), interpolation=cv2.INTER_AREA)


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    tables = {
        "one_line": figures(1, each=60, outliers=0.6, noise=0.01, seed=4)[:, [1, 0, 2]],
        "lines": figures(5, outliers=0.45, noise=0.004, seed=1),
        "noisy_lines": figures(5, each=80, outliers=0.35, noise=0.014, seed=1),
        "mixed_noise": figures(3, each=120, outliers=0.3, noise=(0.002, 0.01, 0.025), seed=4),
        "circles": figures(0, 4, each=60, outliers=0.4, seed=2),
        "lines_and_circles": figures(2, 2, each=60, outliers=0.4, seed=5),
    }
    for name, rows in tables.items():
        write_table(name, rows, "xy", 4)
    shapes = [
        np.vstack(
            [
                round_or_square(size, square, count, 0.05)[:, :-1] + 3 * square * np.eye(size)[0]
                for square in (0, 1)
            ]
        )
        for size, count in ((2, 900), (3, 3000))
    ]
    (FOLDER / "curves.csv").write_bytes(
        columns_as_csv(dict(zip("xy", shapes[0].round(3).T, strict=True))).replace(b"\r", b"")
    )
    (FOLDER / "surfaces.ply").write_bytes(
        encode_ply(dict(zip("xyz", shapes[1].astype("f4").T, strict=True)))
    )
    write_table("motions", moving_bodies(), ["x1", "y1", "x2", "y2"], 2)
    write_table(
        "trajectories", tracks(frames=10), [f"{a}{n}" for n in range(1, 11) for a in "xy"], 1
    )
    *places, labels = house().T
    columns = {axis: each.astype("f4") for axis, each in zip("xyz", places, strict=True)}
    (FOLDER / "house.ply").write_bytes(encode_ply(columns | {"label": labels.astype("u1")}))
    for name, shift in ("left", 0), ("right", 0.35):
        cv2.imwrite(FOLDER / f"room_{name}.jpg", room(shift), [cv2.IMWRITE_JPEG_QUALITY, 93])
