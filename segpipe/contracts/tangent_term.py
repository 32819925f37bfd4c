"""Data terms under which each site has a tangent line or plane of its own."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from segpipe.arrays import Floats
from segpipe.contracts.data_term import DataTerm


class TangentTerm(DataTerm):
    """A tangent is a row of slopes and a constant: its *height* at a position p is row . (p, 1).

    That is a disparity, or a signed distance. A row of NaN marks an outlier. Methods take and give
    (sites, dimensions + 1) tangents, for the sites that the term was prepared on.
    """

    kind: ClassVar[str] = "data term"

    @abstractmethod
    def first_tangents(self, rng: np.random.Generator) -> Floats:
        """A tangent for each site, to start from."""

    @abstractmethod
    def own_costs(self, tangents: Floats) -> Floats:
        """Each site's cost in bits under its own tangent. It is finite."""

    @abstractmethod
    def suggest(self, tangents: Floats, progress: float, rng: np.random.Generator) -> Floats:
        """A proposal for each site; best, one for all of a cell. `progress` runs from 0 to 1."""
