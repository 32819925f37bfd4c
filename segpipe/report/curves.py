"""Rate-distortion curves and how they compare."""

import math
from typing import NamedTuple

import numpy as np

from segpipe.arrays import Array

# Curves that share a narrower range of PSNR than this get no BD-rate: it would say too little.
LEAST_OVERLAP_DB = 2.0


class Curve(NamedTuple):
    """One codec's rates and qualities on one image."""

    bpp: list[float]
    psnr: list[float]
    counted_bpp: list[float] | None = None  # The energy's own description length.
    ssim: list[float] | None = None
    images: tuple[str, ...] = ()  # A digest of each image's pixels, where they are known.


def bd_rate(curve: Curve, anchor: Curve) -> float | None:
    """Bjontegaard's delta: how much larger the curve's files are at equal PSNR, as a fraction.

    It is the mean difference in log rate over the PSNRs that both reach, with monotone cubics
    through the points that no other point beats.
    """
    from scipy.interpolate import PchipInterpolator

    fronts = _front(curve), _front(anchor)
    if min(map(len, fronts)) < 2:
        return None
    low, high = max(front[0, 0] for front in fronts), min(front[-1, 0] for front in fronts)
    if high - low < LEAST_OVERLAP_DB:
        return None
    mine, theirs = (PchipInterpolator(*front.T).integrate(low, high) for front in fronts)
    return math.expm1((mine - theirs) / (high - low))


def _front(curve: Curve) -> Array:
    """(PSNR, log rate) rows that rise in both."""
    front: list[tuple[float, float]] = []
    for bpp, loss in sorted((bpp, -psnr) for bpp, psnr in zip(curve.bpp, curve.psnr, strict=True)):
        if math.isfinite(loss) and (not front or -loss > front[-1][0]):
            front.append((-loss, math.log(bpp)))
    return np.array(front)
