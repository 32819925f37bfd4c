"""Sources of proposals. Each gives groups of cells, and the data term fits a model to each."""

from collections.abc import Callable

import numpy as np

from segpipe import Energy, Model, SegpipeError, groups
from segpipe.arrays import Bools, Floats, Ints, Matrix
from segpipe.capabilities import MinimalSample, Prior
from segpipe.graphcut import components
from segpipe.imaging import kmeans_centres, nearest_centre

# Takes the energy, each cell's label, how many groups to give, and each cell's sampling weight:
# 1 for a model's cell, and OUTLIER_ODDS for an outlier. With no outlier in sight, that is None.
Source = Callable[[Energy, Ints, int, Floats | None, np.random.Generator], Matrix]

OUTLIER_ODDS = 3.0
POOL = 20_000  # Patches are drawn from this many cells at most.
PATCH_SHARES = (0.002, 0.05)  # The least and the most of those that a patch takes.
SMALLEST_PATCH = 8  # In sites: enough for the usual models to be determined.
NEIGHBOURHOODS = (1.4, 3.5)  # The least and the most that one has, in minimal samples.
WIDEST_SAMPLE = 0.3  # The share of the sites that a local sample may be spread over.
# A cell counts in full for a pinned label that it favours by so many bits, and below that by this
# power of its share of them.
CLEAR_MARGIN, CONFIDENCE = 1.5, 4
COLOURS = 3  # Clusters of the whole input: enough for a ground, and things lighter and darker.
MOST_GROWN = 150
ALIKE = 0.85  # Two proposals go on as one if they share this much of their cells.
# A growing proposal takes cells that it would lose by up to so many bits: those of another model,
# by a random part of the first; outliers by the second at first, as it has yet to find its rate,
# and then by the third.
RIVAL_SLACK, FIRST_SLACK, OUTLIER_SLACK = 6.0, 4.0, 0.3


def patches(
    energy: Energy, labels: Ints | None, count: int, odds: Floats | None, rng: np.random.Generator
) -> Matrix:
    """The cells nearest to a random one, in numbers from few to many."""
    pool = np.arange(len(energy))
    if len(pool) > POOL:
        pool = rng.choice(len(pool), POOL, replace=False)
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


def neighbourhoods(
    energy: Energy, labels: Ints, count: int, odds: Floats | None, rng: np.random.Generator
) -> Matrix:
    """A few more than a minimal sample of the sites nearest to one, where the sites are dense."""
    size = MinimalSample(energy.term).sample_size()
    distances, nearest = energy.sites.nearest(round(NEIGHBOURHOODS[1] * size))
    radii = distances[:, min(size, distances.shape[1] - 1)]
    sparseness = (radii + np.median(radii) / 2 + 1e-300) / (radii.max() + 1e-300)
    centres = _drawn(sparseness**-2 * (1 if odds is None else odds), count, rng)
    sizes = rng.uniform(*NEIGHBOURHOODS, len(centres)) * size
    members = np.zeros((len(centres), len(energy.sites)), bool)
    np.put_along_axis(members, nearest[centres], np.arange(nearest.shape[1]) < sizes[:, None], 1)
    return members


def samples(
    energy: Energy, labels: Ints, count: int, odds: Floats | None, rng: np.random.Generator
) -> Matrix:
    """Minimal samples, each from among the sites near one."""
    among = None
    if odds is not None:
        among = np.flatnonzero(rng.random(len(odds)) * odds.max() < odds)
    return minimal_samples(
        energy, count, MinimalSample(energy.term).sample_size(), rng, among, local=True
    )


def minimal_samples(
    energy: Energy, count: int, size: int, rng: np.random.Generator, among: Ints | None, local: bool
) -> Matrix:
    """Random sets of `size` cells. A local one is from a neighbourhood of random width."""
    among = np.arange(len(energy)) if among is None or len(among) < size else among
    chosen = among[rng.integers(len(among), size=(count, size))]
    size = min(size, len(among))
    if local:
        pool = among if len(among) <= POOL // 10 else rng.choice(among, POOL // 10, replace=False)
        centres, rows = np.unique(chosen[:, :1], return_inverse=True)
        order = _squared_distances(energy.positions, centres, pool).argsort(axis=1)
        narrowest, widest = np.log([3 * size, 3 * size + WIDEST_SAMPLE * len(pool)])
        widths = np.minimum(np.exp(rng.uniform(narrowest, widest, count)), len(pool))
        ranks = rng.random((count, chosen.shape[1] - 1)) * (widths[:, None] - 1)
        chosen[:, 1:] = pool[order[rows, (ranks.astype(int) + 1) % len(pool)]]
    return groups.from_members(chosen, len(energy))


def colours(
    energy: Energy, labels: Ints, count: int, odds: Floats | None, rng: np.random.Generator
) -> Matrix:
    """The cells that look alike, wherever they are: k-means clusters of their mean samples.

    Each of many small things may be too small for a label, while all together pay for one. So
    these are proposed while there is one label, which no local proposal may get away from.
    """
    if np.ptp(labels):
        return np.zeros((0, len(energy)))
    samples = energy.sites.samples
    if energy.cells is not None:
        samples = groups.by_label(energy.cells) @ samples / np.bincount(energy.cells)[:, None]
    clusters = nearest_centre(samples, kmeans_centres(samples, min(count, COLOURS)))
    return groups.by_label(groups.compact(clusters)[1])


def halves(
    energy: Energy, labels: Ints, count: int, odds: Floats | None, rng: np.random.Generator
) -> Matrix:
    """The part of a label that is nearest to one of its cells, from a fifth to most of it."""
    centres: Ints
    if odds is None:
        centres = rng.integers(len(energy), size=count)
    else:
        centres = _drawn(1.0 * (odds == 1), count, rng)
    same = labels[centres, None] == labels
    distances = np.where(same, _squared_distances(energy.positions, centres, slice(None)), np.inf)
    ranks = (same.sum(axis=1) * rng.uniform(0.2, 0.7, len(centres))).astype(int)
    return distances <= np.take_along_axis(np.sort(distances), ranks[:, None], axis=1)


def pieces(
    energy: Energy, labels: Ints, count: int, odds: Floats | None, rng: np.random.Generator
) -> Matrix:
    """The largest connected pieces of the labels that have several."""
    tails, heads, _ = energy.graph.edges()
    same = labels[tails] == labels[heads]
    piece_of, total = components(len(energy), tails[same], heads[same])
    label_of = np.empty(total, np.intp)
    label_of[piece_of] = labels
    sizes = np.bincount(piece_of) * (np.bincount(label_of)[label_of] > 1) * (len(tails) > 0)
    largest = np.argsort(-sizes, kind="stable")[:count]
    return groups.by_label(piece_of).tocsr()[largest[sizes[largest] > 0]]


def unions(
    energy: Energy, labels: Ints, count: int, odds: Floats | None, rng: np.random.Generator
) -> Matrix:
    """The pairs of labels with the dearest boundaries between them."""
    tails, heads, weights = energy.graph.edges()
    cut = labels[tails] != labels[heads]
    total = int(labels.max()) + 1
    ends = np.sort([labels[tails[cut]], labels[heads[cut]]], axis=0).astype(np.int64)
    keys, which = np.unique(ends[0] * total + ends[1], return_inverse=True)
    dearest = keys[np.argsort(-np.bincount(which, weights[cut].sum(axis=1)), kind="stable")[:count]]
    pairs = groups.from_members(np.column_stack(np.divmod(dearest, total)), total)
    return pairs @ groups.by_label(labels)


def pairs(
    energy: Energy, labels: Ints, count: int, odds: Floats | None, rng: np.random.Generator
) -> Matrix:
    """Each label alone, and random pairs of labels, whether they touch or not."""
    used = np.unique(labels if odds is None else labels[odds == 1])
    first, second = (used[each] for each in np.triu_indices(len(used)))
    drawn = rng.permutation(len(first))[: 4 * count]
    return (labels == first[drawn, None]) | (labels == second[drawn, None])


SOURCES: dict[str, Source] = {
    source.__name__: source
    for source in (patches, samples, neighbourhoods, colours, halves, pieces, unions, pairs)
}


def grown(
    energy: Energy,
    proposals: list[Model],
    models: list[Model],
    labels: Ints,
    refits: int,
    rng: np.random.Generator,
) -> list[Model]:
    """Refit the most promising proposals, again and again, to the cells that they nearly take."""
    present = energy.raw_table(models)[np.arange(len(energy)), labels]
    outlying = energy.are_background(models)[labels]
    slacks = RIVAL_SLACK * rng.random((len(proposals), 1))
    for turn in range(refits):
        if not proposals:
            break
        savings = present + (OUTLIER_SLACK if turn else FIRST_SLACK) * outlying
        savings = savings - energy.raw_table(proposals).T
        gains = savings.clip(0).sum(axis=1) - Prior(energy.term).model_bits(proposals)
        best = np.argsort(-gains)[:MOST_GROWN]
        members = savings[best] > -slacks[best] * ~outlying
        kept = best[distinct := _distinct(members)]
        refitted = energy.fit(members[distinct], [proposals[each] for each in kept])
        proposals = [model for model in refitted if model is not None]
        slacks = slacks[kept[np.array([model is not None for model in refitted], bool)]]
    return proposals


def first_models(energy: Energy, count: int, rng: np.random.Generator) -> list[Model]:
    """Models of random patches, or failing those, of everything."""
    models = energy.propose(patches(energy, None, count, None, rng))
    models = models or energy.propose(groups.by_label(np.zeros(len(energy), int)))
    if not models:
        raise SegpipeError(f"data term '{energy.term.name}' fitted no model to any set of samples")
    return models


def pinned_models(energy: Energy) -> list[Model]:
    """For each pinned label, the model of the cells that favour it; or failing that, of all."""
    assert energy.site_costs is not None
    costs = energy.site_costs[:, :-1]
    least, runner_up = np.partition(energy.site_costs, 1, axis=1)[:, :2].T
    members = groups.by_label(costs.argmin(axis=1), energy.pinned)
    members.data = np.minimum((runner_up - least) / CLEAR_MARGIN, 1) ** CONFIDENCE
    models = energy.fit(members)
    if any(model is None for model in models):
        (overall,) = energy.fit(np.ones((1, len(energy))))
        if overall is None:
            raise SegpipeError(f"data term '{energy.term.name}' fitted no model to all the samples")
        return [overall if model is None else model for model in models]
    return models


def _distinct(members: Bools) -> Bools:
    """The groups that are unlike all before them."""
    rows = members.astype(np.float32)
    shared = rows @ rows.T
    sizes = shared.diagonal()
    alike = shared >= ALIKE * (sizes + sizes[:, None] - shared)
    return np.asarray((alike.argmax(axis=1) == np.arange(len(rows))) & (sizes > 0))


def _drawn(odds: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Up to `count` different items, by their odds."""
    order = np.argsort(-odds / rng.exponential(size=len(odds)))[:count]
    return order[odds[order] > 0]


def _squared_distances(positions: Floats, some: Ints, others: Ints | slice) -> Floats:
    from scipy.spatial.distance import cdist

    return np.asarray(cdist(positions[some], positions[others], "sqeuclidean"))
