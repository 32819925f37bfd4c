"""Oversized input is refused before anything is allocated, and a hostile disk is explained."""

import dataclasses
import errno
import io
import struct
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from scenes import in_new_process, planted

import segpipe
from segpipe.coding.container import Container

# Runs each command with 300 MB and 10 s of processor time beyond what loading takes.
CAPPED = """
import resource, sys
import segpipe_plugins, segpipe.report.figures, segpipe.runs.runner, plyfile
from segpipe.cli import main
size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + 300_000_000
resource.setrlimit(resource.RLIMIT_AS, (size, size))
resource.setrlimit(resource.RLIMIT_CPU, (int(resource.getrusage(0).ru_utime) + 10,) * 2)
for command in sys.argv[1:]:
    assert main(command.split()) == 1, command
"""


def png_of(width, height):
    chunks = b"IHDR" + struct.pack(">2I5B", width, height, 8, 2, 0, 0, 0), b"IDAT", b"IEND"
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def npy_of(*shape):
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    return file.getvalue()


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_oversized_input_is_refused_within_caps_on_memory_and_time(cli):
    container = Container.unpack(segpipe.encode(planted(8, 8)[0]))
    aliases = "a0: &a0 [1, 1]\n" + "".join(
        f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(28)
    )
    many = str(list(range(200)))
    cases = {
        "run segment a.png": (png_of(60_000, 60_000), "exceeds limit"),
        "run segment a.npy": (npy_of(60_000, 60_000), "cut short"),
        "run planes b.npy": (npy_of(10**9, 3), "cut short"),
        "run planes a.ply": (
            b"ply\nformat ascii 1.0\nelement vertex 900000000\nproperty float x\nend_header\n",
            "at most",
        ),
        "decode -o out.png a.sgp": (
            dataclasses.replace(container, width=10**9).pack(),
            "it claims",
        ),
        "decode -o out.png b.sgp": (
            dataclasses.replace(container, width=16_000, height=16_000).pack(),
            "too few streams",
        ),
        "run a.yaml": (aliases.encode(), "at most 100,000 values"),
        "run b.yaml": (b"task: " + b"[" * 100, "b.yaml:1"),
        "run c.yaml": (b"#" * 1_100_000, "over 1,000,000 bytes"),
        "run d.yaml": (
            f"extends: segment\nsweep: {{seed: {many}, task.segment.regions: {many}}}".encode(),
            "10,000 points",
        ),
    }
    for command, (data, _) in cases.items():
        Path(command.split()[-1]).write_bytes(data)
    finished = in_new_process("-c", CAPPED, *cases)
    assert finished.returncode == 0, finished.stderr
    for line, (_, words) in zip(finished.stderr.splitlines(), cases.values(), strict=True):
        assert words in line


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EROFS])
@pytest.mark.parametrize(
    "command", ["run segment scene.png -o out", "encode scene.png -o out/a.sgp"]
)
def test_a_full_or_read_only_disk_is_named_and_leaves_no_part(cli, monkeypatch, number, command):
    write = Path.write_bytes

    def fail(path, data):
        if "out" not in path.parts:
            return write(path, data)
        write(path, data[:5])
        raise OSError(number, errno.errorcode[number])

    monkeypatch.setattr(Path, "write_bytes", fail)
    status, _, err = cli(*command.split())
    assert status == 1 and "cannot write out/" in err and errno.errorcode[number] in err
    assert not [path for path in Path("out").rglob("*") if path.is_file()]


def test_kernels_work_where_no_cache_can_be_written():
    code = (
        "from numba.core import caching; caching.CacheImpl._locator_classes = []\n"
        "from segpipe import imaging; import numpy as np\n"
        "print(imaging.nearest_centre(np.eye(2), np.eye(2, dtype='f4')[::-1].copy()))"
    )
    assert in_new_process("-c", code).stdout == "[1 0]\n"
