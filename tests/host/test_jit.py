import json
import os

import pytest
from scenes import in_new_process

from segpipe.fingerprint import fingerprint
from segpipe_plugins.codecs.entropy import network

# The kernels' own file never changes, and that is the only one that numba watches.
FILES = {
    "constants.py": """
from typing import NamedTuple
import numpy as np

DIRECT = 1
DOTTED = 2
DEEP = 3
DEFAULT = 4
TABLE = np.arange(5000)
TABLE[2500] = 5
UNUSED = 0
Pair = NamedTuple("Pair", [(name, int) for name in "ab"])
""",
    "helpers.py": """
from constants import DEEP, DEFAULT
from segpipe.jit import inline, step

@inline
def inner():
    return DEEP

@step
def outer():
    return inner() + 0

@step
def defaulted(value=DEFAULT):
    return value
""",
    "kernels.py": """
import json
import constants, helpers
from constants import DIRECT, TABLE, Pair
from helpers import defaulted
from segpipe.jit import kernel

@kernel
def read(pair):
    return DIRECT, constants.DOTTED, helpers.outer(), defaulted(), TABLE[2500], pair.a

print(json.dumps([read(Pair(6, 7)), bool(read.stats.cache_hits)]))
""",
}


@pytest.fixture
def run(tmp_path):
    """Gives the kernel's values in a new process, and whether it came from the cache."""
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)

    def run():
        seed = str(int.from_bytes(os.urandom(2)))  # The order of a set plays no part.
        finished = in_new_process("-B", tmp_path / "kernels.py", PYTHONHASHSEED=seed)
        assert finished.returncode == 0, finished.stderr
        return json.loads(finished.stdout)

    return run


def test_a_kernel_is_compiled_again_just_when_something_that_it_uses_changes(run, tmp_path):
    def edit(name, old, new):
        (tmp_path / name).write_text((tmp_path / name).read_text().replace(old, new))

    values = [1, 2, 3, 4, 5, 6]
    assert run() == [values, False]
    edit("constants.py", "UNUSED = 0", "UNUSED = 9")
    assert run() == [values, True]
    for name, old, new, place, value in [
        ("constants.py", "DIRECT = 1", "DIRECT = 11", 0, 11),
        ("constants.py", "DOTTED = 2", "DOTTED = 12", 1, 12),
        ("constants.py", "DEEP = 3", "DEEP = 13", 2, 13),
        ("helpers.py", "+ 0", "+ 10", 2, 23),
        ("constants.py", "DEFAULT = 4", "DEFAULT = 14", 3, 14),
        ("constants.py", "] = 5", "] = 15", 4, 15),
        ("constants.py", '"ab"', '"ba"', 5, 7),
    ]:
        edit(name, old, new)
        values[place] = value
        assert run() == [values, False], old


def test_a_constant_in_the_code_that_an_intrinsic_emits_counts_too(monkeypatch):
    before = fingerprint(network.apply)
    monkeypatch.setattr(network, "WEIGHT_BITS", network.WEIGHT_BITS + 1)
    assert fingerprint(network.apply) != before
