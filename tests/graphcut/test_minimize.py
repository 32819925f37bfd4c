"""`minimize` against brute force, closed forms and bkgco."""

import _thread
import itertools
import signal

import numpy as np
import pytest
from scipy import ndimage

from segpipe import SegpipeError, minimize
from segpipe.graphcut import moves
from segpipe.graphcut.graph import INDEX, Graph
from segpipe.graphcut.moves import Effort, Mover
from segpipe.graphcut.problem import LabelCosts, Problem
from segpipe.grids import grid_edges


def random_energy(seed, kind="potts", sites=7):
    """Keyword arguments with duplicate edges, loops, zero weights, subsets and forbidden labels."""
    rng = np.random.default_rng(seed)
    count, pairs = rng.integers(2, 5), rng.integers(0, 2 * sites)
    costs = rng.integers(-3, 12, (sites, count)).astype(float)
    costs[:, 1:][rng.random((sites, count - 1)) < 0.1] = np.inf
    places = rng.integers(0, 4, (count, 2))
    distances = abs(places[:, None] - places).sum(axis=2)
    return {
        "costs": costs,
        "edges": rng.integers(sites, size=(pairs, 2)),
        "potts": rng.integers(0, 6, pairs),
        "metric": {"potts": None, "metric": distances, "squared": distances**2}[kind],
        "label_cost": rng.integers(0, 15, count) * (rng.random(count) < 0.7),
        "subset_costs": [(rng.choice(count, 2), rng.integers(15)) for _ in range(rng.integers(3))],
    }


def energies(labellings, costs, edges, potts, metric=None, label_cost=0, subset_costs=()):
    """The formula itself, for each row of `labellings`."""
    labellings, count = np.atleast_2d(labellings), costs.shape[1]
    metric = 1 - np.eye(count) if metric is None else metric
    used = (labellings[:, :, None] == np.arange(count)).any(axis=1)
    total = costs[np.arange(len(costs)), labellings].sum(axis=1) + (used * label_cost).sum(axis=1)
    total += (metric[labellings[:, edges[:, 0]], labellings[:, edges[:, 1]]] * potts).sum(axis=1)
    return total + sum(cost * used[:, labels].any(axis=1) for labels, cost in subset_costs)


def subsets_of(sites):
    return np.array(list(itertools.product([False, True], repeat=sites)))


def optimum(energy):
    sites, count = energy["costs"].shape
    return energies(list(itertools.product(range(count), repeat=sites)), **energy).min()


def noisy_blobs(seed, shape, count):
    rng = np.random.default_rng(seed)
    fields = ndimage.gaussian_filter(rng.normal(size=(*shape, count)), (*[4] * len(shape), 0))
    noisy = fields.argmax(axis=-1) + rng.normal(size=shape)
    costs = np.rint(20 * (noisy[..., None] - np.arange(count)) ** 2).astype(np.int32)
    return costs - costs.min(axis=-1, keepdims=True)


@pytest.mark.parametrize("kind", ["potts", "metric"])
@pytest.mark.parametrize("effort", [Effort(), Effort(rounds=0, radius=1), Effort(rounds=1)])
def test_one_expansion_move_is_the_best_of_all_its_subsets(kind, effort):
    for seed in range(400):
        energy, rng = random_energy(seed, kind), np.random.default_rng(seed)
        costs, metric = energy["costs"], energy["metric"]
        weights = energy["potts"][:, None] * ([1.0] if metric is None else [0.0, 1.0])
        problem = Problem(
            costs,
            Graph.from_edges(len(costs), energy["edges"], weights),
            None if metric is None else metric[None].astype(float),
            LabelCosts.of(
                energy["label_cost"], [(np.unique(s), h) for s, h in energy["subset_costs"]]
            ),
        )
        start = (rng.random(costs.shape) * np.isfinite(costs)).argmax(axis=1)
        for alpha in range(costs.shape[1]):
            labels = start.astype(INDEX)
            Mover(problem, labels, swaps=False).sweep(effort, np.array([alpha]))
            best = energies(np.where(subsets_of(len(costs)), alpha, start), **energy).min()
            assert energies(labels, **energy)[0] == best, (seed, alpha)


@pytest.mark.parametrize("kind", ["potts", "metric"])
def test_exact_ends_where_no_expansion_helps_and_reports_the_true_energy(kind):
    for seed in range(150):
        energy = random_energy(seed, kind, sites=9)
        result = minimize(**energy, exact=True)
        assert result.converged and result.moves == "expansion"
        assert float(result.energy) == energies(result.labels, **energy)[0]
        for alpha in range(energy["costs"].shape[1]):
            moved = np.where(subsets_of(9), alpha, result.labels)
            assert energies(moved, **energy).min() == float(result.energy), seed


def test_two_labels_give_the_optimum():
    for seed in range(200):
        energy = random_energy(seed, sites=9) | {"subset_costs": [([0, 1], 3)]}
        energy |= {"costs": energy["costs"][:, 1::-1], "label_cost": energy["label_cost"][:2]}
        result = minimize(**energy)
        assert result.converged and float(result.energy) == optimum(energy), seed


def test_a_cost_that_is_no_metric_ends_where_no_swap_helps():
    swapped = 0
    for seed in range(200):
        energy = random_energy(seed, "squared") | {"subset_costs": []}
        result = minimize(**energy, exact=True)
        swapped += result.moves == "swap"
        for a, b in itertools.combinations(range(energy["costs"].shape[1]), 2):
            either = np.isin(result.labels, (a, b))
            moved = np.where(either, np.where(subsets_of(7), a, b), result.labels)
            assert energies(moved, **energy).min() == float(result.energy), seed
    assert swapped > 30


@pytest.mark.parametrize("kind", ["potts", "squared"])
def test_the_relaxation_bounds_the_optimum_and_mostly_meets_it(kind):
    tight = 0
    for seed in range(40):
        energy = random_energy(seed, kind, sites=6)
        result, best = minimize(**energy, method="lp"), optimum(energy)
        assert result.lower_bound <= best + 1e-6 <= float(result.energy) + 1e-6
        tight += result.lower_bound > best - 1e-6
    assert tight > 25


def test_ufl_opens_the_labels_that_a_plain_greedy_loop_does():
    for seed in range(30):
        rng = np.random.default_rng(seed)
        costs, fees = rng.random((40, 12)), 3 * rng.random(12)
        opened, total = [], np.inf
        while True:
            totals = [
                costs[:, [*opened, n]].min(1).sum() + fees[[*opened, n]].sum() for n in range(12)
            ]
            if min(totals) >= total:
                break
            opened, total = [*opened, np.argmin(totals)], min(totals)
        labels = minimize(costs, label_cost=fees, method="ufl").labels
        assert np.array_equal(labels, np.array(opened)[costs[:, opened].argmin(axis=1)])


def test_ufl_opens_as_many_labels_as_forbidden_ones_require():
    costs = np.where(np.eye(4), 1.0, np.inf)
    assert minimize(costs, label_cost=100, method="ufl").labels.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("shape", "potts", "label_cost"),
    [((70, 90), 30, 0), ((70, 90), 150, 2000), ((16, 18, 20), 20, 0), ((3000,), 60, 500)],
)
def test_large_problems_come_close_to_bkgco_which_cannot_improve_exact(shape, potts, label_cost):
    bkgco = pytest.importorskip("bkgco")
    costs, edges = noisy_blobs(1, shape, 6), grid_edges(shape).astype(np.int32)
    peer = bkgco.GCO(costs.size // 6, 6).set_data_cost(costs.reshape(-1, 6))
    peer.set_smooth_cost(potts * (1 - np.eye(6, dtype=np.int32))).set_neighbors(edges)
    peer.set_label_cost(label_cost)
    reference = peer.expansion()
    quick, exact = (minimize(costs, potts, None, label_cost, exact) for exact in (False, True))
    assert float(quick.energy) <= 1.01 * reference
    assert float(exact.energy) <= 1.003 * reference and exact.converged
    assert peer.set_labeling(exact.labels).compute_energy() == float(exact.energy)
    assert not any(peer.alpha_expansion(alpha) for alpha in range(6))


@pytest.mark.parametrize("scale", [2.0**-900, 2.0**-30, 2.0**900])
def test_the_magnitude_of_the_costs_does_not_matter(scale):
    costs = noisy_blobs(2, (40, 40), 5).astype(float)
    expected = minimize(costs, 30, label_cost=500).labels
    assert np.array_equal(
        minimize(costs * scale, 30 * scale, label_cost=500 * scale).labels, expected
    )


def test_integers_beyond_a_double_keep_their_differences():
    costs = 2**62 + np.array([[0, 3], [2, 1], [0, 3]])
    assert minimize(costs).labels.tolist() == [0, 1, 0]
    assert minimize(costs, potts=1).labels.tolist() == [0, 0, 0]


@pytest.mark.parametrize("forbidden", [np.inf, 1e30, 1e300])
def test_forbidden_labels_are_never_used_even_from_a_start_that_has_them(forbidden):
    costs = noisy_blobs(3, (40, 40), 5).astype(float)
    banned = np.random.default_rng(0).random(costs.shape) < 0.3
    banned[..., 2] = False
    costs[banned] = forbidden
    for start in None, np.zeros((40, 40), int):
        labels = minimize(costs, 40, label_cost=100, start=start).labels
        assert not np.take_along_axis(banned, labels[..., None], axis=-1).any()


def test_a_start_is_improved_on_and_no_argument_changes():
    costs = noisy_blobs(4, (50, 50), 5)
    best = minimize(costs, 40, exact=True)
    start = best.labels.astype(np.uint32)
    start[10:30] = 0
    kept = start.copy(), costs.copy()
    assert float(minimize(costs, 40, start=best.labels).energy) == float(best.energy)
    assert float(minimize(costs, 40, start=start).energy) < 1.01 * float(best.energy)
    assert np.array_equal(start, kept[0]) and np.array_equal(costs, kept[1])


def test_any_dtype_or_layout_gives_the_same_labels():
    costs = np.minimum(noisy_blobs(5, (30, 30), 4), 255)
    frozen = costs.copy()
    frozen.flags.writeable = False
    expected = minimize(costs, 32).labels
    for form in costs.astype(np.uint8), np.asfortranarray(costs), frozen, costs.tolist():
        assert np.array_equal(minimize(form, 32).labels, expected)


@pytest.mark.parametrize("method", ["expansion", "lp"])
def test_one_label_one_site_and_no_edges_work(method):
    assert float(minimize(np.ones((20, 20, 1)), 5, label_cost=3, method=method).energy) == 403
    assert minimize([[3, 1, 2]], 5, label_cost=[0, 5, 0], method=method).labels.tolist() == [2]
    assert minimize(np.eye(2), 5, edges=[], method=method).labels.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"costs": [[0, np.nan], [1, 0]]}, "site 0 hold NaN"),
        ({"costs": [[0, 1], [-np.inf, 0]]}, "site 1 hold -inf"),
        ({"costs": [[0, 1], [np.inf, np.inf]]}, "forbid every label"),
        ({"costs": [1, 2]}, "shape"),
        ({"costs": [[1, 2], [3]]}, "rectangular"),
        ({"costs": [["a", "b"]]}, "real numbers"),
        ({"potts": -1}, "not negative"),
        ({"potts": [np.nan]}, "nan"),
        ({"potts": [1, 2]}, "one for each edge"),
        ({"edges": [[0, 2]]}, "site 2, out of the range"),
        ({"edges": [[0, -1]]}, "site -1"),
        ({"edges": [[0, 0.5]]}, "whole numbers"),
        ({"edges": [[0, 1, 1]]}, "pairs, 2"),
        ({"label_cost": [1, 2, 3]}, "one for each label"),
        ({"subset_costs": [([2], 1)]}, "label 2"),
        ({"subset_costs": [1]}, "pairs"),
        ({"metric": [[0, 1], [2, 0]]}, "symmetric"),
        ({"metric": [[1, 1], [1, 0]]}, "diagonal"),
        ({"metric": [[0, 1], [1, 0]], "potts": 0}, "potts=1"),
        ({"start": [0, 2]}, "label 2"),
        ({"start": [0]}, "shape"),
        ({"method": "ufl"}, "pairwise"),
        ({"method": "expansoin"}, "did you mean 'expansion'"),
        ({"costs": np.zeros((600, 600, 2)), "method": "lp"}, "limit"),
    ],
)
def test_bad_arguments_are_refused_by_name(changes, words):
    with pytest.raises(SegpipeError, match=words):
        minimize(**{"costs": [[0, 1], [1, 0]], "potts": 1} | changes)


def test_ctrl_c_stops_it_after_the_current_cut(monkeypatch):
    cuts, cut = [], moves.cut

    def interrupted(*arguments, **options):
        cuts.append(cut(*arguments, **options))
        _thread.interrupt_main()

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    monkeypatch.setattr(moves, "cut", interrupted)
    with pytest.raises(KeyboardInterrupt):
        minimize(noisy_blobs(6, (60, 60), 6), 40, exact=True)
    signal.signal(signal.SIGINT, previous)
    assert len(cuts) == 1
