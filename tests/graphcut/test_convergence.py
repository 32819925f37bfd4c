"""The default ends within 1% of `exact`, whichever term carries the answer."""

import labelling_problems as problems
import maxflow
import numpy as np
import pytest
from random_energies import random_energy
from skimage import data

from segpipe import minimize
from segpipe.graphcut import band, convergence
from segpipe.graphcut.graph import INDEX, Graph

FAMILIES = {
    "seeds": lambda: problems.seeded(data.camera, 0.3, 4, seed=20),
    "seeded volume": lambda: problems.seeded_volume(24, 3, seed=21),
    "probabilities": lambda: problems.probabilities(data.chelsea, 0.4, 6, 30, seed=22),
    "lognormal weights": lambda: problems.lognormal(150, 8, 2.5, seed=23),
    "forbidden labels": lambda: problems.forbidden(120, 8, seed=24),
    "metric": lambda: problems.inpainting(data.coins, 0.3, seed=25),
    "label costs": lambda: problems.colour(data.coffee, 0.25, 1, 5000, seed=26),
}


def both(**energy):
    return (float(minimize(**energy, exact=exact).energy) for exact in (False, True))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("few_costs", [0, convergence.FEW_COSTS], ids=["sampled", "swept"])
def test_each_family_comes_within_one_percent(family, few_costs, monkeypatch):
    monkeypatch.setattr(convergence, "FEW_COSTS", few_costs)
    quick, exact = both(**FAMILIES[family]()._asdict())
    assert exact <= quick <= 1.01 * exact


def test_random_energies_come_within_one_percent():
    for seed in range(2000, 2080):
        energy, description = random_energy(seed, (400, 4000))
        quick, exact = both(**energy)
        assert quick <= 1.01 * exact + 1e-9, (seed, description)


def test_exact_leaves_no_gain_for_a_fresh_start():
    for seed in range(3000, 3080):
        energy, description = random_energy(seed, (400, 3000))
        first = minimize(**energy, exact=True)
        again = minimize(**energy, exact=True, start=first.labels)
        assert float(again.energy) >= float(first.energy) * (1 - 1e-9), (seed, description)


def test_two_seeds_give_the_minimum_cut():
    costs, weights, edges, *_ = problems.seeded(data.camera, 0.4, 2, seed=27)
    graph = maxflow.GraphFloat()
    nodes = graph.add_nodes(len(costs))
    graph.add_edges(*edges.T, weights, weights)
    graph.add_grid_tedges(nodes, *costs.T)
    assert float(minimize(costs, weights, edges).energy) == graph.maxflow()


@pytest.mark.parametrize("factor", [0.97, 1.03])
def test_a_label_on_many_sites_goes_just_when_its_cost_outweighs_them(factor):
    costs = np.tile([1.0, 0, 5], (2000, 1))
    costs[:100] = 0, np.inf, np.inf
    result = minimize(costs, 0.01, label_cost=[0, 1900 * factor, 0], start=costs.argmin(axis=1))
    assert np.count_nonzero(result.labels) == (1900 if factor < 1 else 0)


def test_band_moves_find_a_light_edge_far_from_the_boundary():
    edges = np.column_stack([np.arange(999), np.arange(1, 1000)])
    weights = np.where(np.arange(999) == 800, 0.1, 1.0)
    labels = (np.arange(1000) > 100).astype(INDEX)
    graph = Graph.from_edges(1000, edges, weights[:, None])
    band.improve_band(graph, None, labels, 2, np.arange(1, 999), lambda s: np.zeros((len(s), 2)))
    assert np.array_equal(labels, np.arange(1000) > 800)
