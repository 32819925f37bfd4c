"""Where jobs run on this machine: each in another process, whose death is only its job's."""

import multiprocessing
import os
import queue
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple

from segpipe.blame import cause
from segpipe.parallel import THREADS
from segpipe.runs.parcel import Parcel, Result, perform

# Each worker has one thread, so results are the same however many workers there are.
ONE_THREAD = dict.fromkeys(
    (THREADS, "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)


class Workers(NamedTuple):
    submit: Callable[[Parcel], Future[Result]]
    # How many jobs may be under way, which bounds the memory that they hold.
    room: Callable[[], int]
    lost: str = "the workers are gone"  # What it means if a job is cancelled.


@contextmanager
def alone(
    progress: Callable[[float], None], on_start: Callable[[], None] | None, may_fork: bool
) -> Iterator[Workers]:
    """For a lone job, which may use every core.

    A fork spares it from importing everything again. That is safe only on Linux, and in a process
    where no library has threads at work, which `may_fork` vouches for.
    """
    forks = may_fork and sys.platform == "linux" and threading.active_count() == 1

    def in_new_process(parcel: Parcel) -> Result:
        context: Any = multiprocessing.get_context("fork") if forks else _fresh_interpreters()
        # The job's temporary files are this process's to remove, since that one may die.
        scratch = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="segpipe-", ignore_cleanup_errors=True)
        )
        lifeline, held = map(stack.enter_context, multiprocessing.Pipe(duplex=False))
        receiver, sender = map(stack.enter_context, multiprocessing.Pipe(duplex=False))
        arguments = parcel, sender, scratch, lifeline, held if forks else None, on_start
        process = context.Process(target=_work_alone, args=arguments)
        process.start()
        stack.callback(process.join)
        stack.callback(process.terminate)
        sender.close()
        while True:
            try:
                message = receiver.recv()
            except (EOFError, OSError):
                process.join()
                return _death(_exit_name(process.exitcode))
            if isinstance(message, Result):
                return message
            progress(message)

    def submit(parcel: Parcel) -> Future[Result]:
        future: Future[Result] = Future()
        # A daemon, such as a worker of the caller's own pool, may not have children.
        in_place = multiprocessing.current_process().daemon
        future.set_result(perform(parcel, progress) if in_place else in_new_process(parcel))
        return future

    with ExitStack() as stack:
        yield Workers(submit, lambda: 1)


@contextmanager
def processes(count: int, on_start: Callable[[], None] | None) -> Iterator[Workers]:
    """Each process is a pool of its own, since one that dies takes its pool's jobs with it."""
    from loky import ProcessPoolExecutor

    def new_pool() -> Any:
        arguments = lifeline, on_start
        pools.append(ProcessPoolExecutor(1, initializer=_start, initargs=arguments, env=ONE_THREAD))
        return pools[-1]

    def send(parcel: Parcel) -> Result:
        pool = idle.get()
        try:
            result: Result = pool.submit(perform, parcel).result()
        except BrokenExecutor as error:
            pool = new_pool()
            codes = str(error).partition("{")[2].partition("}")[0]
            result = _death(codes or "no signal")
        finally:
            idle.put(pool)
        return result

    lifeline, held = multiprocessing.Pipe(duplex=False)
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
        lifeline.close()
        held.close()


def _fresh_interpreters() -> Any:
    """Unlike multiprocessing's own, loky's do not run the caller's script again."""
    from loky.backend import get_context

    return get_context("loky")


def _death(how: str) -> Result:
    error = f"its process died ({how}); it crashed, exited or ran out of memory"
    return Result(error=error, died=True)


def _exit_name(code: int) -> str:
    names = {-each.value: each.name for each in signal.Signals}
    return f"{names.get(code, 'EXIT')}({code})"


def _work_alone(
    parcel: Parcel,
    sender: Any,
    scratch: str,
    lifeline: Any,
    inherited: Any,
    on_start: Callable[[], None] | None,
) -> None:
    """Send the share that is done as it grows, and then the result."""
    lock = threading.Lock()  # A task may report from several threads.

    def send(message: float | Result) -> None:
        with lock:
            sender.send(message)

    if inherited:  # A fork has a copy of the parent's end, which would keep the lifeline open.
        inherited.close()
        with suppress(OSError):  # multiprocessing closes it, and a plugin's breakpoint() needs it.
            sys.stdin = os.fdopen(0, closefd=False)
    tempfile.tempdir = scratch
    _start(lifeline, on_start)
    result = perform(parcel, send)
    for stream in filter(None, (sys.stdout, sys.stderr)):  # The parent ends this process next.
        stream.flush()
    try:
        send(result)
    except Exception as error:  # It holds something that cannot be pickled.
        send(Result(error=f"its outcome cannot be stored: {cause(error)}"))


def _start(lifeline: Any, on_start: Callable[[], None] | None) -> None:
    """Ctrl-C is the parent's to handle, and a worker does not outlive it.

    Nothing is sent on the lifeline. Every system closes it when the parent ends, however that is.
    """

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
    if on_start:
        on_start()
