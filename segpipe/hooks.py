"""The five pluggy hooks. Each returns a list of plugin classes."""

from collections.abc import Sequence

import pluggy

from segpipe.contracts.codec import Codec
from segpipe.contracts.data_term import DataTerm
from segpipe.contracts.regularizer import Regularizer
from segpipe.contracts.solver import Solver
from segpipe.contracts.task import Task

hookspec = pluggy.HookspecMarker("segpipe")
hookimpl = pluggy.HookimplMarker("segpipe")


@hookspec
def segpipe_data_terms() -> Sequence[type[DataTerm]]:
    """Data terms fit a model to weighted samples, and price samples under a model."""
    raise NotImplementedError


@hookspec
def segpipe_regularizers() -> Sequence[type[Regularizer]]:
    """Regularizers add pairwise costs or label costs."""
    raise NotImplementedError


@hookspec
def segpipe_solvers() -> Sequence[type[Solver]]:
    """Solvers find models and labels."""
    raise NotImplementedError


@hookspec
def segpipe_codecs() -> Sequence[type[Codec]]:
    """Codecs turn an image into bytes and back."""
    raise NotImplementedError


@hookspec
def segpipe_tasks() -> Sequence[type[Task]]:
    """Tasks turn an input into sites, and a solution into files and figures."""
    raise NotImplementedError
