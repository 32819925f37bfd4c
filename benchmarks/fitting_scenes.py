"""Made-up scenes with a known truth. Each gives rows of coordinates, with the label last."""

import numpy as np
from scipy.spatial.transform import Rotation

WIDTH, HEIGHT, FOCAL = 800, 600, 800


def _with_outliers(rng, parts, share, low, high):
    """Labels the parts from 1, adds that share of uniform outliers, and shuffles."""
    rows = [np.column_stack([part, np.full(len(part), n)]) for n, part in enumerate(parts, 1)]
    count = round(sum(map(len, parts)) * share / (1 - share))
    strays = rng.uniform(low, high, (count, parts[0].shape[1]))
    return rng.permutation(np.vstack([*rows, np.column_stack([strays, np.zeros(count)])]))


def project(points, distortion=0.0):
    flat = points[:, :2] / points[:, 2:]
    flat *= 1 + distortion * (flat**2).sum(axis=1, keepdims=True)
    return flat * FOCAL + (WIDTH / 2, HEIGHT / 2)


def _matches(rng, views, noise, outliers):
    """A tenth of the matches are three times as noisy, as those of coarse features are."""
    parts = [np.hstack(pair) for pair in views]
    scales = (np.where(rng.random((len(part), 1)) < 0.1, 3, 1) for part in parts)
    parts = [p + rng.normal(0, noise, p.shape) * s for p, s in zip(parts, scales, strict=True)]
    return _with_outliers(rng, parts, outliers, 0, (WIDTH, HEIGHT) * 2)


def facades(planes=12, matches=1200, outliers=0.3, step=0.25, noise=0.4, seed=0):
    """Panels of a wall 10 away, at depths `step` apart, through a lens with some distortion.

    The cameras are 2 apart, so a step of 0.25 shifts the second view by about 4 pixels.
    """
    rng, views, columns = np.random.default_rng(seed), [], -(-planes // 2)
    turn = Rotation.from_euler("y", 11, degrees=True)
    for plane, count in enumerate(rng.multinomial(matches, rng.dirichlet([4] * planes))):
        x, y = rng.random((2, count))
        x, y = (x + plane % columns) * 8 / columns - 4, (y + plane // columns) * 3 - 3
        depth = (
            10
            + step * (plane % columns + 2.5 * (plane // columns))
            + rng.normal(0, 0.1) * (x - x.mean())
        )
        points = np.column_stack([x, y, depth + rng.normal(0, 0.008, count)])
        views.append([project(each, 0.015) for each in (points, turn.apply(points - (2, 0.2, 0)))])
    return _matches(rng, views, noise, outliers)


def _bodies(rng, counts):
    """For each body: its centre, and points on the near side of an ellipsoid about that."""
    for place, count in zip(np.linspace(-1, 1, len(counts) + 2)[1:-1], counts, strict=True):
        points = rng.normal(size=(count, 3))
        points *= rng.uniform(0.6, 1.2, 3) / np.linalg.norm(points, axis=1, keepdims=True)
        points[:, 2] = -abs(points[:, 2])
        yield np.array([5.5 * place, rng.uniform(-1.5, 1.5), rng.uniform(9, 11)]), points


def moving_bodies(counts=(90, 60, 40), outliers=0.35, noise=0.4, seed=0):
    rng, views = np.random.default_rng(seed), []
    for centre, points in _bodies(rng, counts):
        moved = Rotation.from_rotvec(rng.normal(0, 0.25, 3)).apply(points) + rng.normal(0, 0.7, 3)
        views.append([project(each + centre) for each in (points, moved)])
    return _matches(rng, views, noise, outliers)


def tracks(counts=(120, 70, 50), frames=15, noise=0.3, seed=0):
    rng, parts = np.random.default_rng(seed), []
    for centre, points in _bodies(rng, counts):
        spin, drift, swerve = rng.normal(0, [[0.2], [0.5], [0.3]], (3, 3))
        poses = (
            Rotation.from_rotvec(spin * time).apply(points)
            + centre
            + (drift + swerve * time) * time
            for time in np.linspace(0, 1, frames)
        )
        parts.append(
            np.hstack(list(map(project, poses))) + rng.normal(0, noise, (len(points), 2 * frames))
        )
    return _with_outliers(rng, parts, 0, 0, 1)


def figures(lines=5, circles=0, each=50, outliers=0.5, noise=0.005, seed=0):
    """Segments and circles in the unit square. `noise` may have a value for each."""
    rng, parts = np.random.default_rng(seed), []
    for angle in (np.arange(lines) + rng.uniform(0, 0.6, lines)) * np.pi / max(lines, 1):
        along = rng.uniform(-0.35, 0.35, (each, 1)) * [np.cos(angle), np.sin(angle)]
        parts.append(rng.uniform(0.33, 0.67, 2) + along)
    for radius in rng.uniform(0.1, 0.3, circles):
        angles = rng.uniform(0, 2 * np.pi, each)
        parts.append(
            rng.uniform(radius, 1 - radius, 2) + radius * np.c_[np.cos(angles), np.sin(angles)]
        )
    sigmas = np.broadcast_to(noise, len(parts))
    parts = [p + rng.normal(0, sigma, p.shape) for p, sigma in zip(parts, sigmas, strict=True)]
    return _with_outliers(rng, parts, outliers, 0, 1)


def house(count=4000, outliers=0.1, noise=0.02, seed=0):
    """The ground, four walls and two slopes of a roof."""
    faces = np.array(
        [
            [(-3, -3, 0), (16, 0, 0), (0, 12, 0)],
            [(0, 0, 0), (10, 0, 0), (0, 0, 4)],
            [(0, 6, 0), (10, 0, 0), (0, 0, 4)],
            [(0, 0, 0), (0, 6, 0), (0, 0, 4)],
            [(10, 0, 0), (0, 6, 0), (0, 0, 4)],
            [(0, 0, 4), (10, 0, 0), (0, 3, 2)],
            [(0, 6, 4), (10, 0, 0), (0, -3, 2)],
        ]
    )
    rng = np.random.default_rng(seed)
    areas = np.linalg.norm(np.cross(faces[:, 1], faces[:, 2]), axis=1)
    counts = rng.multinomial(round(count * (1 - outliers)), areas / areas.sum())
    parts = [
        f[0] + rng.random((n, 2)) @ f[1:] + rng.normal(0, noise, (n, 3))
        for f, n in zip(faces, counts, strict=True)
    ]
    return _with_outliers(rng, parts, outliers, (-3, -3, 0), (13, 9, 6))


def round_or_square(dimensions, square, count=1500, outliers=0.0, noise=0.03, seed=0):
    """A unit circle or sphere, or a square or cube of side 2."""
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(count, dimensions))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    if square:
        points = rng.uniform(-1, 1, (count, dimensions))
        points[range(count), rng.integers(dimensions, size=count)] = rng.choice([-1, 1], count)
    return _with_outliers(rng, [points + rng.normal(0, noise, points.shape)], outliers, -1.5, 1.5)
