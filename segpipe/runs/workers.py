"""Where jobs run: in this process, in one process for each core, or on a Dask cluster."""

import os
import queue
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple

from segpipe.blame import cause
from segpipe.errors import SegpipeError
from segpipe.parallel import THREADS
from segpipe.runs.parcel import Parcel, Result, perform

# Each worker has one thread, so results are the same however many workers there are.
ONE_THREAD = dict.fromkeys(
    (THREADS, "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)
CONNECT_SECONDS = 10


class Workers(NamedTuple):
    submit: Callable[[Parcel], Future[Result]]
    # How many jobs may be under way, which bounds the memory that they hold.
    room: Callable[[], int]


@contextmanager
def here(progress: Callable[[float], None]) -> Iterator[Workers]:
    """For a lone job, which is spared a new process and may use every core."""

    def submit(parcel: Parcel) -> Future[Result]:
        future: Future[Result] = Future()
        future.set_result(perform(parcel, progress))
        return future

    yield Workers(submit, lambda: 1)


@contextmanager
def processes(count: int, on_start: Callable[[], None] | None) -> Iterator[Workers]:
    """Each process is a pool of its own, since one that dies takes its pool's jobs with it."""
    from loky import ProcessPoolExecutor

    def new_pool() -> Any:
        arguments = os.getpid(), on_start
        pools.append(ProcessPoolExecutor(1, initializer=_start, initargs=arguments, env=ONE_THREAD))
        return pools[-1]

    def send(parcel: Parcel) -> Result:
        pool = idle.get()
        try:
            result: Result = pool.submit(perform, parcel).result()
        except BrokenExecutor as error:
            pool = new_pool()
            codes = str(error).partition("{")[2].partition("}")[0]
            result = Result(
                error=f"its process died ({codes or 'no signal'}); it crashed or ran out of memory"
            )
        finally:
            idle.put(pool)
        return result

    pools: list[Any] = []
    idle: queue.SimpleQueue[Any] = queue.SimpleQueue()
    for _ in range(count):
        idle.put(new_pool())
    threads = ThreadPoolExecutor(count)
    try:
        yield Workers(lambda parcel: threads.submit(send, parcel), lambda: count + 1)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for pool in pools:
            pool.shutdown(kill_workers=True)


@contextmanager
def cluster(address: str) -> Iterator[Workers]:
    """Dask gives a dead worker's job to another, and gives up on a job that kills several."""
    try:
        from distributed import Client
    except ImportError as error:
        raise SegpipeError("--scheduler needs Dask: pip install 'segpipe[dask]'") from error
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SegpipeError(f"cannot reach a Dask scheduler at {address}: {cause(error)}") from error
    with client:
        executor = client.get_executor(pure=False)
        yield Workers(
            lambda parcel: executor.submit(perform, parcel),
            lambda: 2 * sum(client.nthreads().values()) + 1,
        )


def _start(parent: int, on_start: Callable[[], None] | None) -> None:
    """Ctrl-C is the parent's to handle, and a worker does not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
    if on_start:
        on_start()
