"""How far a decoded image is from its original."""

import math

import cv2
import numpy as np

from segpipe.arrays import Array

SSIM_WINDOW = 11


def squared_error(original: Array, decoded: Array) -> float:
    """The squared difference of two 8-bit or 16-bit images, summed over pixels and channels."""
    return cv2.norm(np.ascontiguousarray(original), np.ascontiguousarray(decoded), cv2.NORM_L2SQR)


def peak(colours: Array) -> int:
    """The peak for an image's PSNR: 2^B - 1 for the fewest bits B, from 8 up, that span it.

    A 16-bit file often holds 10 or 12 bits, and an error must be judged against those.
    """
    span = int(np.ptp(colours)) if colours.itemsize > 1 else 0
    return (1 << max(span.bit_length(), 8)) - 1


def black(colours: Array) -> int:
    """An image's black level: zero, or its least value if its greatest is above `peak`."""
    return 0 if colours.itemsize == 1 or colours.max() <= peak(colours) else int(colours.min())


def psnr(original: Array, decoded: Array) -> float:
    """The peak signal-to-noise ratio in dB over all channels, or `inf` for equal images."""
    error = squared_error(original, decoded)
    return 10 * math.log10(peak(original) ** 2 * original.size / error) if error else math.inf


def ssim(original: Array, decoded: Array) -> float:
    """Wang et al.'s mean structural similarity of two (height, width, channels) images."""
    from skimage.metrics import structural_similarity

    if min(original.shape[:2]) < SSIM_WINDOW:
        return math.nan
    options = {"gaussian_weights": True, "use_sample_covariance": False, "channel_axis": 2}
    low, top = np.float32(black(original)), np.float32(peak(original))
    scaled = ((each - low) / top for each in (original, decoded))
    return float(structural_similarity(*scaled, data_range=1, **options))
