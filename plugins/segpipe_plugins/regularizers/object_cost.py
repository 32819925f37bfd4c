from collections.abc import Sequence

from pydantic import NonNegativeFloat

from segpipe import DataTerm, Model, Regularizer, Sites
from segpipe_plugins.data_terms.blobs.foreground import Foreground


class ObjectCost(Regularizer):
    """A label cost in proportion to the area of the image's typical object.

    It decides whether two pieces that touch are one object, and whether a faint speck is any.
    """

    name = "object_cost"

    cost: NonNegativeFloat = 0.15
    """The bits for each label, for each pixel of a typical object. More gives fewer objects."""

    def label_costs(self, models: Sequence[Model], term: DataTerm, sites: Sites) -> float:
        return self.cost * Foreground.in_use(sites).area
