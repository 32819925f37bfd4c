"""What the `classify` solver and the `segment` task ask of a data term that has classes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from segpipe import DataTerm, Energy, Model
from segpipe.arrays import Floats, Ints
from segpipe.capabilities import Capability
from segpipe_plugins.data_terms.shading.layout import Layout

Labelling = Callable[[list[Model]], Ints]  # Gives a label for each site under these models.


@dataclass(frozen=True, eq=False)
class Request:
    """What is known of the classes beforehand."""

    count: int | None = None
    means: Floats | None = None  # (classes, bands), in the samples' units.
    refit: bool = False  # Whether it is the means that are wanted, so that those are only a start.
    layout: Layout | None = None  # Unless the sites are the whole image.
    fitted: Sequence[Model] = ()  # To other sites of the same image. Nothing is then left to fit.


class ClassPool(Protocol):
    """Gathers each image's `class_sample`, and finds the means that a batch shares."""

    def add(self, sample: Any, rng: np.random.Generator) -> None: ...

    def means(
        self,
        count: int | None,
        label_bits: float,
        refitted: Callable[[int, Floats], Floats],
        rng: np.random.Generator,
    ) -> Floats: ...


class Classes(Capability):
    """A few models for the whole image, whose costs at a site may depend on its neighbours."""

    def fit_classes(
        self, labelling: Labelling, label_bits: float, rng: np.random.Generator
    ) -> list[Model]:
        """A model for each class. A further class must save each site `label_bits`."""
        raise self.lacking()

    def class_costs(self, models: Sequence[Model]) -> Floats:
        """The (sites, classes) costs of those models, in single precision."""
        raise self.lacking()

    def beside_neighbours(self, models: Sequence[Model], shares: Floats) -> list[Model]:
        """The models, given each site's (sites, classes) probabilities."""
        return list(models)

    def first_temperature(self, models: Sequence[Model]) -> float:
        """A divisor of the costs at which a search does not yet stick, from 1 up."""
        return 1.0

    def asked_for(self, request: Request) -> DataTerm:
        """The same term, which finds the classes that are requested."""
        raise self.lacking()

    def without_sites(self, models: Sequence[Model]) -> list[Model]:
        """The models without what they hold for each site, for a request's `fitted`."""
        return list(models)

    def class_sample(self, label_bits: float, rng: np.random.Generator) -> Any:
        """What the image gives to a batch's pool."""
        raise self.lacking()

    def class_pool(self, images: int) -> ClassPool:
        """An empty pool for so many images."""
        raise self.lacking()


def label_bits(energy: Energy) -> float:
    """What one more label costs for each site."""
    model = energy.term.fit(energy.samples[:1], np.ones(1))
    return float(energy.label_costs([model]).totals()[0] / len(energy))
