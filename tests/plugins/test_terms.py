import numpy as np
import pytest
from scipy import stats

from segpipe import Sites
from segpipe_plugins import Gaussian, Histogram, LabelCost, Potts

RNG = np.random.default_rng(0)


def prepared(term, samples):
    return term.prepare(Sites.of_points(samples), RNG)


@pytest.mark.parametrize("channels", [1, 2, 3, 7])
@pytest.mark.parametrize("covariance", ["full", "diagonal", "none"])
def test_gaussian_is_the_weighted_maximum_likelihood_normal(covariance, channels):
    rng = np.random.default_rng(channels)
    samples = 100 + rng.normal(size=(200, channels)) @ (
        20 * np.eye(channels) + 3 * rng.random((channels,) * 2)
    )
    weights, term = rng.random(200), Gaussian(covariance=covariance, sigma=5)
    scatter = np.atleast_2d(np.cov(samples.T, aweights=weights, bias=True))
    spread = {"full": scatter, "diagonal": np.diag(scatter.diagonal()), "none": 25}[covariance]
    bits = -stats.multivariate_normal(np.average(samples, 0, weights), spread).logpdf(
        samples
    ) / np.log(2)
    assert term.costs(term.fit(samples, weights), samples) == pytest.approx(bits)
    assert term.least_costs((weights @ term.statistics(samples))[None]) == pytest.approx(
        weights @ bits
    )


def test_a_gaussian_of_one_colour_keeps_its_least_spread():
    model = Gaussian(sigma=3).fit(np.full((5, 3), 9.0), np.ones(5))
    assert model["covariance"] == pytest.approx(9 * np.eye(3))


def test_histogram_is_the_density_of_the_weighted_counts():
    samples, weights = RNG.uniform(0, 64, (500, 1)), RNG.random(500)
    term = prepared(Histogram(width=8, smoothing=1e-9), samples)
    density = np.histogram(samples[:, 0], 8, (0, 64), weights=weights, density=True)[0]
    bits = -np.log2(density[samples[:, 0].astype(int) // 8])
    model = term.fit(samples, weights)
    assert term.costs(model, samples) == pytest.approx(bits)
    assert term.least_costs((weights @ term.statistics(samples))[None]) == pytest.approx(
        weights @ bits
    )
    assert 30 < term.costs(model, np.array([[-500.0], [500.0]])).min() < np.inf


def test_clusters_find_rare_values_in_flat_data():
    samples = np.repeat([[0.0] * 5, [50.0] * 5, [90.0] * 5], [950, 30, 20], axis=0)
    term = prepared(Histogram(), samples)
    assert sorted(term.fit(samples, np.ones(1000))) == pytest.approx([0.02, 0.03, 0.95], abs=0.01)


def test_potts_weights_follow_length_contrast_and_size():
    image = np.zeros((4, 4, 1), np.float32)
    image[:, 2:] = 10
    sites = Sites.of_image(image)

    def weights(**options):
        potts = Potts(weight=6, **options)
        return sorted(potts.edge_weights(sites, potts.edges(sites)))

    assert weights() == [6] * 24
    assert weights(neighbours=8) == pytest.approx([6 / 2**0.5] * 18 + [6] * 24)
    assert weights(contrast=True) == pytest.approx([6 * np.exp(-24 / 8)] * 4 + [6] * 20)
    assert weights(for_sites=4) == [12] * 24
    assert weights(level=2) == [6] * 12 + [12] * 12


@pytest.mark.parametrize(
    ("kind", "feature"), [("gradient", "lab"), ("step", "grey"), ("histogram", "texture")]
)
def test_each_cue_is_cheapest_at_the_boundary(kind, feature):
    image = np.full((40, 40, 1), 100, np.float32)
    image[:, 20:] += RNG.choice([-60, 60], (40, 20, 1)) if feature == "texture" else 60
    sites = Sites.of_image(image)
    potts = Potts(cues=[{"kind": kind, "of": feature, "sigma": 2, "clusters": 2}])
    across = potts.edge_weights(sites, potts.edges(sites))[39 * 40 :].reshape(40, 39).mean(axis=0)
    assert (
        abs(across.argmin() - 19) <= (5 if feature == "texture" else 0)
        and across.min() < across[3] / 4
    )


def test_criteria_count_the_models_parameters():
    sites, term = Sites.of_points(RNG.random((64, 3))), Gaussian()
    model = term.fit(sites.samples, np.ones(64))
    assert LabelCost(cost="bic").label_costs([model], term, sites) == pytest.approx([9 * 3])
    assert LabelCost(cost="aic").label_costs([model], term, sites) == pytest.approx([9 / np.log(2)])
