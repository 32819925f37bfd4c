"""Whether the objects in an image are its bright parts or its dark ones."""

from typing import NamedTuple

import numpy as np

from segpipe.arrays import Bools, Floats
from segpipe_plugins.data_terms.blobs.grid import Grid, otsu, reduced, sides_of_faces

PLANES = 4  # So many planes of a volume vote,
ENOUGH_PIXELS = 20_000  # or as many as it takes to have these.
SMALLEST_LEVEL = 12  # Pixels across the coarsest image that votes on convexity.
DECISIVE = 0.6  # The gaps between packed discs are never more convex than this.
CLEAR_VOTE = 0.1  # A random texture's convexity is within this of 0,
CHANCE = 10  # or in a small image, this over its side.
DETAIL = 12  # In pixels: the sigma of the blur that takes the lighting out of the skewness.
COVER = 0.45  # The least share of the image that packed grains cover,
FEWEST_GRAINS = 8  # and their least number.
STRETCHED = 2.2  # Most grains have at most so many times the area of the discs within them.
# The depth summed over the necks between grains, for each pixel of them, is up to 0.1 for packed
# discs, and from 0.16 for the background of crowded nuclei. The limit is this,
NARROW_NECKS = 0.22
NECKS_PER_VOTE = 0.2  # less so many times the convexity of the gaps.


class Verdict(NamedTuple):
    is_bright: bool
    is_shaped: bool = True  # Whether either side is more convex than it would be by chance.
    is_packed: bool = False  # Whether the objects are grains that fill most of the image.


def polarity_of(grid: Grid, grey: Floats, mask: Bools) -> Verdict:
    if grey.ndim == 3:  # Its most varied planes, one below another, stand for a volume.
        count = max(PLANES, ENOUGH_PIXELS // grey[0].size)
        chosen = np.sort((grey.std(axis=(1, 2)) * mask.mean(axis=(1, 2))).argsort()[-count:])
        grid = Grid(tuple(each / min(grid.spacing[1:]) for each in grid.spacing[1:]))
        grey, mask = np.concatenate(grey[chosen]), np.concatenate(mask[chosen])
    vote = _convexity(grid, grey, mask)
    if abs(vote) > DECISIVE:
        return Verdict(vote > 0)
    smooth = grid.blur(grey, 1)
    bright = smooth > otsu(smooth[mask])
    share = float(bright[mask].mean())
    is_clear = abs(vote) > max(CLEAR_VOTE, CHANCE / float(mask.sum()) ** 0.5)
    # The gaps between packed grains blur into convex spots, which would pass for the objects.
    grains_are_bright = vote < 0 if is_clear else share > 0.5
    cover = share if grains_are_bright else 1 - share
    grains = (bright == grains_are_bright) & mask
    if cover > (COVER if is_clear else 1 - COVER) and _is_packed(grid, grains, abs(vote)):
        return Verdict(grains_are_bright, is_packed=True)
    if is_clear:
        return Verdict(vote > 0)
    # Straight edges give no vote, and rare objects little. They do skew the fine detail.
    detail = (smooth - grid.blur(smooth, DETAIL))[mask].astype(float)
    skew = np.dot(detail * detail, detail) / detail.size / (detail.std() ** 3 or 1)
    return Verdict(bool(vote + CLEAR_VOTE * np.clip(skew, -1, 1) >= 0), is_shaped=False)


def _convexity(grid: Grid, grey: Floats, mask: Bools) -> float:
    """From 1 if all edges curve around their bright side to -1 if all do around their dark side.

    Objects are convex along most of their outline, so this tells them from the background where
    the share of bright pixels does not.
    """
    votes = total = 0.0
    shape, counted = grey.shape, mask.astype(np.float32)
    level, scale = grid, 1
    while scale == 1 or min(grey.shape) >= SMALLEST_LEVEL:
        grey = level.blur(grey, scale)
        slopes = [level.slope(grey, axis) for axis in range(grey.ndim)]
        squares = sum(slope * slope for slope in slopes)
        lengths = np.sqrt(squares) + np.finfo(np.float32).tiny
        bends = sum(level.slope(slope / lengths, axis) for axis, slope in enumerate(slopes))
        weights = squares * counted
        # The factor gives a sharp edge the same weight at every scale.
        votes -= scale * float(np.mean(np.sign(bends) * weights))
        total += scale * float(np.mean(weights))
        scale *= 2
        factors = np.clip(scale / np.array(level.spacing), 1, 2)
        grey, counted = reduced(grey, factors), reduced(counted, factors)
        level = Grid(tuple((np.multiply(grid.spacing, shape) / grey.shape).tolist()))
    return votes / (total or 1)


def _is_packed(grid: Grid, inside: Bools, gaps_vote: float) -> bool:
    """Whether these pixels form many compact cells that are all but separate."""
    depth = grid.depth(inside)
    hills, radii = grid.balls(depth, inside)
    area = float(inside.sum())
    areas = np.bincount(hills[inside] - 1)
    compact = areas < STRETCHED * grid.ball(1) * radii**2
    if compact.sum() < FEWEST_GRAINS or areas[compact].sum() < area / 2:
        return False
    necks = 0.0
    for spacing, (near, far) in zip(grid.spacing, sides_of_faces(inside.ndim), strict=True):
        between = (hills[near] != hills[far]) & inside[near] & inside[far]
        necks += float(depth[near][between].sum()) / spacing
    return necks < (NARROW_NECKS - NECKS_PER_VOTE * gaps_vote) * area
