"""Proposals for shapes with many parameters, which random samples and refits alone seldom find.

A short arc does not determine its ellipse, and refitting stalls on it, since the stray points that
it has taken hold it in place. A few of its points and one far point of the ellipse do determine it.
"""

import numpy as np

from segpipe import Energy, Model, groups
from segpipe.arrays import Ints
from segpipe.capabilities import MinimalSample, Prior
from segpipe_plugins.solvers.proposals import grown, pairs

SMALL_SAMPLE = 4  # Up to this size, random samples find the shapes.
ROUNDS = 2
PARENTS = 12  # The most promising proposals that are extended in a round, beside the labels.


def extensions(
    energy: Energy,
    proposals: list[Model],
    models: list[Model],
    labels: Ints,
    count: int,
    refits: int,
    rng: np.random.Generator,
) -> list[Model]:
    """Grown from about `count` minimal samples, each of one parent's cells and one outlier."""
    size, outlying = MinimalSample(energy.term).sample_size(), energy.are_background(models)[labels]
    if size <= SMALL_SAMPLE or not outlying.any():
        return []
    present = energy.raw_table(models)[np.arange(len(energy)), labels]
    # The union of two arcs takes no new cell, so among many proposals it would not be grown.
    unions = energy.propose(pairs(energy, labels, count, 1.0 + outlying, rng))
    found = grown(energy, unions, models, labels, refits, rng)
    taken = labels == np.unique(labels[~outlying])[:, None]
    for _ in range(ROUNDS):
        if proposals:
            savings = present - energy.raw_table(proposals).T
            gains = savings.clip(0).sum(axis=1) - Prior(energy.term).model_bits(proposals)
            taken = np.vstack([taken, savings[np.argsort(-gains)[:PARENTS]] > 0])
        parents = [row.nonzero()[0] for row in taken if row.sum() >= size]
        if not parents:
            break
        each = -(-count // (ROUNDS * len(parents)))
        cells = np.vstack([rng.choice(parent, (each, size)) for parent in parents])
        cells[:, 0] = rng.choice(outlying.nonzero()[0], len(cells))
        children = energy.propose(groups.from_members(cells, len(energy)))
        proposals = grown(energy, children, models, labels, refits, rng)
        found += proposals
        taken = taken[:0]
    return found
