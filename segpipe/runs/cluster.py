"""Jobs on a Dask cluster, which may have no workers yet, and whose scheduler may go away."""

import logging
import os
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, contextmanager

from segpipe.blame import cause
from segpipe.errors import SegpipeError
from segpipe.runs.parcel import Result, Work, perform
from segpipe.runs.workers import ONE_THREAD, Workers

CONNECT_SECONDS = 10
LOGGERS = "distributed", "distributed.client"  # Dask gives each a level of its own.


@contextmanager
def cluster(address: str, say: Callable[[str], None]) -> Iterator[Workers]:
    """Dask gives a dead worker's job to another, and gives up on a job that kills several."""
    try:
        from distributed import Client
    except ImportError as error:
        raise SegpipeError("--scheduler needs Dask: pip install 'segpipe[dask]'") from error
    lost = (
        f"lost the Dask scheduler at {address}; the finished jobs are kept, "
        "and a run into the same folder does the rest"
    )
    is_waiting = False

    @contextmanager
    def connected() -> Iterator[None]:
        if client.status != "running":
            raise SegpipeError(lost)
        try:
            yield
        except (OSError, RuntimeError, CancelledError) as error:
            raise SegpipeError(lost) from error

    def submit(work: Work) -> Future[Result]:
        with connected(), warnings.catch_warnings():
            # Dask advises workers to read their own data, but they may share no disk.
            warnings.filterwarnings("ignore", "Sending large graph")
            future: Future[Result] = executor.submit(_perform_on_one_thread, work)
        return future

    def room() -> int:
        nonlocal is_waiting
        with connected():
            threads: int = sum(client.nthreads().values())
        if not threads and not is_waiting:
            say(f"The Dask cluster at {address} has no workers; waiting for one")
        is_waiting = not threads
        return 2 * threads + 1

    with ExitStack() as stack:
        # Dask logs a lost connection with tracebacks, where one line of ours says it all.
        for logger in map(logging.getLogger, LOGGERS):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        try:
            client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise SegpipeError(
                f"cannot reach a Dask scheduler at {address}: {cause(error)}"
            ) from error
        executor = stack.enter_context(client).get_executor(pure=False)
        yield Workers(submit, room, lost)


def _perform_on_one_thread(work: Work) -> Result:
    """The limits stay on afterwards, since the worker may be doing other jobs meanwhile."""
    import cv2
    from threadpoolctl import threadpool_limits

    os.environ.update(ONE_THREAD)  # For segpipe, and for libraries that are yet to be loaded.
    cv2.setNumThreads(1)
    threadpool_limits(1)
    return perform(work)
