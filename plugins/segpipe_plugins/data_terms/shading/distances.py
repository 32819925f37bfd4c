"""Distances between values, in which noise counts the same in every direction."""

import numpy as np

from segpipe.arrays import Floats, Ints


def whitening(covariance: Floats) -> Floats:
    """The matrix that gives rows of this covariance a unit one."""
    return np.linalg.inv(np.linalg.cholesky(covariance)).T


def squared_distances(values: Floats, means: Floats) -> Floats:
    """(means, values)"""
    errors = values.T - means[..., None]
    return np.asarray(np.einsum("mbv,mbv->mv", errors, errors))


def nearest(values: Floats, means: Floats) -> Ints:
    """The number of each value's nearest mean."""
    return np.asarray(squared_distances(values, means).argmin(axis=0))


def least_step(means: Floats) -> Floats:
    """The difference between the two nearest means. For a lone one, it is zero."""
    squares = squared_distances(means, means)
    np.fill_diagonal(squares, np.inf)
    first, second = np.unravel_index(squares.argmin(), squares.shape)
    return np.asarray(means[first] - means[second])


def separation(means: Floats) -> float:
    """The length of that difference."""
    return float(np.linalg.norm(least_step(means)))
