"""What the results of the short functions share."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from segpipe.graphcut.problem import EnergyParts

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Result(ABC):
    """A result that a notebook shows as its figure."""

    history: list[EnergyParts]

    @abstractmethod
    def figure(self) -> Figure:
        """A matplotlib figure of the result."""

    @property
    def energy(self) -> EnergyParts:
        """The last energy, by term."""
        return self.history[-1]

    def energies(self) -> list[float]:
        """The total after each iteration."""
        return list(map(float, self.history))

    def energy_figure(self) -> Figure:
        """A plot of the energy by term and by iteration."""
        from segpipe.report.figures import energy_by_iteration

        return energy_by_iteration(self.history)

    def _repr_png_(self) -> bytes:
        from segpipe.report.figures import render

        return render(self.figure())
