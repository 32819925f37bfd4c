"""Time and memory, measured the same way in every benchmark."""

import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np


def timed(function, *arguments, repeats=1, **options):
    """The result, and the median time."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function(*arguments, **options)
        times.append(time.perf_counter() - start)
    return result, float(np.median(times))


def megabytes(field="VmHWM:"):
    """This process's peak memory, or with "VmRSS:" its present one. Linux only."""
    return int(Path("/proc/self/status").read_text().split(field)[1].split()[0]) / 1024


def largest():
    """The peak megabytes of this process, or of any one that it has waited for."""
    return max(megabytes(), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def table(*headings):
    """Start a Markdown table."""
    row(*headings)
    print("|---" * len(headings) + "|")


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
