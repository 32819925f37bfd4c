import numpy as np
from pydantic import NonNegativeFloat

from segpipe import Regularizer, Sites
from segpipe.arrays import Floats, Ints
from segpipe_plugins.data_terms.blobs.foreground import Foreground
from segpipe_plugins.data_terms.blobs.grid import sides_of_faces

DEPTH_POWER = 0.7  # How fast a boundary's cost grows with its distance from the background.
VALLEY_REACH = 0.6  # In radii: half the width of the widest valley that is a seam.
INTERIOR = 0.5  # In radii: the depth from which valleys count as the objects' own texture.
USUAL_TEXTURE = 0.02  # The mean depth of those valleys in fluorescent nuclei, over the brightness.
PLAIN_TEXTURE = 0.05  # Added to that, so that the seams of smooth objects do not count without end.
# Stacks are blurred most along their depth, so that objects touch over far wider necks than in a
# plane. The factor is fitted to one stack of nuclei, and to synthetic rods that must stay whole.
IN_VOLUMES = 0.2


class Seams(Regularizer):
    """A boundary between two objects, which is cheap across a narrow neck or along a dark seam.

    With r the typical radius, an edge of the foreground costs weight x r x (depth / r)^0.7 x
    exp(-evidence), where depth is its distance from the background. The evidence sums four cues,
    and counts for less in objects with much texture. An object's outline costs nothing.
    """

    name = "seams"

    weight: NonNegativeFloat = 1.8
    """The bits for an edge at the centre of a plain object, for each pixel of the typical radius.
    More joins more pieces."""
    neck: NonNegativeFloat = 4.0
    """The evidence where the depth dips by one radius, as it does between two notches in an
    outline. More splits objects that overlap further."""
    darkness: NonNegativeFloat = 3.0
    """The evidence at a pixel that has lost all of the brightness nearby. More splits more."""
    valley: NonNegativeFloat = 5.0
    """The evidence in a narrow valley that is as dark as the background. More splits more."""
    slope: NonNegativeFloat = 0.6
    """The evidence where the brightness would fall to the background's within one radius. More
    splits dim objects from bright ones."""

    def edges(self, sites: Sites) -> Ints:
        inside = Foreground.in_use(sites).depth > 0
        numbers = sites.spread(np.arange(len(sites), dtype=np.uint32))
        pairs = []
        for near, far in sides_of_faces(inside.ndim):
            both = inside[near] & inside[far]
            pairs.append(np.column_stack([numbers[near][both], numbers[far][both]]))
        return np.concatenate(pairs)

    def edge_weights(self, sites: Sites, edges: Ints) -> Floats:
        """For the edges in the order that `edges` lists them."""
        found = Foreground.in_use(sites)
        inside, costs = found.depth > 0, self._costs(found)
        weights = [
            (costs[near] * costs[far])[inside[near] & inside[far]] / spacing
            for spacing, (near, far) in zip(
                found.grid.spacing, sides_of_faces(inside.ndim), strict=True
            )
        ]
        scale = self.weight * found.radius * (IN_VOLUMES if inside.ndim == 3 else 1)
        return scale * np.sqrt(np.concatenate(weights))

    def _costs(self, found: Foreground) -> Floats:
        """For each pixel. An edge takes the geometric mean of its two."""
        grid, radius, brightness = found.grid, found.radius, found.brightness
        reach = VALLEY_REACH * radius
        valleys = grid.valleys(brightness, reach) / found.peaks
        interior = valleys[found.depth > INTERIOR * radius]
        texture = float(interior.mean()) if interior.size else USUAL_TEXTURE
        slopes = np.sqrt(sum(grid.slope(brightness, axis) ** 2 for axis in range(brightness.ndim)))
        falls = self.darkness * (found.peaks - brightness) + self.slope * radius * slopes
        evidence = falls / found.peaks + self.valley * valleys
        evidence += self.neck / radius * grid.valleys(found.depth, reach)
        evidence *= (USUAL_TEXTURE + PLAIN_TEXTURE) / (texture + PLAIN_TEXTURE)
        return np.asarray((found.depth / radius) ** DEPTH_POWER * np.exp(-evidence))
