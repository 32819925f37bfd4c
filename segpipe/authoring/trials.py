"""Small inputs with two plain parts, for plugins to be checked on."""

from typing import Any, NamedTuple

import numpy as np

from segpipe.arrays import Array, Bools, Floats
from segpipe.capabilities import Coordinates
from segpipe.contracts.data_term import DataTerm
from segpipe.contracts.feature import Feature
from segpipe.pipeline import Pipeline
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


def round_points(width: int, flattening: float) -> Floats:
    """Two circles, spheres or ellipses apart from each other."""
    rng = np.random.default_rng(0)
    directions = rng.normal(size=(COUNT, width))
    values = 50 * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    values[:, 1] *= flattening
    values[COUNT // 2 :] += 130
    return np.asarray(values + rng.normal(0, 0.3, values.shape))


class Trial(NamedTuple):
    """What a plugin is checked among: its config, if any, and the features and layers on offer."""

    pipeline: Pipeline | None
    features: tuple[Feature, ...]
    layers: tuple[str, ...] = ()

    def image_sites(self, part: Any = slice(None)) -> Sites:
        left, right = (view[part].astype(np.float32) for view in (picture(), second_view()))
        layers = dict.fromkeys(self.layers, left[..., :1]) | {"right": right}
        sites = Sites.of_image(left, layers=layers)
        sites.offer(self.features)
        return sites

    def sites_for(self, term: DataTerm) -> tuple[Sites, Bools]:
        """An image, or the first points that the term has a model for; and which are part one."""
        if not (names := Coordinates(term).coordinates()):
            sites = self.image_sites()
            return sites, sites.positions[:, 1] < 32
        width, first = 8 if "{}" in names[0] else len(names), np.arange(COUNT) < COUNT // 2
        kinds = points(width), round_points(width, 1), round_points(width, 0.6)
        for values in (each * scale for scale in (1, 0.1, 0.01, 10) for each in kinds):
            sites = Sites.of_points(values, Coordinates(term).locate(values))
            prepared = term.prepare(sites, np.random.default_rng(0))
            if prepared is None or prepared.fit(prepared.samples(sites), first * 1.0) is not None:
                return sites, first
        raise UnsuitableError(f"'{term.name}' fits none of the arcs, circles and ellipses on trial")


class UnsuitableError(Exception):
    """No trial input suits a plugin, which may be valid all the same."""
