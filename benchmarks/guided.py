"""The `guided` preset against OpenCV's grabCut, and on noisy probabilities.

    python benchmarks/guided.py DATA

DATA holds cutouts/ (NAME.jpg, NAME_seeds.png and NAME_truth.png) and bsds500/. The constants were
tuned on every other cut-out from the first, and on the probabilities of `train`.
"""

import sys
import time
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

import segpipe

MARGIN = 10  # Between the object and its box, in pixels.


def cutouts(folder):
    for path in sorted((folder / "cutouts").glob("*.jpg")):
        seeds, truth = (
            Image.open(f"{path.with_suffix('')}_{end}.png") for end in ("seeds", "truth")
        )
        truth = np.asarray(truth.convert("L"))
        rows, columns = np.nonzero(truth == 255)
        low = np.maximum([columns.min() - MARGIN, rows.min() - MARGIN], 0)
        high = np.minimum([columns.max() + 1 + MARGIN, rows.max() + 1 + MARGIN], truth.shape[::-1])
        yield np.asarray(Image.open(path).convert("RGB")), np.asarray(seeds), (*low, *high), truth


def iou(found, truth):
    found = found & (truth != 128)
    return (found & (truth == 255)).sum() / (found | (truth == 255)).sum()


def ours(image, **guides):
    return segpipe.segment(image, "guided", **guides).labels == 2


def grab_cut(image, seeds=None, box=None):
    if box is None:
        mask = np.array([cv2.GC_PR_BGD, cv2.GC_BGD, cv2.GC_FGD], np.uint8)[seeds]
    else:
        mask = np.full(image.shape[:2], cv2.GC_BGD, np.uint8)
        mask[box[1] : box[3], box[0] : box[2]] = cv2.GC_PR_FGD
    cv2.setRNGSeed(0)
    return cv2.grabCut(image, mask, None, None, None, 5, cv2.GC_INIT_WITH_MASK)[0] % 2 == 1


def timed(function, *arguments, **options):
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start


def further_stroke(image, seeds):
    problem = segpipe.prepare(image, "guided", seeds=seeds)
    problem.solve()
    more = seeds.copy()
    more[5, 5:60] = 1
    return timed(lambda: (problem.guide(seeds=more), problem.solve()))[1]


def noisy_probabilities(folder, part, count=50):
    """One person's regions, blurred by 6 pixels, at an eighth of the size, with smooth noise."""
    rng = np.random.default_rng(0)
    for path in sorted((folder / "bsds500" / part).glob("*.jpg"))[:count]:
        truth = np.unique(
            np.load(path.with_suffix(".npz"))["segmentations"][0], return_inverse=True
        )[1]
        size = [round(side / 8) for side in truth.shape[::-1]]
        shares = [
            cv2.resize(
                cv2.GaussianBlur((truth == k) * 1.0, (0, 0), 6), size, interpolation=cv2.INTER_AREA
            )
            for k in range(truth.max() + 1)
        ]
        noise = gaussian_filter(rng.normal(size=(*size[::-1], len(shares))), (1, 1, 0))
        logits = np.log(np.dstack(shares) + 0.02) + noise / noise.std()
        yield np.asarray(Image.open(path)), logits.astype(np.float32), truth + 1


def wrong_pixels(image, logits, truth, **options):
    """Of the argmax at full size, and of the preset."""
    shares = np.exp(logits) / np.exp(logits).sum(axis=2, keepdims=True)
    argmax = np.argmax(
        [cv2.resize(each, truth.shape[::-1]) for each in np.moveaxis(shares, 2, 0)], 0
    )
    refined = segpipe.segment(image, "guided", probabilities=logits, **options).labels
    return np.mean(argmax + 1 != truth), np.mean(refined != truth)


def main(folder):
    cases = list(cutouts(folder))
    ours(cases[0][0], seeds=cases[0][1]), ours(cases[0][0], box=cases[0][2])
    print(
        "| From | Method | IoU, tuned on | IoU, others | All | Seconds |\n|---|---|---|---|---|---|"
    )
    for guide, column in ("seeds", 1), ("box", 2):
        for method in ours, grab_cut:
            results = [timed(method, case[0], **{guide: case[column]}) for case in cases]
            scores = np.array(
                [iou(found, case[3]) for (found, _), case in zip(results, cases, strict=True)]
            )
            means = " | ".join(f"{each.mean():.3f}" for each in (scores[::2], scores[1::2], scores))
            seconds = np.mean([seconds for _, seconds in results])
            print(f"| {guide} | {method.__name__} | {means} | {seconds:.3f} |")
    times = [further_stroke(*case[:2]) for case in cases]
    print(f"A further stroke: {1000 * np.mean(times):.0f} ms, and at most {1000 * max(times):.0f}")
    before, after = np.mean([wrong_pixels(*case) for case in noisy_probabilities(folder, "val")], 0)
    print(f"Probabilities: {before:.2%} wrong become {after:.2%}, or {after / before:.2f} of them")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
