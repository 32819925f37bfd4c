"""A tangent for each point from a parabola or paraboloid through its neighbours.

A plane through them would cut inside a curved surface, and so shrink it.
"""

import numpy as np

from segpipe import parallel
from segpipe.arrays import Floats, Ints
from segpipe.jit import inline, kernel

CHUNK = 4096
AGREEING = 0.85  # The least cosine between the normals of a point and of a neighbour that it heeds.
CUTOFF = 3.5  # In sigmas: a neighbour further from the fit has no weight.
TURNS = 3


def local_fits(
    points: Floats, nearest: Ints, tangents: Floats | None, sigma: float, curved: bool = True
) -> tuple[Floats, Floats]:
    """The tangent for each row of neighbours at its first, and their robust spread about the fit.

    Given the present `tangents`, a point heeds only the inliers that face its own way. With a
    `sigma` of 0, each fit finds its own.
    """

    def fit(start: int) -> tuple[Floats, Floats]:
        rows = nearest[start : start + CHUNK]
        offsets = points[rows] - points[rows[:, :1]]
        heeded = np.ones(rows.shape)
        if tangents is not None:
            normals = tangents[:, :-1][rows]
            facing = abs(normals @ normals[:, 0, :, None])[..., 0]
            known = np.isfinite(normals[..., 0])
            heeded = 1e-6 + np.where(known[:, :1], facing > AGREEING, known)
        return _fit(offsets, heeded, points[rows[:, 0]], sigma, curved)

    parts = parallel.each(fit, range(0, len(nearest), CHUNK))
    return np.vstack([part[0] for part in parts]), np.concatenate([part[1] for part in parts])


def _fit(
    offsets: Floats, heeded: Floats, origins: Floats, sigma: float, curved: bool
) -> tuple[Floats, Floats]:
    radius = np.sqrt(np.square(offsets[:, -1]).sum(axis=1))[:, None] + 1e-300
    offsets, size = offsets / radius[..., None], offsets.shape[2]
    weights = heeded
    means = weights[:, None] @ offsets / weights.sum(axis=1)[:, None, None]
    axes = np.linalg.eigh(((offsets - means) * weights[..., None]).mT @ (offsets - means))[1]
    local = offsets @ axes  # The height over the flat fit comes first.
    count = size + curved * (size * (size - 1) // 2)
    sums = np.empty((len(local), count, count + 1))
    errors: Floats = np.empty(weights.shape)
    for turn in range(TURNS):
        _normal_equations(local, weights, np.empty(count + 1), sums)
        surfaces = np.linalg.solve(sums[..., :-1] + 1e-6 * np.eye(count), sums[..., -1:])[..., 0]
        _errors(local, surfaces, np.empty(count + 1), errors)
        if not sigma or not turn:
            total = errors.shape[1]
            median = np.partition(errors, total // 2, axis=1)[:, total // 2, None]
            spreads = 1.48 * median * np.sqrt(total / max(total - count, 1))
        noise = np.maximum(sigma / radius, spreads / 2**turn) if sigma else 1.3 * spreads
        limit = CUTOFF * noise + 1e-12
        weights = heeded * (np.maximum(1 - np.square(errors / limit), 0) + 1e-6)
    normals = np.column_stack([np.ones(len(local)), -surfaces[:, 1:size]])
    lengths = np.linalg.norm(normals, axis=1, keepdims=True)
    normals = (axes @ (normals / lengths)[..., None])[..., 0]
    constants = -(normals * origins).sum(axis=1, keepdims=True) - surfaces[:, :1] * radius / lengths
    return np.hstack([normals, constants]), (spreads * radius)[:, 0]


@inline
def _monomials(point: Floats, terms: Floats) -> None:
    """1, the flat coordinates, their products if there is room, and last the height."""
    terms[0], terms[-1], count = 1.0, point[0], len(point)
    for axis in range(1, len(point)):
        terms[axis] = point[axis]
        for other in range(1, axis + 1):
            if count < len(terms) - 1:
                terms[count] = point[axis] * point[other]
                count += 1


@kernel
def _normal_equations(local: Floats, weights: Floats, terms: Floats, sums: Floats) -> None:
    for fit in range(len(local)):
        sums[fit] = 0.0
        for point in range(local.shape[1]):
            _monomials(local[fit, point], terms)
            for row in range(len(terms) - 1):
                weighted = weights[fit, point] * terms[row]
                for column in range(len(terms)):
                    sums[fit, row, column] += weighted * terms[column]


@kernel
def _errors(local: Floats, surfaces: Floats, terms: Floats, errors: Floats) -> None:
    for fit in range(len(local)):
        for point in range(local.shape[1]):
            _monomials(local[fit, point], terms)
            error = terms[-1]
            for index in range(len(terms) - 1):
                error -= surfaces[fit, index] * terms[index]
            errors[fit, point] = abs(error)
