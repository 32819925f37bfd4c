"""Seeded energies that vary the graph, the sizes, the balance of the terms and the weights' spread.

`minimize.py search` looks through them for the default's worst result, and the tests use the first
few.
"""

import numpy as np
from scipy import ndimage, spatial

from segpipe.grids import grid_edges


def random_energy(seed, sites=(400, 20_000)):
    """The keyword arguments of `segpipe.minimize`, and a line that describes them.

    Each site's least cost is zero, so that no constant hides a difference between two energies.
    """
    rng = np.random.default_rng(seed)
    graph, data, weighting = (rng.choice(list(kinds)) for kinds in (GRAPHS, COSTS, WEIGHTS))
    places, edges = GRAPHS[graph](rng, int(_log_uniform(rng, *sites)))
    count = int(_log_uniform(rng, 2.5, 30))
    costs = COSTS[data](rng, places, count)
    costs -= costs.min(axis=1, keepdims=True)
    weights = WEIGHTS[weighting](rng, places, edges)
    balance = _log_uniform(rng, 0.03, 100)
    energy = {"costs": costs, "edges": edges, "potts": balance * weights / np.median(weights)}
    pairwise = rng.choice(["Potts", *METRICS], p=[0.6, 0.15, 0.15, 0.1])
    if pairwise != "Potts":
        energy["metric"] = METRICS[pairwise](rng, count)
    if rng.random() < 0.35:
        energy["label_cost"] = _log_uniform(rng, 1e-4, 0.3) * len(costs) * rng.random(count)
    if rng.random() < 0.1:
        subsets = rng.integers(count, size=(3, 1 + count // 3))
        energy["subset_costs"] = [(s, _log_uniform(rng, 1e-3, 0.1) * len(costs)) for s in subsets]
    extras = "".join(f", {name}" for name in ("label_cost", "subset_costs") if name in energy)
    return energy, (
        f"{graph}, {len(costs)} x {count}, {data} costs, {weighting} weights of {balance:.2g}, "
        f"{pairwise}{extras}"
    )


def _log_uniform(rng, low, high):
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def _grid(dimensions, diagonals=False):
    def make(rng, sites):
        sides = sites ** (1 / dimensions) * rng.uniform(0.7, 1.4, dimensions)
        shape = tuple(map(int, sides))
        places = np.indices(shape).reshape(dimensions, -1).T / max(shape)
        return places, grid_edges(shape, diagonals)

    return make


def _nearest_neighbours(rng, sites):
    places, degree = rng.random((sites, rng.integers(2, 4))), rng.integers(3, 10)
    nearest = spatial.KDTree(places).query(places, degree + 1)[1][:, 1:]
    return places, np.column_stack([np.arange(sites).repeat(degree), nearest.ravel()])


def _with_shortcuts(rng, sites):
    places, edges = _grid(2)(rng, sites)
    shortcuts = rng.integers(len(places), size=(int(_log_uniform(rng, 0.01, 0.5) * sites), 2))
    return places, np.vstack([edges, shortcuts])


GRAPHS = {
    "chain": _grid(1),
    "grid": _grid(2),
    "grid with diagonals": _grid(2, diagonals=True),
    "volume": _grid(3),
    "nearest neighbours": _nearest_neighbours,
    "grid with shortcuts": _with_shortcuts,
}


def _fields(rng, places, count):
    """(sites, count) smooth random values of about unit spread."""
    knots = rng.normal(size=(count, *[int(_log_uniform(rng, 3, 16))] * places.shape[1]))
    at = places.T * (knots.shape[1] - 1)
    return np.column_stack([ndimage.map_coordinates(each, at, mode="nearest") for each in knots])


def _smooth(rng, places, count):
    fields = _fields(rng, places, count)
    return fields + rng.normal(0, _log_uniform(rng, 0.01, 3), fields.shape)


def _levels(rng, places, count):
    noise = _log_uniform(rng, 0.3, 4)
    values = _fields(rng, places, count).argmax(axis=1) + rng.normal(0, noise, len(places))
    return np.square((values[:, None] - np.arange(count)) / noise) / 2


def _seeds(rng, places, count):
    costs = _smooth(rng, places, count) * rng.choice([0, 0.001, 0.03])
    size = int(_log_uniform(rng, 1, len(places) / count / 4))
    for label in np.arange(count * rng.integers(1, 4)) % count:
        nearest = np.linalg.norm(places - rng.choice(places), axis=1).argsort()[:size]
        costs[nearest] = np.where(np.arange(count) == label, 0, np.inf)
    return costs


def _sparse(rng, places, count):
    known = rng.random((len(places), 1)) < _log_uniform(rng, 0.005, 0.3)
    return 10 * _levels(rng, places, count) * known


def _forbidden(rng, places, count):
    fields = _fields(rng, places, count) + rng.normal(0, rng.random(), (len(places), count))
    allowed = fields >= np.minimum(fields.max(axis=1, keepdims=True), rng.uniform(-2, 0.5))
    return np.where(allowed, _smooth(rng, places, count), np.inf)


COSTS = {
    "noise": lambda rng, places, count: 3 * rng.random((len(places), count)),
    "smooth": _smooth,
    "levels": _levels,
    "seeds": _seeds,
    "sparse": _sparse,
    "forbidden": _forbidden,
}


def _contrast(rng, places, edges):
    image = _fields(rng, places, 5).argmax(axis=1)
    image = image + rng.normal(0, _log_uniform(rng, 0.02, 0.5), len(image))
    steps = np.square(image[edges[:, 0]] - image[edges[:, 1]])
    return np.exp(-steps / (2 * steps.mean()))


def _patchy(rng, places, edges):
    return np.exp(rng.uniform(0.5, 3) * _fields(rng, places, 1)[edges[:, 0], 0])


WEIGHTS = {
    "equal": lambda rng, places, edges: np.ones(len(edges)),
    "contrast": _contrast,
    "lognormal": lambda rng, places, edges: rng.lognormal(0, rng.uniform(0.5, 4), len(edges)),
    "patchy": _patchy,
}


def _steps(count):
    return abs(np.subtract.outer(np.arange(count), np.arange(count)))


def _distances(rng, count):
    return spatial.distance.squareform(spatial.distance.pdist(rng.random((count, 2))))


METRICS = {
    "truncated linear": lambda rng, count: np.minimum(_steps(count), rng.integers(2, 12)) / 2,
    "distances": _distances,
    "truncated quadratic": lambda rng, count: np.minimum(_steps(count) ** 2, 9) / 3,
}
