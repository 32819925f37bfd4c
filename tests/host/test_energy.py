import numpy as np
import pytest
from scenes import planted

import segpipe
from segpipe import Energy, Sites, groups
from segpipe.graphcut.problem import evaluate
from segpipe.terms.summed import summed
from segpipe_plugins import Gaussian, Histogram, LabelCost, Pearl, Potts, TruncatedLinear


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
    monkeypatch.setattr("segpipe.terms.pricing.CHUNK", chunk)
    monkeypatch.setattr("segpipe.terms.pricing.MOST_DENSE", chunk)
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
