"""Sources of proposals. Each gives groups of cells, and the data term fits a model to each."""

from collections.abc import Callable

import numpy as np

from segpipe import Energy, SegpipeError, groups
from segpipe.agglomerate import join
from segpipe.arrays import Ints, Matrix
from segpipe.contracts.data_term import Model

Source = Callable[[Energy, Ints, int, np.random.Generator], Matrix]

POOL = 20_000  # Patches are drawn from this many cells at most.
PATCH_SHARES = (0.002, 0.05)  # The least and the most of those that a patch takes.
SMALLEST_PATCH = 8  # In sites: enough for the usual models to be determined.


def patches(energy: Energy, labels: Ints | None, count: int, rng: np.random.Generator) -> Matrix:
    """The cells nearest to a random one, in numbers from few to many."""
    pool = (
        rng.choice(len(energy), POOL, replace=False)
        if len(energy) > POOL
        else np.arange(len(energy))
    )
    positions = np.ascontiguousarray(energy.positions[pool].T)
    least = -(-SMALLEST_PATCH * len(energy) // len(energy.sites))
    low, high = np.log(PATCH_SHARES)
    sizes = len(pool) * np.exp(rng.uniform(low, high, count))
    members = []
    for centre, size in zip(rng.integers(len(pool), size=count), sizes, strict=True):
        distances = ((positions - positions[:, centre, None]) ** 2).sum(axis=0)
        last = min(max(int(size), least), len(pool)) - 1
        members.append(pool[distances.argpartition(last)[: last + 1]])
    return groups.from_members(members, len(energy))


def pieces(energy: Energy, labels: Ints, count: int, rng: np.random.Generator) -> Matrix:
    """The largest connected pieces of the labels that have several."""
    tails, heads, _ = energy.graph.edges()
    same = labels[tails] == labels[heads]
    piece_of, total = join(len(energy), tails[same], heads[same])
    label_of = np.empty(total, np.intp)
    label_of[piece_of] = labels
    sizes = np.bincount(piece_of) * (np.bincount(label_of)[label_of] > 1) * (len(tails) > 0)
    largest = np.argsort(-sizes, kind="stable")[:count]
    return groups.by_label(piece_of).tocsr()[largest[sizes[largest] > 0]]


def unions(energy: Energy, labels: Ints, count: int, rng: np.random.Generator) -> Matrix:
    """The pairs of labels with the dearest boundaries between them."""
    tails, heads, weights = energy.graph.edges()
    cut, total = labels[tails] != labels[heads], int(labels.max()) + 1
    ends = np.sort([labels[tails[cut]], labels[heads[cut]]], axis=0).astype(np.int64)
    keys, which = np.unique(ends[0] * total + ends[1], return_inverse=True)
    dearest = keys[np.argsort(-np.bincount(which, weights[cut].sum(axis=1)), kind="stable")[:count]]
    pairs = groups.from_members(np.column_stack(np.divmod(dearest, total)), total)
    return pairs @ groups.by_label(labels)


SOURCES: dict[str, Source] = {"patches": patches, "pieces": pieces, "unions": unions}


def fitted(energy: Energy, members: Matrix) -> list[Model]:
    return [model for model in energy.fit(members) if model is not None]


def first_models(energy: Energy, count: int, rng: np.random.Generator) -> list[Model]:
    """Models of random patches, or failing those, of everything."""
    models = fitted(energy, patches(energy, None, count, rng))
    models = models or fitted(energy, groups.by_label(np.zeros(len(energy), int)))
    if not models:
        raise SegpipeError(f"data term '{energy.term.name}' fitted no model to any set of samples")
    return models
