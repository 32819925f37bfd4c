"""Segmentation, compression and model fitting by minimising one energy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from segpipe.api import decode as decode
    from segpipe.api import encode as encode
    from segpipe.api import fit as fit
    from segpipe.api import segment as segment
    from segpipe.api import stereo as stereo
    from segpipe.authoring.checks import check as check
    from segpipe.contracts.codec import Codec as Codec
    from segpipe.contracts.codec import Encoded as Encoded
    from segpipe.contracts.data_term import AdditiveTerm as AdditiveTerm
    from segpipe.contracts.data_term import DataTerm as DataTerm
    from segpipe.contracts.regularizer import Regularizer as Regularizer
    from segpipe.contracts.solver import Solution as Solution
    from segpipe.contracts.solver import Solver as Solver
    from segpipe.contracts.task import Job as Job
    from segpipe.contracts.task import Outcome as Outcome
    from segpipe.contracts.task import Task as Task
    from segpipe.energy import Energy as Energy
    from segpipe.errors import SegpipeError as SegpipeError
    from segpipe.files.picture import Picture as Picture
    from segpipe.graphcut.minimize import minimize as minimize
    from segpipe.hooks import hookimpl as hookimpl
    from segpipe.pipeline import Pipeline as Pipeline
    from segpipe.runs.runner import run as run
    from segpipe.sites import Sites as Sites

# Each name loads on first use, so that `segpipe --help` does not wait for numba.
_HOMES = {
    "api": ["decode", "encode", "fit", "segment", "stereo"],
    "authoring.checks": ["check"],
    "contracts.codec": ["Codec", "Encoded"],
    "contracts.data_term": ["AdditiveTerm", "DataTerm"],
    "contracts.regularizer": ["Regularizer"],
    "contracts.solver": ["Solution", "Solver"],
    "contracts.task": ["Job", "Outcome", "Task"],
    "energy": ["Energy"],
    "errors": ["SegpipeError"],
    "files.picture": ["Picture"],
    "graphcut.minimize": ["minimize"],
    "hooks": ["hookimpl"],
    "pipeline": ["Pipeline"],
    "runs.runner": ["run"],
    "sites": ["Sites"],
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'segpipe' has no attribute '{name}'")
    globals()[name] = getattr(import_module(f"segpipe.{_MODULES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(_MODULES)
