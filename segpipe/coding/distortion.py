"""How far a decoded image is from its original."""

import math

import cv2
import numpy as np

from segpipe.arrays import Array

SSIM_WINDOW = 11


def squared_error(original: Array, decoded: Array) -> float:
    """Summed over the pixels and channels of two 8-bit or 16-bit images."""
    return cv2.norm(np.ascontiguousarray(original), np.ascontiguousarray(decoded), cv2.NORM_L2SQR)


def psnr(original: Array, decoded: Array) -> float:
    """In dB, from one mean squared error over all channels; `inf` if the two are equal."""
    error = squared_error(original, decoded)
    peak = np.iinfo(original.dtype).max
    return 10 * math.log10(peak**2 * original.size / error) if error else math.inf


def ssim(original: Array, decoded: Array) -> float:
    """Wang et al.'s, with their Gaussian window; the mean over (height, width, channels)."""
    from skimage.metrics import structural_similarity

    if min(original.shape[:2]) < SSIM_WINDOW:
        return math.nan
    options = {"gaussian_weights": True, "use_sample_covariance": False, "channel_axis": 2}
    peak = np.float32(np.iinfo(original.dtype).max)
    return float(structural_similarity(original / peak, decoded / peak, data_range=1, **options))
