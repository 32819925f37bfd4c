"""A digest of all that numba compiles into a kernel.

numba freezes the globals that a function reads, wherever they were defined, and links in the
functions that it calls. So the digest follows a kernel's names to their values, and on through
every helper. It is taken when a kernel is first called, and costs an import nothing.
"""

import hashlib
import sys
from collections.abc import Iterator
from enum import Enum, EnumType
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import types
from numba.extending import _Intrinsic, is_jitted

# Their functions are known by name, and not followed.
_LIBRARIES = sys.stdlib_module_names | {"llvmlite", "numba", "numpy"}


def fingerprint(*values: Any) -> str:
    """It is the same in every process, as long as the code and its constants are."""
    digest = hashlib.sha256()
    for part in _parts(values, set()):
        digest.update(part if isinstance(part, bytes) else f"{part}\0".encode())
    return digest.hexdigest()[:16]


def _parts(value: Any, seen: set[FunctionType]) -> Iterator[str | bytes]:
    yield type(value).__name__
    if isinstance(value, np.ndarray | np.generic):
        yield f"{value.dtype} {value.shape}"
        yield value.tobytes()
    elif isinstance(value, int | float | complex | str | bytes | slice | np.dtype | Enum | None):
        yield repr(value)
    elif isinstance(value, FunctionType) and value not in seen and not _is_library(value):
        seen.add(value)
        for used in _used_by(value):
            yield from _parts(used, seen)
    else:
        yield str(getattr(value, "__name__", ""))
        for inner in _contents(value):
            yield from _parts(inner, seen)
        yield "end"


def _contents(value: Any) -> list[Any]:
    if isinstance(value, tuple | list):
        return [*getattr(value, "_fields", ()), *value]
    if isinstance(value, dict):
        return list(value.items())
    if isinstance(value, frozenset):  # Whose order differs from one process to the next.
        return sorted(value, key=repr)
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, value.co_varnames, value.co_consts]
    if is_jitted(value):
        return [value.py_func, value.targetoptions]
    if isinstance(value, _Intrinsic):
        return [value._defn]
    if isinstance(value, EnumType):
        return list(value)
    if isinstance(value, type):  # A named tuple's fields are compiled into their positions,
        return [getattr(value, "_fields", ()), getattr(value, "_field_defaults", {})]
    if isinstance(value, types.BaseTuple):  # and so are those of an argument.
        return [getattr(value, "fields", ()), *value.types]
    return [str(value)] if isinstance(value, types.Type) else []


def _used_by(function: FunctionType) -> Iterator[Any]:
    """Its code, and the values that the code may read."""
    names = sorted(_names(function.__code__))
    yield function.__code__, function.__defaults__, function.__kwdefaults__
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    values = enclosed + [function.__globals__[n] for n in names if n in function.__globals__]
    modules = set()
    while values:
        yield (value := values.pop())
        if isinstance(value, ModuleType) and value not in modules and not _is_library(value):
            modules.add(value)  # As in `module.CONSTANT`.
            values += [vars(value)[name] for name in names if name in vars(value)]


def _names(code: CodeType) -> set[str]:
    """Of its globals and attributes, with those of the functions inside it."""
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*map(_names, inner))


def _is_library(value: FunctionType | ModuleType) -> bool:
    module = value.__name__ if isinstance(value, ModuleType) else str(value.__module__)
    return module.partition(".")[0] in _LIBRARIES
