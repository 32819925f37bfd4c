"""Sizes and times of the `mdl` codec's files, beside AVIF's, JPEG XL's and WebP's.

python benchmarks/compress.py FOLDER [lossy | lossless | large]...

FOLDER holds kodak/, photos/, screens/ and depth/. Of photos/, only every fourth is used: the
priors were trained on the others. Peers run on one thread, and segpipe on all cores.
"""

import io
import sys
from functools import partial
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
from measuring import in_new_process, megabytes, row, table, timed
from PIL import Image

import segpipe
from segpipe.coding import psnr
from segpipe.files.images import read_image
from segpipe.report.curves import Curve, bd_rate
from segpipe_plugins.codecs.peers import Avif

QUALITIES = 25, 45, 65, 82
LAMBDAS = 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1


def images(folder, name):
    paths = sorted((folder / name).glob("*.png"))
    return [read_image(path).pixels for path in (paths[3::4] if name == "photos" else paths)]


def point(image, encode, decode):
    """The size, the PSNR, and the times to encode and to decode."""
    data, encoding = timed(encode)
    decoded, decoding = timed(decode, data)
    return len(data), psnr(image, decoded), encoding, decoding


def avif(image, quality):
    encode = partial(Avif().save, np.atleast_3d(image), None, quality)
    return point(image, encode, lambda data: np.asarray(Image.open(io.BytesIO(data))))


def ours(image, **quality):
    return point(image, partial(segpipe.encode, image, **quality), segpipe.decode)


def lossy_figures(image):
    """Our curve is at AVIF's own PSNRs, so that the two overlap wholly."""
    theirs = np.array([avif(image, quality) for quality in QUALITIES])
    mine = np.array([ours(image, psnr=floor) for floor in theirs[:, 1]])
    at_lambdas = np.array([ours(image, lambda_=lambda_) for lambda_ in LAMBDAS])
    rate = bd_rate(Curve(*mine.T[:2]), Curve(*theirs.T[:2]))
    budgets = np.interp(at_lambdas[:, 1], theirs[:, 1], theirs[:, 2])
    ratios = at_lambdas[:, 2] / budgets, mine[:, 2] / theirs[:, 2], mine[:, 3] / theirs[:, 2]
    excess = (mine[:, 1] - theirs[:, 1]).max()
    return rate, *map(np.mean, ratios), mine[:, 3].mean(), theirs[:, 3].mean(), excess


def lossy(folder):
    times = "Encode at a lambda", "at a PSNR", "Decode"
    table("Images", "BD-rate", *times, "Decoding, and AVIF's", "Most over the PSNR")
    for name in "kodak", "photos", "screens", "depth":
        figures = np.array([lossy_figures(i) for i in images(folder, name) if i.itemsize == 1])
        mean, worst = figures.mean(axis=0), figures.max(axis=0)
        ratios = (f"{mean[n]:.1f}x ({worst[n]:.1f}x)" for n in (1, 2, 3))
        decoding = f"{1000 * mean[4]:.0f} ms, {1000 * mean[5]:.0f} ms"
        row(name, f"{mean[0]:+.1%} ({worst[0]:+.1%})", *ratios, decoding, f"{worst[6]:.2f} dB")


def lossless_figures(image):
    encode = partial(imagecodecs.jpegxl_encode, image, lossless=True, effort=9, numthreads=1)
    size, _, encoding, decoding = point(
        image, encode, partial(imagecodecs.jpegxl_decode, numthreads=1)
    )
    if image.itemsize == 1:
        Image.fromarray(image).save(
            file := io.BytesIO(), "webp", lossless=True, quality=90, method=5
        )
        size = min(size, file.tell())
    mine = ours(image)
    assert mine[1] == np.inf
    return mine[0] / size - 1, mine[2] / encoding, mine[3], decoding


def lossless(folder):
    table("Images", "Size", "Encode", "Decoding, and JPEG XL's")
    for name in "photos", "screens", "depth":
        figures = np.array([lossless_figures(image) for image in images(folder, name)])
        mean, worst = figures.mean(axis=0), figures.max(axis=0)
        decoding = f"{1000 * mean[2]:.0f} ms, {1000 * mean[3]:.0f} ms"
        row(
            name, f"{mean[0]:+.1%} ({worst[0]:+.1%})", f"{mean[1]:.1f}x ({worst[1]:.1f}x)", decoding
        )


def _enlarged(image, size, quality):
    large = cv2.resize(image, size, interpolation=cv2.INTER_CUBIC)
    large = cv2.add(large, np.random.default_rng(0).integers(6, size=large.shape, dtype=np.uint8))
    ours(image, **quality)
    return *ours(large, **quality)[2:], megabytes()


def large(folder):
    """A photograph, enlarged and given some grain."""
    table("Pixels", "Quality", "Encode", "Decode", "Peak memory")
    for size in (1900, 1264), (6000, 4000):
        for quality in {"lambda_": 0.01}, {"psnr": 38}, {}:
            encoding, decoding, peak = in_new_process(
                _enlarged, images(folder, "kodak")[0], size, quality
            )
            row(
                "{}x{}".format(*size),
                quality or "lossless",
                f"{encoding:.1f} s",
                f"{decoding:.1f} s",
                f"{peak:.0f} MB",
            )


if __name__ == "__main__":
    for kind in "screens", "depth", "photos":  # Compiles the kernels.
        for options in {"psnr": 40}, {}:
            ours(images(Path(sys.argv[1]), kind)[1], **options)
    parts = {"lossy": lossy, "lossless": lossless, "large": large}
    for part in sys.argv[2:] or parts:
        parts[part](Path(sys.argv[1]))
