"""Score the `objects` preset beside Otsu with a watershed: python benchmarks/objects.py DATA

DATA holds nuclei/, with ID.png and ID_truth.png in fluorescence/ and stained/, and stack.tif with
stack_truth.tif. The preset was tuned on every other image by name, from the first.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import tifffile
from measuring import in_new_process, megabytes, row, table
from object_scenes import lattice, photographed, scenes
from PIL import Image
from scipy import ndimage
from skimage import feature, filters, segmentation

import segpipe
from segpipe.report import score_objects


def ours(image, dimensions, dark, spacing):
    """It is not told the polarity."""
    axis = -1 if image.ndim > dimensions else None
    return segpipe.segment(image, "objects", channel_axis=axis, spacing=spacing).labels


def peer(image, dimensions, dark, spacing):
    """scikit-image's recipe. It is told the polarity, and takes the size from the components."""
    grey = filters.gaussian(image.mean(axis=-1) if image.ndim > dimensions else image * 1.0, 1)
    grey = -grey if dark else grey
    inside = ndimage.binary_fill_holes(grey > filters.threshold_otsu(grey))
    depth = ndimage.distance_transform_edt(inside, spacing)
    components, count = ndimage.label(inside)
    radius = np.median(ndimage.maximum(depth[inside], components[inside], range(1, count + 1)))
    peaks = feature.peak_local_max(
        filters.gaussian(depth, 1), max(2, int(0.8 * radius)), 1, exclude_border=False
    )
    markers = np.zeros(grey.shape, int)
    markers[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
    labels = segmentation.watershed(-depth, markers, mask=inside)
    specks = np.bincount(labels.ravel()) * np.prod(spacing or 1) < radius**dimensions / 2
    return labels * ~specks[labels]


def compare(name, pairs, dark=False, spacing=None):
    """A row of mean scores and processor times, after a call that warms each method up."""
    scores, seconds = np.zeros((2, len(pairs))), np.zeros((2, len(pairs)))
    for method, function in enumerate([ours, peer]):
        function(pairs[0][0], pairs[0][1].ndim, dark, spacing)
        for number, (image, truth) in enumerate(pairs):
            start = time.process_time()
            labels = function(image, truth.ndim, dark, spacing)
            seconds[method, number] = time.process_time() - start
            scores[method, number] = score_objects(labels, truth[None]).f1
    own, other = seconds.mean(axis=1)
    means = (f"{each:.3f}" for each in scores.mean(axis=1))
    row(name, len(pairs), *means, f"{1000 * own:.0f}", f"{own / other:.2f}")


def large(side):
    image = photographed(lattice(side, 40, 12))
    segpipe.segment(image[:200, :200], "objects")
    start = time.process_time()
    count = len(segpipe.segment(image, "objects").models)
    return len(image), side**2, count, f"{time.process_time() - start:.1f}", round(megabytes())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data / "nuclei"
    table("Images", "Count", "F1", "Peer's F1", "ms", "Time over the peer's")
    for kind in "fluorescence", "stained":
        pairs = [
            [np.array(Image.open(name)) for name in (str(path).replace("_truth.", "."), path)]
            for path in sorted((folder / kind).glob("*_truth.png"))
        ]
        for half, name in enumerate(["tuning half", "other half"]):
            compare(f"{kind}, {name}", pairs[half::2], dark=kind == "stained")
    compare("stack", [[tifffile.imread(folder / f"stack{end}.tif") for end in ("", "_truth")]])
    for name, image, truth, spacing in scenes(seed=7):  # The preset was tuned with seed 0.
        compare(name, [(image, truth)], spacing=spacing)
    print()
    table("Side", "Discs", "Found", "Seconds", "Peak MB")
    for side in 25, 50, 100:
        row(*in_new_process(large, side))
