"""How well a result agrees with the truth."""

from typing import NamedTuple

import numpy as np

from segpipe.arrays import Array, Floats, Ints
from segpipe.errors import SegpipeError


class Scores(NamedTuple):
    """The BSDS500 benchmark's scores of regions."""

    covering: float  # Each true region's best overlap with a found one, weighted by its area.
    pri: float  # Probabilistic Rand index: the share of pixel pairs on which the two agree.
    vi: float  # Variation of information, in bits; lower is better.

    def __str__(self) -> str:
        return "covering {:.3f}, PRI {:.3f}, VI {:.2f}".format(*self)


class ObjectScores(NamedTuple):
    """A found object matches a true one if their intersection is over half of their union."""

    f1: float
    precision: float  # The share of the found objects that match.
    recall: float  # The share of the true ones that do.
    mean_iou: float  # Of the matches.

    def __str__(self) -> str:
        return "F1 {:.3f}, precision {:.3f}, recall {:.3f}".format(*self)


class FitScores(NamedTuple):
    """The score of labelled points."""

    misclassification: float  # The share that is wrong under the best matching of labels.


class StereoScores(NamedTuple):
    """Middlebury's scores, over the pixels whose true disparity is known."""

    bad_1: float  # The share that is off by more than one pixel.
    bad_half: float  # The share that is off by more than half a pixel.
    mean_error: float  # In pixels.

    @classmethod
    def of(cls, disparity: Floats, truth: Floats) -> StereoScores:
        """The truth is NaN or infinite where it is not known."""
        if truth.shape != disparity.shape:
            raise SegpipeError(
                f"the truth has shape {truth.shape}, and the views {disparity.shape}"
            )
        if not len(errors := abs(disparity - truth)[np.isfinite(truth)]):
            raise SegpipeError("the truth has no known disparity")
        return cls(float(np.mean(errors > 1)), float(np.mean(errors > 0.5)), float(errors.mean()))


def score(labels: Ints, truths: Ints) -> Scores:
    """The mean over `truths`, whose first axis lists them. Each distinct value is one region."""
    found = np.unique(labels.ravel(), return_inverse=True)[1]
    return Scores(*np.mean([_against(found, truth.ravel()) for truth in truths], axis=0).tolist())


def score_objects(labels: Ints, truths: Ints) -> ObjectScores:
    """The mean over `truths`. 0 is the background, and a truth of two values is taken as a mask."""
    return ObjectScores(*np.mean([_by_object(labels, truth) for truth in truths], axis=0).tolist())


def misclassification(labels: Ints, truth: Array) -> float:
    """The share of the points that are wrong under the best one-to-one matching of labels."""
    from scipy.optimize import linear_sum_assignment

    found, true = (np.unique(each, return_inverse=True)[1] for each in (labels, truth))
    shared = np.zeros((found.max() + 1, true.max() + 1))
    np.add.at(shared, (found, true), 1)
    return float(1 - shared[linear_sum_assignment(shared, maximize=True)].sum() / len(labels))


def _overlaps(found: Ints, truth: Ints) -> tuple[Ints, Ints, Floats, Floats]:
    """For each pair of labels that meet: the true one, the found one, their shared area and IoU."""
    found_areas, true_areas = np.bincount(found), np.bincount(truth)
    pairs, shared = np.unique(truth * np.int64(len(found_areas)) + found, return_counts=True)
    true_of, found_of = np.divmod(pairs, len(found_areas))
    return (
        true_of,
        found_of,
        shared * 1.0,
        shared / (true_areas[true_of] + found_areas[found_of] - shared),
    )


def _against(found: Ints, truth: Ints) -> Scores:
    truth = np.unique(truth, return_inverse=True)[1]
    found_areas, true_areas = np.bincount(found) * 1.0, np.bincount(truth) * 1.0
    true_of, found_of, shared, overlaps = _overlaps(found, truth)
    best = np.maximum.reduceat(overlaps, true_of.searchsorted(range(len(true_areas))))
    split_pairs = (true_areas**2).sum() + (found_areas**2).sum() - 2 * (shared**2).sum()
    bits = np.log2(true_areas[true_of] / shared) + np.log2(found_areas[found_of] / shared)
    return Scores(
        np.average(best, weights=true_areas),
        1 - split_pairs / max(1, len(found) * (len(found) - 1)),
        np.average(bits, weights=shared),
    )


def _by_object(labels: Ints, truth: Ints) -> ObjectScores:
    from skimage.measure import label

    values, numbers = np.unique(np.append(truth, 0), return_inverse=True)
    numbers = (numbers[:-1] + 1) * (truth.ravel() != 0)
    numbers = label(truth != 0).ravel() if len(values) == 2 else numbers
    true_of, found_of, _, overlaps = _overlaps(labels.ravel(), numbers)
    matches = overlaps[(true_of > 0) & (found_of > 0) & (overlaps > 0.5)]
    found, true = (len(np.unique(each[each > 0])) for each in (found_of, true_of))
    shares = (len(matches) / count if count else 1.0 for count in ((found + true) / 2, found, true))
    return ObjectScores._make([*shares, matches.mean() if len(matches) else 0.0])
