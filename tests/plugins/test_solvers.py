import numpy as np
import pytest
from scenes import COLOURS, LAPLACE, agreement, config, photograph, planted

from segpipe import segment

MEAN = {"gaussian": {"covariance": "none"}}
BOTH = {"potts": {"weight": 6}, "label_cost": {"cost": 400}}
WITH_LAPLACE = {"plugins": [LAPLACE.with_suffix(".py")]}


@pytest.mark.parametrize(
    "term", ["gaussian", MEAN, "laplace", [{"histogram": {"width": 64}}, "laplace"]]
)
@pytest.mark.parametrize(
    ("solver", "regularizers"),
    [
        ("pearl", BOTH),
        ({"pearl": {"start": "merging"}}, BOTH),
        ({"pearl": {"cells": 100}}, BOTH),
        ({"merging": {"cells": 100}}, BOTH),
        ("expansion", BOTH),
        ("kmeans", {}),
        ("em", {}),
        ("em", {"potts": {}}),
    ],
)
def test_every_solver_recovers_a_planted_segmentation_with_any_data_term(
    term, solver, regularizers
):
    image, truth = planted(40, 50)
    result = segment(image, config(term, solver, **regularizers) | WITH_LAPLACE)
    assert len(result.models) == 4 and agreement(result.labels, truth) > 0.99


@pytest.mark.parametrize("term", ["gaussian", "histogram", "laplace"])
@pytest.mark.parametrize("extra", [{}, {"truncated_linear": {}}, {"label_cost": {"cost": "bic"}}])
def test_pearls_energy_never_rises(term, extra):
    result = segment(photograph()[::8, ::8], config(term, **BOTH | extra) | WITH_LAPLACE)
    totals = list(map(float, result.history))
    assert len(totals) > 1 and totals == sorted(totals, reverse=True)


def test_the_seed_decides_the_result():
    a, b, c = (segment(photograph()[::8, ::8], config(**BOTH), seed).labels for seed in (1, 1, 2))
    assert np.array_equal(a, b) and not np.array_equal(a, c)


def test_merging_lowers_the_energy_and_pearl_lowers_it_further():
    image = photograph()[::4, ::4]
    merged = segment(image, config(solver="merging", **BOTH))
    totals = list(map(float, merged.history))
    assert totals == sorted(totals, reverse=True) and totals[-1] < totals[0]
    assert (
        float(segment(image, config(solver={"pearl": {"start": "merging"}}, **BOTH)).energy)
        < totals[-1]
    )


def test_a_large_input_goes_through_cells_and_a_band_in_stretches(monkeypatch):
    monkeypatch.setattr("segpipe_plugins.solvers.pearl.MOST_SITES", 1000)
    monkeypatch.setattr("segpipe_plugins.solvers.pearl.CELLS_OF_LARGE", 150)
    monkeypatch.setattr("segpipe.graphcut.band.MOST_ENTRIES", 1000)
    image, truth = planted(noise=35)
    rough, polished = (
        segment(image, config(solver={"pearl": {"band": b}}, **BOTH)) for b in (0, 3)
    )
    assert float(polished.energy) < float(rough.energy)
    assert agreement(polished.labels, truth) > max(0.985, agreement(rough.labels, truth))


def test_given_models_keep_their_numbers_and_their_own_and_subset_costs():
    image, truth = planted(20, 20)

    def labels(**label_cost):
        solver = {"expansion": {"models": COLOURS, "exact": True}}
        return segment(image, config(MEAN, solver, potts={}, label_cost=label_cost)).labels - 1

    assert np.array_equal(labels(cost=0), truth)
    assert set(labels(cost=[0, 1e6, 0, 0]).ravel()) == {0, 2, 3}
    assert set(labels(cost=0, subsets=[{"labels": [0, 3], "cost": 1e6}]).ravel()) == {1, 2}


def test_ufl_opens_the_given_models_that_pay():
    image, truth = planted(20, 20)
    solver = {"ufl": {"models": [*COLOURS, *COLOURS + 1]}}
    result = segment(image, config(MEAN, solver, label_cost={"cost": 50}))
    assert len(np.unique(result.labels)) == 4 and agreement(result.labels, truth) == 1


def test_the_lps_bound_is_on_the_configs_own_energy():
    image = planted(10, 12, noise=40)[0]
    lp, cut = (
        segment(image, config(MEAN, {s: {"models": COLOURS}}, **BOTH)) for s in ("lp", "expansion")
    )
    assert 0.99 * float(cut.energy) < lp.facts["lower_bound"] <= float(cut.energy) + 0.01


def test_truncated_linear_restores_a_noisy_ramp():
    clean = np.tile(np.linspace(40, 210, 60), (40, 1))
    noisy = clean + np.random.default_rng(0).normal(0, 16, clean.shape)
    result = segment(noisy, "restoration")
    restored = np.array([model["mean"][0] for model in result.models])[result.labels - 1]
    assert (restored - clean).std() < 6


def test_mean_field_beats_plain_em_in_noise_and_doubts_its_mistakes():
    image, truth = planted(noise=50)
    term = {"gaussian": {"covariance": "none", "sigma": 50}}
    plain = segment(image, config(term, "em"))
    field = segment(image, config(term, "em", potts={"weight": 1.5}))
    assert agreement(plain.labels, truth) < 0.93 < 0.98 < agreement(field.labels, truth)
    wrong = (
        field.labels
        != np.array([np.bincount(field.labels[truth == t]).argmax() for t in range(4)])[truth]
    )
    assert field.confidence[wrong].mean() < 0.9 < field.confidence[~wrong].mean() <= 1
