import dataclasses
import hashlib
import os
import subprocess
import sys
import zlib

import numpy as np
import pytest
from scenes import ROOT, photograph, planted

from segpipe import SegpipeError, decode, encode
from segpipe.api import decode_picture
from segpipe.coding.container import Container
from segpipe.config.plan import Plan
from segpipe.files.images import Picture
from segpipe_plugins.codecs.regions.search import simplify
from segpipe_plugins.codecs.regions.stream import decode_tile, encode_tile

CROP = photograph()[100:180, 250:350]


def resealed(body):
    return bytes(body) + zlib.crc32(body).to_bytes(4)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize(
    "shape", [(1, 1), (1, 40, 3), (23, 17), (9, 9, 2), (20, 30, 3), (11, 7, 4), (3, 1100)]
)
def test_with_no_distortion_it_is_lossless(shape, dtype):
    rng, top = np.random.default_rng(0), np.iinfo(dtype).max
    for image in rng.integers(top + 1, size=shape, dtype=dtype), np.full(shape, top, dtype):
        back = decode(encode(image))
        assert back.dtype == dtype and np.array_equal(back, image)


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("term", ["histogram", "gaussian", {"gaussian": {"features": "lab"}}])
def test_a_stream_decodes_to_exactly_j_and_lambda_trades_bits_for_distortion(term, power):
    pipeline, sizes, errors = Plan.of({"extends": "compress", "data_term": term}).first, [], []
    for price in {1: (0.03, 0.1, 0.4), 2: (0.0005, 0.005, 0.05)}[power]:
        simple, back = simplify(CROP, price, power, 2, pipeline), np.zeros_like(CROP)
        stream, _ = encode_tile(simple.pixels, simple.labels)
        decode_tile(stream, back)
        assert np.array_equal(back, simple.pixels)
        assert 0.4 < 8 * len(stream) / simple.description_length < 1.6
        sizes.append(len(stream))
        errors.append(np.mean(abs(back - CROP.astype(float)) ** power))
    assert sizes == sorted(sizes) and errors == sorted(errors, reverse=True)


def test_each_region_is_coded_near_its_own_entropy():
    rng, labels = np.random.default_rng(0), planted(200, 200)[1]
    pixels = (labels * 40 + (rng.random(labels.shape) < 0.1)).astype(np.uint8)[..., None]
    entropy = -(0.1 * np.log2(0.1) + 0.9 * np.log2(0.9)) * labels.size
    assert encode_tile(pixels, labels)[1]["data"] == pytest.approx(entropy, rel=0.03)


def test_alpha_and_the_profile_survive_a_lossy_file():
    image = np.dstack([CROP, CROP[..., 0]])
    back = decode_picture(encode(Picture(image, b"profile" * 9), lambda_=0.002))
    assert np.array_equal(back.pixels[..., 3], image[..., 3]) and back.profile == b"profile" * 9
    assert not np.array_equal(back.pixels, image)


@pytest.mark.parametrize(
    "image", [CROP / 255, CROP.astype(np.int16), np.zeros((4, 4, 5), np.uint8)]
)
def test_what_the_format_cannot_hold_is_refused(image):
    with pytest.raises(SegpipeError, match="can be compressed"):
        encode(image)


def test_every_truncation_and_bit_flip_is_caught():
    data = encode(CROP[:12, :12], lambda_=0.01)
    flips = (
        bytes([*data[:at], data[at] ^ 1 << bit, *data[at + 1 :]])
        for at in range(len(data))
        for bit in range(8)
    )
    for damaged in *flips, *(data[:end] for end in range(len(data))), data + b"\0":
        with pytest.raises(SegpipeError):
            decode(damaged)


def test_a_forged_file_ends_in_an_image_or_a_refusal():
    rng, body, refused = np.random.default_rng(0), encode(CROP[:20, :20], lambda_=0.01)[:-4], 0
    for _ in range(300):
        forged = bytearray(body)
        forged[rng.integers(4, len(body))] = rng.integers(256)
        try:
            assert decode(resealed(forged)).dtype in (np.uint8, np.uint16)
        except SegpipeError:
            refused += 1
    assert 0 < refused < 300


def test_a_newer_file_is_read_where_it_can_be_and_else_says_why_not():
    data = encode(CROP[:5, :5])
    chunk_count = data.index(b"regions") + 7
    body = bytearray(data[:-4])
    body[chunk_count] += 1
    assert np.array_equal(decode(resealed(body + b"\x40\x01x")), CROP[:5, :5])
    other_codec = dataclasses.replace(Container.unpack(data), codec="later").pack()
    for newer in (
        resealed(body + b"\x41\x01x"),
        resealed(data[:4] + b"\2" + data[5:-4]),
        other_codec,
    ):
        with pytest.raises(SegpipeError, match="upgrade segpipe"):
            decode(newer)


GOLDEN = {
    "lossy_rgb.sgp": "5dc687b6c32763f7",
    "lossless_grey_alpha_16.sgp": "46ce7f30bc12c05a",
    "two_tiles.sgp": "a903925149ae5324",
}


@pytest.mark.parametrize("name", GOLDEN)
def test_stored_files_decode_to_the_same_pixels(name):
    pixels = decode((ROOT / "tests/data" / name).read_bytes())
    assert hashlib.sha256(pixels.astype("<u2").tobytes()).hexdigest()[:16] == GOLDEN[name]


def test_they_do_on_a_generic_cpu(tmp_path):
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "stored_files"]
    finished = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout
