import dataclasses
import hashlib
import json
import os
import zlib

import numpy as np
import pytest
from scenes import ROOT, encoded, in_new_process, photograph

from segpipe import SegpipeError, decode
from segpipe.coding import Container

CROP = photograph()[100:120, 250:270]
STORED = ROOT / "tests/data"
DIGESTS = json.loads((STORED / "digests.json").read_text())


def resealed(body):
    return bytes(body) + zlib.crc32(body).to_bytes(4)


def test_every_truncation_and_bit_flip_is_caught():
    data = encoded(CROP, "mdl", 0.01)
    flips = (
        bytes([*data[:at], data[at] ^ 1 << bit, *data[at + 1 :]])
        for at in range(len(data))
        for bit in range(8)
    )
    for damaged in *flips, *(data[:end] for end in range(len(data))), data + b"\0":
        with pytest.raises(SegpipeError):
            decode(damaged)


def test_a_newer_file_is_read_where_it_can_be_and_else_says_why_not():
    data = encoded(CROP, "predictors")
    container, body = Container.unpack(data), bytearray(data[:-4])
    body[data.index(b"predictors") + 10] += 1
    assert np.array_equal(decode(resealed(body + b"\x40\x01x")), CROP)
    for newer in (
        resealed(body + b"\x41\x01x"),
        resealed(data[:4] + b"\2" + data[5:-4]),
        dataclasses.replace(container, codec="later").pack(),
        dataclasses.replace(container, streams=[b"\x70", *container.streams[1:]]).pack(),
    ):
        with pytest.raises(SegpipeError, match="upgrade segpipe"):
            decode(newer)


@pytest.mark.parametrize("name", DIGESTS)
def test_stored_files_decode_to_the_same_pixels(name):
    pixels = decode((STORED / name).read_bytes())
    assert hashlib.sha256(pixels.astype("<u2").tobytes()).hexdigest()[:16] == DIGESTS[name]


@pytest.mark.parametrize("name", DIGESTS)
def test_stored_files_when_forged_end_in_an_image_or_a_refusal(name):
    """The checksum is repaired, and the size kept small. FORGERIES sets how many are tried."""
    rng = np.random.default_rng(0)
    container = Container.unpack((STORED / name).read_bytes())
    for _ in range(int(os.environ.get("FORGERIES", 25))):
        streams = list(map(bytearray, container.streams))
        stream = streams[rng.integers(len(streams))]
        at = int(len(stream) * rng.random() ** 2)
        stream[at : at + rng.choice([1, 1, len(stream)])] = rng.bytes(rng.integers(3))
        forged = dataclasses.replace(container, streams=list(map(bytes, streams)))
        if rng.random() < 0.2:
            height, width, channels = rng.integers(1, [80, 80, 5]).tolist()
            forged = dataclasses.replace(forged, height=height, width=width, channels=channels)
        try:
            assert decode(forged.pack()).shape[:2] == (forged.height, forged.width)
        except SegpipeError as error:
            assert "damaged" in str(error) or "upgrade" in str(error)


def test_both_hold_on_a_generic_cpu_with_bounds_checked(tmp_path):
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_BOUNDSCHECK": "1"}
    command = "-m", "pytest", "-q", __file__, "-k", "stored_files"
    finished = in_new_process(*command, **settings, NUMBA_CACHE_DIR=str(tmp_path))
    assert finished.returncode == 0, finished.stdout
