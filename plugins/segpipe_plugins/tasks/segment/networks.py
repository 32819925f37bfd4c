"""A network's output as probabilities, and the thin things in it that it is sure of."""

import numpy as np

from segpipe import SegpipeError
from segpipe.arrays import Array, Floats, Ints
from segpipe.imaging import enlarge_smoothly, highest

SURE = 0.9
THIN = 3  # In pixels at the working size: the radius under which smoothing may erase a thing.
LEAST_LENGTH = 3  # In such radii, on each side. Anything shorter is a speck, or a corner.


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
    if values.dtype.kind in "iu" and (top := values.max()) > 1:
        if shares.shape[-1] == 1 and top < 128:
            raise SegpipeError(
                "these look like labels, not probabilities; give a channel for each class"
            )
        shares /= np.iinfo(values.dtype).max if values.dtype.kind == "u" else 1
    sums = shares.sum(axis=-1, keepdims=True)
    is_logit = shares.min() < 0 or (
        shares.max() > 1 + 1e-3 and (shares.shape[-1] == 1 or np.ptp(sums) > 0.02 * sums.max())
    )
    if shares.shape[-1] == 1:
        shares = np.concatenate(
            [np.zeros_like(shares) if is_logit else 1 - shares, shares], axis=-1
        )
    if is_logit:
        shares = np.exp(shares - shares.max(axis=-1, keepdims=True))
    return np.asarray(shares / np.maximum(shares.sum(axis=-1, keepdims=True), 1e-30))


def thin_things(shares: Floats, shape: tuple[int, ...], reduction: float) -> Ints:
    """A label from 1 at each pixel of a long, thin and sure thing; and elsewhere 0."""
    from scipy.ndimage import find_objects, label

    radius = max(1, round(THIN * reduction * shares.shape[-2] / shape[-1]))
    best = shares.argmax(axis=-1)[..., None].astype(np.float32)
    cores = highest(best, radius) == -highest(-best, radius)
    sure = shares.max(axis=-1) >= SURE
    things = np.zeros(shape, np.int32)
    for own in np.unique(best[..., 0][sure & ~cores[..., 0]]).astype(int):
        thick = highest((cores & (best == own)).astype(np.float32), radius)[..., 0] > 0
        pieces = label(sure & (best[..., 0] == own) & ~thick, np.ones((3,) * len(shape)))[0]
        lengths = [max(span.stop - span.start for span in box) for box in find_objects(pieces)]
        kept = np.array([0, *lengths]) > 2 * LEAST_LENGTH * radius
        if kept.any():
            things[enlarge_smoothly(kept[pieces][..., None], shape)[..., 0] > 0.5] = own + 1
    return things


def _is_like(own: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    """Whether the first axes have the image's proportions, within rounding."""
    sides = np.array(own[: len(shape)])
    return bool(
        (abs(sides - np.multiply(shape, sides.max() / max(shape))) <= 1 + 0.02 * sides).all()
    )
