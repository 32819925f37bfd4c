"""Using every core within one job. Kernels release the GIL, so threads do."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

__all__ = ["each", "threads"]


MOST_THREADS = 8  # Each holds a tile's work space.
THREADS = "SEGPIPE_THREADS"  # The environment variable that limits them.


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def threads() -> int:
    """As many as one job may use."""
    return min(int(os.environ.get(THREADS, 0)) or cores(), MOST_THREADS)


def each[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """The function's result for each item, in order, worked out on the job's threads."""
    items = list(items)
    count = min(len(items), threads())
    if count < 2:
        return list(map(function, items))
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(function, items))
