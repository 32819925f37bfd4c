"""A network's output as probabilities, and the things in it that it is sure of."""

import numpy as np

from segpipe import SegpipeError
from segpipe.arrays import Array, Floats, Ints
from segpipe.imaging import enlarge, enlarge_smoothly, highest

OVERSHOOT = 0.1  # Resampling takes probabilities this far beyond 0 and 1.
SURE = 0.9
THIN = 3  # In pixels at the working size: the radius under which smoothing may erase a part.
LEAST_LENGTH = 6  # In such radii. A shorter part is a corner.
LEAST_AREA = 12  # In the probabilities' own pixels. Anything smaller is a speck.


def as_probabilities(values: Array, shape: tuple[int, ...]) -> Floats:
    """(..., K) from probabilities on any scale or from logits. One channel is that of label 2."""
    if values.ndim not in (len(shape), len(shape) + 1) or not _is_like(values.shape, shape):
        first = values.ndim > len(shape) and _is_like(values.shape[-len(shape) :], shape)
        raise SegpipeError(
            f"the probabilities have shape {values.shape}, and the image {shape}; "
            + (
                "move the classes' axis to the end, and drop any for a batch"
                if first
                else "they must have its proportions, and then an axis for the classes"
            )
        )
    if np.isnan(values).any() or np.isposinf(values).any():
        raise SegpipeError("the probabilities hold NaN or infinity")
    shares = values.astype(np.float32).reshape(*values.shape[: len(shape)], -1)
    if shares.shape[-1] == 1 or (shares.shape[-1] == 3 and (shares == shares[..., :1]).all()):
        own = _of_one_class(shares[..., :1])
        return np.concatenate([1 - own, own], axis=-1)
    sums = shares.sum(axis=-1)
    is_scaled = shares.max() <= 1 + OVERSHOOT or np.ptp(sums) <= OVERSHOOT * sums.max()
    if shares.min() < -OVERSHOOT * max(float(shares.max()), 0) or not (
        is_scaled or values.dtype.kind == "u"
    ):
        shares = np.exp(shares - shares.max(axis=-1, keepdims=True))
    shares = shares.clip(0)
    return np.asarray(shares / np.maximum(shares.sum(axis=-1, keepdims=True), 1e-30))


def _of_one_class(values: Floats) -> Floats:
    """From a mask, a probability out of 1, 100, 255 or 65535, or a logit."""
    from scipy.special import expit

    low, high = float(values.min()), float(values.max())
    if low >= -OVERSHOOT and high <= 1 + OVERSHOOT:
        return values.clip(0, 1)
    if low < 0:
        return np.asarray(expit(values))
    if low < high and ((values == low) | (values == high)).all():
        return np.asarray(values == high, np.float32)
    if high < 50:
        raise SegpipeError("these look like labels, not probabilities; give each class a channel")
    return values / np.float32(next((top for top in (100, 255) if high <= top), 65535))


def keep_sure_things(labels: Ints, shares: Floats, reduction: float) -> None:
    """Draw in the long thin parts that the network is sure of, and the things that were lost."""
    from scipy.ndimage import find_objects
    from skimage.measure import label

    radius = max(1, round(THIN * reduction * shares.shape[-2] / labels.shape[-1]))
    best = shares.argmax(axis=-1)[..., None].astype(np.float32) + 1
    sure = (best[..., 0] * (shares.max(axis=-1) >= SURE)).astype(np.int32)
    cores = (highest(best, radius) == -highest(-best, radius)).astype(np.float32)
    # A core's square holds one label, so whatever lies within its radius is thick.
    parts = label(sure * (highest(cores, radius)[..., 0] == 0))
    lengths = [max(span.stop - span.start for span in box) for box in find_objects(parts)]
    things = label(sure)
    areas = np.bincount(things.ravel())
    lost = np.bincount(things[enlarge(labels, sure.shape) != sure], minlength=len(areas))
    # A sliver along a round boundary is long too, but stays close to the cores.
    sticks_out = np.bincount(
        parts[highest(cores, 2 * radius)[..., 0] == 0], minlength=len(lengths) + 1
    )
    kept = ((np.array([0, *lengths]) > LEAST_LENGTH * radius) & (sticks_out > 0))[parts]
    kept |= ((areas >= LEAST_AREA) & (2 * lost > areas))[things]
    for own in np.unique(sure[kept & (sure > 0)]):
        labels[enlarge_smoothly((kept & (sure == own))[..., None], labels.shape)[..., 0] > 0.5] = (
            own
        )


def _is_like(own: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    """Whether its rows and columns have the image's proportions, within rounding."""
    sides, plane = np.array(own[: len(shape)][-2:]), np.array(shape[-2:])
    return bool((abs(sides - plane * sides.max() / plane.max()) <= 1 + 0.02 * sides).all())
