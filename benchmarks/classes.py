"""Score the `classes` preset beside multi-Otsu and Sauvola, and measure it on a large volume.

python benchmarks/classes.py [volumes | even | pages | large | sample | MRI_FOLDER]...

MRI_FOLDER holds the mni_icbm152_{t1,gm,wm}_*.nii.gz of nilearn's wheel. `sample` writes
sample_images/microscopy/phases.tif. The preset was tuned on seeds below 100.
"""

import sys
import tempfile
import time
from pathlib import Path

import class_scenes
import numpy as np
import tifffile
from class_scenes import error
from measuring import in_new_process, largest, row, table
from scipy.ndimage import gaussian_filter
from skimage.filters import threshold_multiotsu, threshold_sauvola

import segpipe

SEEDS = range(100, 120)
SIGMAS = 0, 0.5, 0.75, 1, 1.5, 2
WINDOWS, SAUVOLA_KS = (15, 25, 51, 101), (0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5)
SCENES = {
    "volumes": class_scenes.volume,
    "even": lambda seed: class_scenes.volume(seed, even=True),
    "pages": class_scenes.page,
}
SAMPLE = Path(__file__).parents[1] / "sample_images/microscopy/phases.tif"


def peers(image, truth):
    """The least errors of smoothing with multi-Otsu, of Sauvola, and of smoothing with Sauvola."""
    otsu, sauvola, count = [], [], truth.max()
    for sigma in SIGMAS:
        smooth, errors = gaussian_filter(image.astype(np.float32), sigma), [1.0]
        levels = threshold_multiotsu(smooth[truth > 0], count, 256 if count < 4 else 128)
        otsu.append(error(1 + np.digitize(smooth, levels), truth))
        for window in WINDOWS if count == image.ndim == 2 and sigma <= 1 else ():
            levels = (threshold_sauvola(smooth, window, k, r=128) for k in SAUVOLA_KS)
            errors += [error(1 + (smooth > level), truth) for level in levels]
        sauvola.append(min(errors))
    return min(otsu), sauvola[0], min(sauvola)


def compare(name, scenes):
    """The peers' settings are tuned on each image's truth."""
    errors, counts = [], []
    for image, truth in scenes:
        options = {"channel_axis": None, "mask": truth > 0}
        result = segpipe.segment(image, "classes", **options)
        counts.append(len(result.models) == truth.max())
        if not counts[-1]:
            result = segpipe.segment(image, "classes", classes=truth.max().item(), **options)
        theirs = peers(image, truth)
        errors.append([error(result.labels, truth), min(theirs[:2]), min(theirs)])
    ours, *theirs = np.mean(errors, axis=0)
    beside = (f"{each:.4f} ({ours / each:.2f})" for each in theirs)
    row(name, f"{ours:.4f}", *beside, f"{sum(counts)} of {len(counts)}")


def brain(folder):
    """The T1 template, and its fluid, grey matter and white matter within the brain."""
    import nibabel

    image, grey, white = (
        nibabel.load(next(folder.glob(f"mni_icbm152_{kind}_*"))).get_fdata(dtype=np.float32)
        for kind in ("t1", "gm", "wm")
    )
    grey, white = grey / grey.max(), white / white.max()
    return image, (1 + np.argmax([1 - grey - white, grey, white], axis=0)) * (image > 0)


def write_large(folder, side=512, tile=128):
    """Three blurred phases under a ramp of light, as TIFF and Zarr. It repeats a tile's labels."""
    import zarr

    rng = np.random.default_rng(100)
    truth = class_scenes.phases((tile,) * 3, [0.3, 0.3, 0.4], 4, rng)
    clean = gaussian_filter(np.array([60.0, 130, 200])[truth - 1], 0.8, mode="wrap")
    image, ramp = np.empty((side,) * 3, np.uint8), np.linspace(0.8, 1, side)
    for depth, plane in enumerate(image):
        lit = np.tile(clean[depth % tile], (side // tile,) * 2) * ramp * ramp[depth]
        plane[:] = (lit + rng.normal(0, 15, plane.shape)).round().clip(0, 255)
    tifffile.imwrite(folder / "large.tif", image, metadata={"axes": "ZYX"})
    zarr.create_array(folder / "large.zarr", data=image, dimension_names=list("zyx"))


def label_large(path, in_memory):
    import resource

    image, start = tifffile.imread(path) if in_memory else None, time.perf_counter()
    if in_memory:
        segpipe.segment(image, "classes", channel_axis=None)
    else:
        segpipe.run("classes", [path], output=path.parent / f"out{path.suffix}")
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    cpu = sum(usage.ru_utime + usage.ru_stime for usage in usages)
    return f"{time.perf_counter() - start:.0f}", f"{cpu:.0f}", f"{largest():.0f}"


def large():
    table("512^3 from", "Seconds", "CPU seconds", "Peak MB of one process")
    with tempfile.TemporaryDirectory() as name:
        in_new_process(write_large, folder := Path(name))
        for kind, suffix in ("memory", "tif"), ("TIFF", "tif"), ("Zarr", "zarr"):
            row(kind, *in_new_process(label_large, folder / f"large.{suffix}", kind == "memory"))


def write_sample():
    rng = np.random.default_rng(0)
    truth = class_scenes.phases((24, 96, 96), [0.2, 0.35, 0.45], 3.5, rng)
    image = class_scenes.observe(np.array([50, 135, 220])[truth - 1], rng, 0.7, 10, "vignette", 0.5)
    SAMPLE.parent.mkdir(exist_ok=True)
    metadata = {"axes": "ZYX"}
    tifffile.imwrite(SAMPLE, image.round().clip(0, 255).astype(np.uint8), metadata=metadata)


def main(parts):
    if scored := [part for part in parts if part not in ("large", "sample")]:
        table("Images", "Error", "Best peer (ratio)", "With smoothed Sauvola", "K found")
    for part in scored:
        compare(part, map(SCENES[part], SEEDS) if part in SCENES else [brain(Path(part))])
    if "large" in parts:
        large()
    if "sample" in parts:
        write_sample()


if __name__ == "__main__":
    main(sys.argv[1:] or list(SCENES))
