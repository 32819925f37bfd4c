import numpy as np
from class_scenes import error
from scipy.ndimage import gaussian_filter
from skimage.filters import threshold_multiotsu, threshold_sauvola

SIGMAS = 0, 0.5, 0.75, 1, 1.5, 2
WINDOWS, SAUVOLA_KS = (15, 25, 51, 101), (0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5)


def peers(image, truth):
    """The least error of multi-Otsu and of Sauvola, each after the smoothing that suits it."""
    otsu, sauvola, count = [], [1.0], truth.max()
    for sigma in SIGMAS:
        smooth = gaussian_filter(image.astype(np.float32), sigma)
        levels = threshold_multiotsu(smooth[truth > 0], count, 256 if count < 4 else 128)
        otsu.append(error(1 + np.digitize(smooth, levels), truth))
        for window in WINDOWS if count == image.ndim == 2 and sigma <= 1 else ():
            for k in SAUVOLA_KS:
                level = threshold_sauvola(smooth, window, k, r=128)
                sauvola.append(error(1 + (smooth > level), truth))
    return min(otsu), min(sauvola)
