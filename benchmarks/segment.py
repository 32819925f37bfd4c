"""Score and time the `segment` preset on BSDS500, beside scikit-image and the plain energy.

python benchmarks/segment.py FOLDER [scores | sizes | large]...

FOLDER holds ID.jpg, and ID.npz with that image's (people, height, width) segmentations.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from measuring import in_new_process, megabytes, row, table, timed
from PIL import Image
from skimage import color, graph, segmentation

import segpipe
from segpipe.files.labels import read_truths
from segpipe.report.scores import score

PLAIN = {
    "task": "segment",
    "data_term": "gaussian",
    "regularizers": {"potts": {"weight": 12}, "label_cost": {"cost": 15000}},
    "solver": "pearl",
}


def slic_and_merging(image, threshold=14):
    """Merges the neighbours nearest in mean CIELAB colour, up to a threshold chosen on train."""

    def merge(regions, source, target):
        kept, gone = regions.nodes[target], regions.nodes[source]
        kept["total color"] += gone["total color"]
        kept["pixel count"] += gone["pixel count"]
        kept["mean color"] = kept["total color"] / kept["pixel count"]

    def distance(regions, source, target, other):
        means = (regions.nodes[node]["mean color"] for node in (target, other))
        return {"weight": np.linalg.norm(np.subtract(*means))}

    cells = segmentation.slic(image, 400, compactness=10, sigma=1)
    regions = graph.rag_mean_color(color.rgb2lab(image), cells)
    return graph.merge_hierarchical(cells, regions, threshold, False, True, merge, distance)


METHODS = {
    "`segment`": lambda image: segpipe.segment(image).labels,
    "felzenszwalb": lambda image: segmentation.felzenszwalb(image, 300, 1.5, 500),
    "SLIC with region merging": slic_and_merging,
    "the plain energy": lambda image: segpipe.segment(image, PLAIN).labels,
}


def read(path):
    return np.asarray(Image.open(path).convert("RGB"))


def scores(paths):
    results = {name: [] for name in METHODS}
    for path in paths:
        image = read(path)
        truths = read_truths(path.with_suffix(".npz"), image.shape[:2])
        for name, method in METHODS.items():
            labels, seconds = timed(method, image)
            results[name].append((*score(labels, truths), seconds))
    table("Method", "Covering", "PRI", "VI", "Median time")
    for name, rows in results.items():
        covering, pri, vi, _ = np.mean(rows, axis=0)
        row(name, f"{covering:.3f}", f"{pri:.3f}", f"{vi:.2f}", f"{np.median(rows, 0)[3]:.3f} s")


def sizes(paths):
    """How well the regions of each image at three times its size cover those at its own."""
    coverings = []
    for image in map(read, paths):
        large = cv2.resize(image, None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC)
        found = segpipe.segment(large).labels[1::3, 1::3]
        coverings.append(score(found, segpipe.segment(image).labels[None]).covering)
    print(
        f"At three times the size: mean covering {np.mean(coverings):.3f}, least "
        f"{min(coverings):.3f}, and 0.8 or more for {np.mean(np.array(coverings) >= 0.8):.0%}"
    )


def _enlarged(path, width, height):
    image = cv2.resize(read(path), (width, height), interpolation=cv2.INTER_CUBIC)
    image = cv2.add(image, np.random.default_rng(0).integers(8, size=image.shape, dtype=np.uint8))
    segpipe.segment(read(path))
    return timed(segpipe.segment, image)[1], megabytes()


def large(paths):
    """One image, enlarged and given some grain."""
    for width, height in (1900, 1264), (6000, 4000):
        seconds, peak = in_new_process(_enlarged, paths[0], width, height)
        print(f"{width}x{height}: {seconds:.1f} s, and {peak:.0f} MB for the process")


if __name__ == "__main__":
    parts = {"scores": scores, "sizes": sizes, "large": large}
    for part in sys.argv[2:] or parts:
        parts[part](sorted(Path(sys.argv[1]).glob("*.jpg")))
