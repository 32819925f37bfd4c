"""Score the `segment` preset on images that are no photographs, against a planted truth.

python benchmarks/plain_structure.py DATA [tuning | held_out]

DATA holds nuclei/fluorescence and nuclei/stained (ID.png and ID_truth.png), and nuclei/stack.tif
with stack_truth.tif. The preset was tuned on one half of the nuclei and on scenes from other seeds.
"""

import sys
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import tifffile
from measuring import row, table
from PIL import Image
from scipy import ndimage
from scipy.spatial import KDTree
from skimage import data, measure

import segpipe

SCENES = 6  # Of each planted kind, in each half.
WORDS = "label cost move graph cut model energy site region boundary".split()  # noqa: SIM905


def painted(truth, colours, noise, rng, blur=0.0):
    image = np.asarray(colours, float)[truth]
    image = ndimage.gaussian_filter(image, blur, axes=range(truth.ndim))
    return (image + rng.normal(0, noise, image.shape)).clip(0, 255).round().astype(np.uint8), truth


def scattered(rng, kinds=1, radii=(3, 5, 8, 14, 24)):
    """Discs of one radius that do not touch, filling from a few to most places of a grid."""
    side, radius = rng.choice([256, 512, 800]), rng.choice(radii)
    step, share = int(radius * rng.uniform(3, 5)), rng.uniform(0.2, 1)
    truth, slack = np.zeros((side, side), np.uint8), step // 2 - radius
    for place in np.argwhere(rng.random((side // step,) * 2) < share):
        centre = place * step + step // 2 + rng.integers(-slack + 1, max(slack, 2 - slack), 2)
        cv2.circle(truth, centre.tolist(), int(radius), int(rng.integers(kinds)) + 1, -1)
    return truth


def discs(rng):
    contrast = rng.choice([20, 60, 150])
    levels = rng.permutation([40, 40 + contrast])
    return painted(scattered(rng), levels, contrast * rng.choice([0, 0.05, 0.2]), rng, rng.random())


def noisy_discs(rng):
    return painted(scattered(rng), [100, 140], rng.uniform(15, 35), rng)


def coloured_discs(rng):
    colours = [[235, 235, 225], [200, 50, 50], [50, 160, 70], [50, 70, 200], [30, 30, 30]]
    truth = scattered(rng, rng.integers(2, 5))
    return painted(truth, rng.permutation(colours), rng.uniform(0, 15), rng, rng.random())


def blurred_greys(rng):
    """The rim of a bright disc has the grey of a dim one."""
    truth = scattered(rng, 2, radii=(8, 14, 24))
    return painted(truth, [30, 120, 220], rng.uniform(0, 6), rng, rng.uniform(0.5, 1.5))


def print_(rng):
    """Words under light that falls off to one side."""
    ink, scale = np.zeros((400, 600), np.uint8), rng.uniform(0.6, 1.2)
    for top in range(30, 390, int(36 * scale)):
        cv2.putText(ink, " ".join(rng.choice(WORDS, 12)), (10, top), 0, scale, 255, 2, cv2.LINE_AA)
    light = 1 - rng.uniform(0, 0.5) * np.linspace(0, 1, 600) ** 2
    image = (230 - 0.75 * ink) * light + rng.normal(0, rng.uniform(1, 10), ink.shape)
    return image.clip(0, 255).astype(np.uint8), (ink > 127).astype(int)


def chessboard(rng):
    truth = (np.indices((300, 400)) // rng.choice([4, 10, 25, 50])).sum(axis=0) % 2
    return painted(truth, [60, rng.choice([100, 220])], rng.uniform(0, 8), rng)


def thin_lines(rng):
    truth, width = np.zeros((500, 700), np.uint8), int(rng.integers(1, 3))
    for start, end in rng.integers(0, [700, 500], (rng.integers(4, 20), 2, 2)).tolist():
        cv2.line(truth, start, end, 1, width, cv2.LINE_4)
    return painted(truth, [220, 60], rng.uniform(0, 12), rng)


def porous(rng, shape=(400, 400), sizes=(3, 8)):
    """Pores in a solid, which may have grains of a third phase."""
    pores, grains = ndimage.gaussian_filter(
        rng.normal(size=(2, *shape)), (0, *[rng.uniform(*sizes)] * len(shape))
    )
    truth = 1 + (grains > np.quantile(grains, rng.choice([0.8, 1])))
    truth[pores < np.quantile(pores, rng.uniform(0.15, 0.5))] = 0
    return painted(truth, [50, 130, 200], rng.uniform(4, 25), rng, 0.7 * rng.random())


def porous_volume(rng):
    return porous(rng, (64, 64, 64), (2, 4))


def grains(rng):
    """A mosaic in which each grain has a colour of its own."""
    seeds = rng.uniform(0, 500, (rng.choice([30, 100, 300]), 2))
    truth = KDTree(seeds).query(np.moveaxis(np.indices((500, 500)), 0, -1))[1]
    colours = rng.uniform(20, 235, (len(seeds), 3))
    return painted(truth, colours, rng.uniform(0, 10), rng, rng.random())


def phantom(rng):
    levels, truth = np.unique(data.shepp_logan_phantom(), return_inverse=True)
    return painted(truth, 20 + 220 * levels, rng.uniform(0, 8), rng)


def noise(rng):
    truth = np.zeros(rng.integers(40, 500, 2), int)
    return painted(truth, [rng.uniform(0, 200, rng.choice([1, 3]))], rng.uniform(1, 40), rng)


def ramp(rng):
    places = np.moveaxis(np.indices((300, 400)), 0, -1) / 400
    level = np.linalg.norm(places - rng.uniform(-1, 1, 2), axis=-1)
    image = 30 + rng.uniform(40, 200) * (level - level.min()) / np.ptp(level)
    image += rng.normal(0, rng.uniform(0, 4), image.shape)
    return image.astype(np.uint8), np.zeros(image.shape, int)


def texture(rng):
    grain = ndimage.gaussian_filter(rng.normal(size=(400, 400)), rng.uniform(0.7, 4))
    image = 128 + rng.uniform(10, 40) * grain / grain.std()
    return image.clip(0, 255).astype(np.uint8), np.zeros(image.shape, int)


KINDS = (
    *(discs, noisy_discs, coloured_discs, print_, chessboard, thin_lines, porous, porous_volume),
    *(phantom, noise, ramp, texture, blurred_greys, grains),
)


def scenes(folder, half):
    """Each scene's kind, its image, and its true regions. Region 0 is not scored."""
    for number, kind in enumerate(KINDS):
        for index in range(SCENES):
            image, truth = kind(np.random.default_rng([half, number, index]))
            yield kind.__name__.strip("_"), image, measure.label(truth + 1, connectivity=1)
    for kind in "fluorescence", "stained":
        for path in sorted((folder / "nuclei" / kind).glob("*_truth.png"))[half::2]:
            image = Image.open(str(path).replace("_truth", ""))
            yield kind, np.asarray(image), np.asarray(Image.open(path))
    yield "stack", *(tifffile.imread(folder / f"nuclei/stack{end}.tif") for end in ("", "_truth"))


def segmented(image, truth, **options):
    return segpipe.segment(image, channel_axis=-1 if image.ndim > truth.ndim else None, **options)


def found(regions, truth):
    """The share of the true regions that a found one overlaps with an IoU of over 0.5."""
    base = int(regions.max()) + 1
    pairs, shared = np.unique(truth.astype(np.int64) * base + regions, return_counts=True)
    true, own = np.divmod(pairs, base)
    unions = np.bincount(truth.ravel())[true] + np.bincount(regions.ravel())[own] - shared
    return ((shared > unions / 2) & (true > 0)).sum() / len(np.unique(true[true > 0]))


def scores(folder, half):
    results = defaultdict(list)
    for kind, image, truth in scenes(folder, half):
        regions = segmented(image, truth).regions
        results[kind].append((found(regions, truth), regions.max(), len(np.unique(truth))))
    table("Kind", "Images", "True regions found", "Given one region", "Regions", "True regions")
    for kind, rows in results.items():
        shares, counts, true = np.transpose(rows)
        totals = (counts == 1).sum(), int(counts.sum()), int(true.sum())
        row(kind.replace("_", " "), len(rows), f"{shares.mean():.2f}", *totals)


def changes(folder, half):
    """The share of the fluorescent nuclei that is found, after changes that should not matter."""
    shares = defaultdict(list)
    for kind, image, truth in scenes(folder, half):
        if kind == "fluorescence":
            for name, (changed, options) in {
                "As it is": (image, {}),
                "10 levels brighter": (image.clip(0, 245) + 10, {}),
                "A gain of 0.9": ((0.9 * image).round().astype(np.uint8), {}),
                "Cropped by 5 pixels": (image[5:, 5:], {}),
                "`working_size` 200,000": (image, {"working_size": 200_000}),
            }.items():
                regions = segmented(changed, truth, **options).regions
                shares[name].append(found(regions, truth[-len(regions) :, -len(regions.T) :]))
    table("Image", "Nuclei found", "Mean change")
    for name, each in shares.items():
        change = np.abs(np.subtract(each, shares["As it is"])).mean()
        row(name, f"{np.mean(each):.2f}", f"{change:.3f}")


if __name__ == "__main__":
    for part in scores, changes:
        part(Path(sys.argv[1]), half=int(sys.argv[2:] != ["tuning"]))
