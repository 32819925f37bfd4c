"""Using every core within one job. Kernels release the GIL, so threads do."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from threading import Lock

__all__ = ["each", "single_threaded_blas", "threads"]


MOST_THREADS = 8  # Each holds a tile's work space.
THREADS = "SEGPIPE_THREADS"  # The environment variable that limits them.

_LOCK = Lock()
_HOLDERS: list[ExitStack] = []  # Of the limit on BLAS. The first sets it, and the last lifts it.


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


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """For many small matrix products, which BLAS's threads make far slower on a busy machine."""
    from threadpoolctl import threadpool_limits

    with _LOCK:
        _HOLDERS.append(ExitStack())
        if len(_HOLDERS) == 1:
            _HOLDERS[0].enter_context(threadpool_limits(1, "blas"))
    try:
        yield
    finally:
        with _LOCK:
            _HOLDERS.pop().close()
