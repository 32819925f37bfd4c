import numpy as np
import pytest
from scenes import planted

import segpipe
from segpipe import Energy, Sites, groups
from segpipe.graphcut.problem import evaluate
from segpipe.terms.summed import summed
from segpipe_plugins import (
    Curvature,
    Expansion,
    Gaussian,
    Histogram,
    LabelCost,
    LocalExpansion,
    Pearl,
    Potts,
    Tangent,
    TruncatedLinear,
)
from segpipe_plugins.data_terms.tangents.scale import Scale


class Mean(segpipe.DataTerm):
    name = "mean"

    def fit(self, samples, weights):
        return np.average(samples, axis=0, weights=weights)

    def costs(self, model, samples):
        return ((samples - model) ** 2).sum(axis=1) / 100


class Line(segpipe.DataTerm):
    name = "line"

    def fit(self, samples, weights):
        centre = np.average(samples, axis=0, weights=weights)
        return centre, np.linalg.svd((samples - centre) * weights[:, None] ** 0.5, False)[2][-1]

    def costs(self, model, samples):
        return ((samples - model[0]) @ model[1] / 0.02) ** 2


def energy_of(terms, regularizers):
    sites = Sites.of_image(planted(12, 15)[0].astype(np.float32))
    return Energy.of(sites, summed(terms).prepare(sites, np.random.default_rng(0)), regularizers)


def test_the_energy_is_the_formula():
    regularizers = [
        Potts(weight=3),
        TruncatedLinear(weight=0.5, truncation=90),
        LabelCost(cost="bic"),
    ]
    energy, (image, truth) = energy_of([Mean()], regularizers), planted(12, 15)
    means = np.array([image[truth == label].mean(axis=0) for label in range(4)])
    painted = means[truth]
    steps = np.concatenate(
        [np.linalg.norm(np.diff(painted, axis=a), axis=2).ravel() for a in (0, 1)]
    )
    parts = energy.evaluate(energy.fit(groups.by_label(truth.ravel())), truth.ravel())
    assert parts.data == pytest.approx(((image - painted) ** 2).sum() / 100, rel=1e-5)
    assert parts.smoothness == pytest.approx((3 * (steps > 0) + 0.5 * np.minimum(steps, 90)).sum())
    assert parts.label_cost == pytest.approx(4 * 3 / 2 * np.log2(180))


@pytest.mark.parametrize("chunk", [1 << 22, 64])
@pytest.mark.parametrize(
    "terms", [[Mean()], [Gaussian()], [Histogram(), Gaussian()], [Mean(), Histogram()]]
)
def test_cells_and_chunks_change_neither_the_energy_nor_its_differences(terms, chunk, monkeypatch):
    rng = np.random.default_rng(0)
    energy = energy_of(terms, [Potts(contrast=True, neighbours=8), LabelCost(cost=7)])
    cells = rng.permutation(180) % 20
    first = rng.permutation(20) % 3
    second = rng.permutation(20) % 3
    models = energy.fit(groups.by_label(first[cells]))
    expected = [float(energy.evaluate(models, labels[cells])) for labels in (first, second)]
    monkeypatch.setattr("segpipe.terms.evaluation.CHUNK", chunk)
    monkeypatch.setattr("segpipe.terms.evaluation.MOST_DENSE", chunk)
    coarse = energy.with_term(energy.term).coarsen(cells)
    assert float(coarse.evaluate(coarse.fit(groups.by_label(first)), first)) == pytest.approx(
        expected[0], rel=1e-5
    )
    problem = coarse.problem(models)
    values = [float(evaluate(problem, labels.astype(np.uint32))) for labels in (first, second)]
    assert values[0] - values[1] == pytest.approx(expected[0] - expected[1], abs=0.05)


def test_the_same_solver_fits_lines_to_points():
    rng = np.random.default_rng(0)
    x, truth = rng.random(300), np.arange(300) % 3
    points = np.column_stack([x, truth + x * (truth - 1) * 0.3]) + rng.normal(0, 0.01, (300, 2))
    energy = Energy.of(Sites.of_points(points), Line(), [Potts(weight=1), LabelCost(cost=60)])
    solution = Pearl().solve(energy, rng, None)
    assert len(solution.models) == len(set(zip(solution.labels, truth, strict=True))) == 3


def test_the_energy_counts_curvature_by_its_formula():
    rng = np.random.default_rng(0)
    x = rng.random(200)
    sites = Sites.of_points(np.column_stack([x, np.sin(5 * x)]) + rng.normal(0, 0.01, (200, 2)))
    curvature = Curvature(weight=3, truncation=0.7, outlier=0)
    energy = Energy.of(sites, Tangent().prepare(sites, rng), [curvature])
    solution = LocalExpansion(moves=8).solve(energy, rng, None)
    tangents, scale = np.asarray(solution.models), Scale.of(sites)
    a, b = tangents[scale.edges.T]
    gaps = a - b * np.sign((a[:, :2] * b[:, :2]).sum(axis=1, keepdims=True))
    partings = abs((gaps[:, :2] * scale.points[scale.edges.T]).sum(axis=2) + gaps[:, 2]).sum(axis=0)
    expected = 3 * np.nansum(np.minimum(partings / scale.edge_length, 0.7))
    parts = energy.evaluate(solution.models, solution.labels)
    assert parts.smoothness == pytest.approx(expected, rel=1e-4)
    assert float(parts) == pytest.approx(float(solution.energy), rel=1e-5)


class Seeds(segpipe.Regularizer):
    """Label 0 is allowed nowhere, and labels 1 and 2 have one seed each, side by side."""

    name = "seeds"

    def site_costs(self, sites):
        costs = np.zeros((len(sites), 3))
        costs[:2] = [[np.inf, 0, np.inf], [np.inf, np.inf, 0]]
        costs[2:, 0] = 1e4
        return costs


@pytest.mark.parametrize(
    "solver", [Pearl(), Pearl(cells=12), Expansion()], ids=["sites", "cells", "fixed"]
)
def test_seeds_keep_their_labels_and_pinned_labels_their_numbers(solver):
    energy = energy_of([Gaussian()], [Seeds(), Potts(weight=30), LabelCost(cost=50)])
    solution = solver.solve(energy, np.random.default_rng(0), None)
    assert solution.labels[:2].tolist() == [1, 2] and 0 not in solution.labels and solution.numbered
    assert float(solution.energy) == pytest.approx(
        float(energy.evaluate(solution.models, solution.labels)), rel=1e-5
    )
