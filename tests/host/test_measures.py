import numpy as np
import pytest
from skimage import metrics

from segpipe.coding.distortion import psnr
from segpipe.report.curves import Curve, bd_rate
from segpipe.report.scores import score


def test_scores_match_their_definitions():
    rng = np.random.default_rng(0)
    found, truth = rng.integers(4, size=(9, 8)), rng.integers(3, size=(9, 8)) * 5
    overlaps = [
        [
            ((found == f) & (truth == t)).sum() / ((found == f) | (truth == t)).sum()
            for f in range(4)
        ]
        for t in (0, 5, 10)
    ]
    agree = np.equal.outer(found.ravel(), found.ravel()) == np.equal.outer(
        truth.ravel(), truth.ravel()
    )
    scores = score(found, truth[None])
    assert scores.covering == pytest.approx(np.max(overlaps, axis=1)[truth // 5].mean())
    assert scores.pri == pytest.approx(agree[np.triu_indices(72, 1)].mean())
    assert scores.vi == pytest.approx(metrics.variation_of_information(found, truth).sum())


def test_psnr_matches_scikit_image():
    a, b = np.random.default_rng(0).integers(65536, size=(2, 5, 6, 3), dtype=np.uint16)
    assert psnr(a, b) == pytest.approx(metrics.peak_signal_noise_ratio(a, b))
    assert psnr(a, a) == np.inf


def test_bd_rate_is_the_ratio_of_rates_where_the_curves_overlap():
    def curve(factor, qualities):
        return Curve([factor * 2 ** (quality / 6) for quality in qualities], qualities)

    assert bd_rate(curve(0.8, [28, 33, 37, 45]), curve(1, [25, 30, 35, 40])) == pytest.approx(-0.2)
    assert bd_rate(curve(1, [39, 45]), curve(1, [25, 40])) is None
    assert bd_rate(curve(1, [np.inf]), curve(1, [25, 40])) is None
