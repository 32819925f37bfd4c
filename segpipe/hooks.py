"""The six pluggy hooks. Each returns a list of plugin classes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from segpipe import Codec, DataTerm, Feature, Regularizer, Solver, Task

hookspec = pluggy.HookspecMarker("segpipe")
hookimpl = pluggy.HookimplMarker("segpipe")
"""Marks a function, such as `segpipe_data_terms`, that returns a file's plugin classes."""


@hookspec
def segpipe_features() -> Sequence[type[Feature]]:
    """Features turn an image into other values for each pixel."""
    raise NotImplementedError


@hookspec
def segpipe_data_terms() -> Sequence[type[DataTerm]]:
    """Data terms fit a model to weighted samples, and give each sample its cost."""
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
