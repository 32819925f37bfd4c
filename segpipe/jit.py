"""How numba compiles segpipe's kernels.

Kernels never allocate: their caller passes every array. That lets them run without reference
counts, which would otherwise cost more than the work of a small helper that takes a tuple of
arrays, and it halves the time to compile.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

from segpipe.fingerprint import fingerprint

__all__ = ["float32", "inline", "int64", "kernel", "step"]


# Casts for kernels, in which these are plain numbers. A literal or a boolean passed as `int64(x)`
# also spares numba from compiling the callee again for that one type.
int64: Callable[[Any], int] = cast(Any, np.int64)  # A cast to a 64-bit integer within a kernel.
float32: Callable[[Any], float] = cast(Any, np.float32)
"""A cast to single precision within a kernel."""

_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


class _Cache(FunctionCache):  # type: ignore[misc]
    """Machine code on disk, under a name that changes with all that is compiled into it.

    numba's own notices a change to the kernel's file only. It also first imports the whole
    compiler, a fifth of a short command's time.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba looks here just before it compiles, so this is also where the result is saved.
        name = f"{self._impl.filename_base}-{fingerprint(self._py_func, signature, _OPTIONS)}"
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = IndexDataCacheFile(self._cache_path, name, stamp)
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls, and keep the machine code on disk."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # No cache folder is writable, so each process compiles anew.
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def step[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a few lines from an innermost loop into each kernel that calls them."""
    compiled = numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)
    return cast(Function, compiled)


def on_first_compile(callback: Callable[[], None]) -> None:
    """Call back when a kernel is first found missing from the cache."""
    pending = [callback]

    class FirstCompile(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            while pending:
                pending.pop()()

        def on_end(self, _: object) -> None:
            pass

    event.register("numba:compile", FirstCompile())
