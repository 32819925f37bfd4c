"""Small inputs with two plain parts, for plugins to be checked on."""

import numpy as np

from segpipe.arrays import Array, Bools, Floats
from segpipe.contracts.data_term import DataTerm
from segpipe.sites import Sites

COUNT = 240


def picture() -> Array:
    """48x64 RGB: a red half and a blue one, both grainy."""
    halves = np.where(np.arange(64)[:, None] < 32, (190, 70, 60), (50, 90, 170))
    return (halves + np.random.default_rng(0).normal(0, 12, (48, 64, 3))).astype(np.uint8)


def second_view() -> Array:
    """In which the two halves have moved by different amounts."""
    far, near = (np.roll(picture(), -shift, axis=1) for shift in (2, 6))
    return np.hstack([far[:, :26], near[:, 26:]])


def points(width: int) -> Floats:
    """Two flats apart from each other, or in the plane two arcs; the first's points come first."""
    rng, parts = np.random.default_rng(0), []
    for part in range(2):
        free = rng.uniform(0, 100, (COUNT // 2, 2))
        if width == 2:
            free[:, 1] = (0.7 - 1.5 * part) * free[:, 0] + free[:, 0] ** 2 / 600
        moved = [
            free @ (np.eye(2) + rng.normal(0, 0.1, (2, 2))) + rng.normal(0, 9, 2)
            for _ in range(width // 2)
        ]
        parts.append(np.hstack([free, *moved])[:, :width] + 130 * part)
    return np.asarray(np.vstack(parts) + rng.normal(0, 0.3, (COUNT, width)))


def sites_for(term: DataTerm | None) -> tuple[Sites, Bools]:
    """Points if the term names their coordinates, or else an image; and which are part one."""
    if term is not None and (names := term.coordinates()):
        values = points(8 if "{}" in names[0] else len(names))
        return Sites.of_points(values, term.locate(values)), np.arange(COUNT) < COUNT // 2
    sites = Sites.of_image(picture().astype(np.float32), second=second_view().astype(np.float32))
    return sites, sites.positions[:, 1] < 32
