"""K-means, EM and mean field: one loop, which assigns sites to K models and refits them."""

from abc import abstractmethod
from typing import ClassVar, Literal

import numpy as np
from pydantic import PositiveFloat, PositiveInt
from scipy import sparse

from segpipe import EDGE_WEIGHTS, Energy, Model, Solution, Solver, groups
from segpipe.arrays import Floats
from segpipe.capabilities import MinimalSample, Rate
from segpipe_plugins.solvers.proposals import POOL, first_models, minimal_samples

CANDIDATES_PER_MODEL = 4
LEAST_CANDIDATES = 32
# It ends when less than this share of the sites' weight moves to another model.
SETTLED = 1e-3
FIELD_UPDATES = 4  # Mean-field updates between two refits.


class Mixture(Solver):
    k: PositiveInt = 4
    """The number of models."""
    iterations: PositiveInt = 50
    """The largest number of iterations. It ends sooner once it has settled."""

    start: Literal["spread", "samples"] = "spread"
    """The first models: those of many patches that together cost least, or those of random
    samples."""

    @abstractmethod
    def assign(self, energy: Energy, costs: Floats, before: Floats | None) -> Floats:
        """(models, sites) weights, from costs of that shape and the last iteration's weights."""

    def _first_models(self, energy: Energy, rng: np.random.Generator) -> list[Model]:
        """An outlier model comes on top of the K."""
        background = energy.background(len(energy))
        outliers = [] if background is None else [background]
        if self.start == "samples":
            size = MinimalSample(energy.term).sample_size()
            drawn = minimal_samples(energy, 2 * self.k, size, rng, None, local=True)
            if models := energy.propose(drawn)[: self.k]:
                return models + outliers
        return _spread_models(energy, self.k, outliers, rng) + outliers

    def solve(self, energy: Energy, rng: np.random.Generator, start: Solution | None) -> Solution:
        models = start.models if start else self._first_models(energy, rng)
        first = models
        weights: Floats | None = None
        history = []
        for iteration in range(self.iterations):
            energy.progress(iteration / self.iterations)
            before = weights
            if before is not None:
                models = energy.refit(before, models)
            weights = self.assign(energy, np.ascontiguousarray(energy.table(models).T), before)
            labels = weights.argmax(axis=0)
            history.append(energy.evaluate(models, labels))
            if before is not None and abs(weights - before).sum() < 2 * SETTLED * len(energy):
                break
        assert weights is not None
        used, numbers = groups.compact(labels)
        confidence = weights.max(axis=0) if isinstance(self, Em) else None
        return Solution(
            [models[label] for label in used], numbers, history, confidence, proposals=first
        )


class KMeans(Mixture):
    """Give each site its cheapest of K models, refit them, and repeat. It takes any data term."""

    name = "kmeans"

    def assign(self, energy: Energy, costs: Floats, before: Floats | None) -> Floats:
        return np.asarray(costs.argmin(axis=0) == np.arange(len(costs))[:, None], np.float32)


class Em(Mixture):
    """Expectation-maximisation for a mixture of K models; with a Potts term, mean field.

    A site's weight for a model is proportional to share x 2^-cost. Under mean field the neighbours
    take the place of the shares: each adds its edge's weight times its own weight for other models.
    The weight of the chosen model is the site's confidence.
    """

    name = "em"
    handles: ClassVar[frozenset[str]] = frozenset({EDGE_WEIGHTS})

    def shares(self, weights: Floats) -> Floats:
        return np.asarray(weights.mean(axis=1, keepdims=True))

    def assign(self, energy: Energy, costs: Floats, before: Floats | None) -> Floats:
        first, heads, _, edge_weights = energy.graph
        if not len(heads):
            if before is None:
                return _softmin(costs)
            shares = self.shares(before), before.mean(axis=1, keepdims=True)
            wanted, counted = np.log2(np.maximum(shares, 1e-37), dtype=np.float32)
            return _softmin(costs - wanted + Rate(energy.term).share_weight() * counted.clip(-20))
        arcs = edge_weights[:, 0].astype(np.float32), heads.view(np.int32), first.view(np.int32)
        neighbours = sparse.csr_array(arcs, (len(energy), len(energy)))
        weights = _softmin(costs) if before is None else before
        for _ in range(FIELD_UPDATES):  # Half steps, since whole ones oscillate on a grid.
            agreement = np.array([neighbours @ row for row in weights])
            weights = (weights + _softmin(costs - agreement)) / 2
        return weights


class SparseEm(Em):
    """EM from many models, with a Dirichlet prior that starves the weak ones (Figueiredo and Jain).

    Each model's share is what it has beyond `sparsity` sites. Only the weakest few die at a time,
    so that their sites can save the others.
    """

    name = "sparse_em"
    handles: ClassVar[frozenset[str]] = frozenset()

    k: PositiveInt = 50
    """The number of models that it starts with. More find smaller ones, and take longer."""
    iterations: PositiveInt = 200
    """The largest number of iterations. It ends sooner once it has settled."""
    sparsity: PositiveFloat = 5.0
    """The number of sites that a model needs to survive. More leaves fewer models."""

    def shares(self, weights: Floats) -> Floats:
        counts = weights.sum(axis=1, keepdims=True)
        alive = np.sort(counts[counts > 1e-6])
        cut = min(self.sparsity, alive[len(alive) // 10]) if len(alive) > 1 else 0
        return np.asarray(np.maximum(counts - cut, 0) / weights.shape[1])


def _softmin(bits: Floats) -> Floats:
    odds = np.exp2(np.maximum(bits.min(axis=0) - bits, -100))
    weights: Floats = odds / odds.sum(axis=0)
    return weights


def _spread_models(
    energy: Energy, count: int, given: list[Model], rng: np.random.Generator
) -> list[Model]:
    """Of many patches' models, pick one at a time the one that lowers the cost most."""
    candidates = first_models(energy, max(LEAST_CANDIDATES, CANDIDATES_PER_MODEL * count), rng)
    sites = rng.integers(len(energy), size=POOL)
    costs = np.minimum(energy.site_table(candidates + given, sites), 1e30)
    costs, others = np.split(costs, [len(candidates)], axis=1)
    least = others.min(axis=1, keepdims=True, initial=np.inf)
    picked = []
    for _ in range(count):
        picked.append(int(np.minimum(costs, least).sum(axis=0, dtype=float).argmin()))
        least = np.minimum(least, costs[:, picked[-1:]])
    return [candidates[index] for index in dict.fromkeys(picked)]
