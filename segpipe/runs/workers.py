"""Where jobs run on this machine: each in another process, whose death is only its job's."""

import multiprocessing
import os
import queue
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple

from segpipe.blame import cause
from segpipe.errors import SegpipeError
from segpipe.parallel import THREADS
from segpipe.runs.parcel import Result, Work, perform

POLL_SECONDS = 2  # How often the workers are asked after while no job ends.
# Each worker has one thread, so results are the same however many workers there are.
ONE_THREAD = dict.fromkeys(
    (THREADS, "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)


class Workers(NamedTuple):
    submit: Callable[[Work], Future[Result]]
    # How many jobs may be under way, which bounds the memory that they hold.
    room: Callable[[], int]
    lost: str = "the workers are gone"  # What it means if a job is cancelled.


Connect = Callable[[], Workers]  # Starts them when it is first called.


def hand_out[Tag](
    works: Iterable[tuple[Tag, Work]], connect: Connect, ended: Callable[[Tag, Result], None]
) -> None:
    """Take each piece of work only when there is room for it, and pass on results as they come."""
    pending: dict[Future[Result], Tag] = {}

    def collect(until_room: bool) -> None:
        while pending:
            try:
                room = connect().room()
            finally:  # What has come in is kept, even if the workers are gone.
                pass_on_ended()
            if not pending or (until_room and len(pending) < room):
                break
            done = wait(pending, POLL_SECONDS, FIRST_COMPLETED).done
            pass_on_ended()
            if any(future.cancelled() for future in done):
                raise SegpipeError(connect().lost)

    def pass_on_ended() -> None:
        for future in [each for each in pending if each.done() and not each.cancelled()]:
            error = future.exception()
            ended(pending.pop(future), Result(error=cause(error)) if error else future.result())

    for tag, work in works:
        pending[connect().submit(work)] = tag
        collect(until_room=True)
    collect(until_room=False)


def result_of(work: Work, connect: Connect) -> Result:
    results: list[Result] = []
    hand_out([(None, work)], connect, lambda _, result: results.append(result))
    return results[0]


@contextmanager
def alone(
    progress: Callable[[float], None], on_start: Callable[[], None] | None, may_fork: bool
) -> Iterator[Workers]:
    """For a lone job, which may use every core.

    A fork spares it from importing everything again. That is safe only on Linux, and in a process
    where no library has threads at work, which `may_fork` vouches for.
    """

    def in_new_process(work: Work) -> Result:
        forks = may_fork and sys.platform == "linux" and threading.active_count() == 1
        context: Any = multiprocessing.get_context("fork") if forks else _fresh_interpreters()
        # The job's temporary files are this process's to remove, since that one may die.
        scratch = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="segpipe-", ignore_cleanup_errors=True)
        )
        lifeline, held = map(stack.enter_context, multiprocessing.Pipe(duplex=False))
        receiver, sender = map(stack.enter_context, multiprocessing.Pipe(duplex=False))
        arguments = work, sender, scratch, lifeline, held if forks else None, on_start
        process = context.Process(target=_work_alone, args=arguments)
        process.start()
        stack.callback(process.join)
        stack.callback(process.terminate)
        sender.close()
        while True:
            try:
                message = receiver.recv()
            except EOFError, OSError:
                process.join()
                return _death(_exit_name(process.exitcode))
            if isinstance(message, Result):
                return message
            progress(message)

    def submit(work: Work) -> Future[Result]:
        future: Future[Result] = Future()
        # A daemon, such as a worker of the caller's own pool, may not have children.
        in_place = multiprocessing.current_process().daemon
        future.set_result(perform(work, progress) if in_place else in_new_process(work))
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

    def send(work: Work) -> Result:
        pool = idle.get()
        try:
            result: Result = pool.submit(perform, work).result()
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
        yield Workers(lambda work: threads.submit(send, work), lambda: count + 1)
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
    work: Work,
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
    result = perform(work, send)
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
