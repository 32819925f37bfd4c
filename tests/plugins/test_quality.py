"""PSNR, lambda and ceilings mean what users think, and no file is needlessly large."""

import imagecodecs
import numpy as np
import pytest
import tifffile
from skimage import data

from segpipe import decode, encode, run
from segpipe.coding import peak

GREY = data.camera()[::4, ::4]


def decibels(original, decoded, top):
    return 10 * np.log10(top**2 / np.square(original.astype(float) - decoded).mean())


def deep(bits, offset=0):
    low = np.random.default_rng(0).integers(1 << bits - 8, size=GREY.shape)
    return (offset + (GREY.astype(int) << bits - 8) + low).astype("u2")


@pytest.mark.parametrize(
    ("values", "top"), [([3, 9], 255), ([0, 256], 511), ([0, 4095], 4095), ([31000, 32000], 1023)]
)
def test_the_peak_is_for_the_fewest_bits_that_span_the_values(values, top):
    assert peak(np.array(values, "u2")) == top


@pytest.mark.parametrize(("bits", "offset"), [(8, 0), (10, 0), (12, 0), (16, 0), (10, 32000)])
def test_a_psnr_floor_is_met_closely_at_the_images_own_depth(bits, offset):
    pixels = deep(bits, offset)
    assert 40 <= decibels(pixels, decode(encode(pixels, psnr=40)), 2**bits - 1) < 40.5


@pytest.mark.parametrize("codec", ["transform", "palette", "planes", "predictors", "regions"])
def test_a_lambda_gives_the_same_quality_at_any_depth(codec, tmp_path):
    for name, pixels in ("a", GREY), ("b", deep(12)), ("c", deep(10, 32000)):
        tifffile.imwrite(tmp_path / f"{name}.tif", pixels)
    config = {"extends": "regions", "codecs": codec}
    rows = run(config, tmp_path, tmp_path.with_name(f"{tmp_path.name}-out"), jobs=1).rows
    assert [row["peak"] for row in rows] == [255, 4095, 1023]
    assert np.ptp([row["psnr"] for row in rows]) < 1.5


@pytest.mark.parametrize("room", [1, 1.05, 1e300])
@pytest.mark.parametrize("image", ["pattern", "photograph"])
def test_a_ceiling_that_the_lossless_file_meets_gives_that_file(image, room):
    pattern = np.bitwise_xor(*np.indices((512, 512))).astype("u1")
    pixels = pattern if image == "pattern" else data.coins()
    exact = encode(pixels)
    assert encode(pixels, bpp=room * 8 * len(exact) / pixels.size) == exact


@pytest.mark.parametrize("sigma", [30, 300, 1000, 8000])
@pytest.mark.parametrize("kind", ["plain", "ramp", "half flat", "colour"])
def test_deep_noise_is_no_larger_than_its_png(sigma, kind):
    values = np.random.default_rng(0).normal(32768, sigma, (300, 300, 3 if kind == "colour" else 1))
    values += 50 * np.arange(300)[:, None] * (kind == "ramp")
    values[: 150 * (kind == "half flat")] = 0
    pixels = values.squeeze().clip(0, 65535).astype("u2")
    assert len(packed := encode(pixels)) <= len(imagecodecs.png_encode(pixels))
    assert np.array_equal(decode(packed), pixels)


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize("shape", [(3, 5), (200, 300), (90, 90, 4), (1100, 20, 2)])
@pytest.mark.parametrize("quality", [{}, {"psnr": 120}, {"lambda_": 1e300}])
def test_no_file_is_much_over_its_raw_bytes(dtype, shape, quality):
    pixels = np.random.default_rng(0).integers(np.iinfo(dtype).max, size=shape, dtype=dtype)
    assert len(packed := encode(pixels, **quality)) <= 1.01 * pixels.nbytes + 64
    assert abs(decode(packed).astype(int) - pixels).max() <= bool(quality)


def test_the_least_lambda_gives_a_tiny_file():
    assert len(encode(GREY, lambda_=1e-300)) < 100
