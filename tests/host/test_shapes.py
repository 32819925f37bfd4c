"""A user's shape needs no threshold, and terms combine only as far as they can."""

import numpy as np
import pytest
from scenes import ROOT

import segpipe
from segpipe import Energy, SegpipeError, Sites, groups
from segpipe.capabilities import MinimalSample, Prior, Residuals
from segpipe.terms.summed import summed
from segpipe_plugins import Circle, Line

ELLIPSE = ROOT / "docs/examples/ellipse.yaml"
RING = """
import numpy as np
import segpipe

class Ring(segpipe.Shape):
    name = "ring"
    least_points = 3

    def estimate(self, points, weights):
        terms = np.column_stack([2 * points, np.ones(len(points))])
        weighted = terms.T * weights
        *centre, rest = np.linalg.solve(weighted @ terms, weighted @ (points**2).sum(axis=1))
        return np.array(centre), np.sqrt(rest + np.dot(centre, centre))

    def distances(self, shape, points):
        return np.hypot(*(points - shape[0]).T) - shape[1]

@segpipe.hookimpl
def segpipe_data_terms():
    return [Ring]
"""


def ellipses(shapes, noise, count=60):
    """Points on (x, y, a, b, angle) ellipses among as many outliers, and their labels."""
    rng, parts = np.random.default_rng(0), []
    for x, y, a, b, angle in shapes:
        around = rng.uniform(0, 2 * np.pi, count)
        places = (a * np.cos(around) + 1j * b * np.sin(around)) * np.exp(1j * angle) + x + 1j * y
        parts.append(rng.normal(np.column_stack([places.real, places.imag]), noise))
    labels = np.arange(len(shapes)).repeat(count) + 1
    return np.vstack([*parts, rng.uniform(0, 500, (len(labels), 2))]), np.append(labels, 0 * labels)


def test_the_guides_ellipse_is_found_four_times_among_half_outliers():
    shapes = (
        (150, 150, 110, 50, 0.4),
        (340, 170, 90, 60, 2),
        (180, 330, 120, 70, 1),
        (360, 370, 80, 40, 0),
    )
    points, truth = ellipses(shapes, 1)
    result = segpipe.fit(points, ELLIPSE, truth=truth)
    assert len(result.models) == 4 and result.scores.misclassification < 0.08
    centres = sorted(model["centre"].tolist() for model in result.models)
    assert np.allclose(centres, sorted(shape[:2] for shape in shapes), atol=2)
    assert [model["sigma"] for model in result.models] == pytest.approx([1] * 4, abs=0.4)


def test_pure_noise_has_no_ellipse():
    assert not segpipe.fit(np.random.default_rng(0).random((300, 2)), ELLIPSE).models


def test_a_users_circle_is_as_good_as_the_built_in_one(tmp_path):
    (tmp_path / "ring.py").write_text(RING)
    points, truth = ellipses([(150, 200, 100, 100, 0), (320, 300, 130, 130, 0)], 1.5)
    terms = {"one_of": ["ring", "outliers"]}
    config = {"extends": "circles", "plugins": tmp_path / "ring.py", "data_term": terms}
    own = segpipe.fit(points, config, truth=truth, solver__pearl__proposals=1000)
    assert len(own.models) == 2
    assert own.scores[0] <= segpipe.fit(points, "circles", truth=truth).scores[0] + 0.02
    for model, described in zip(own.fitted, own.models, strict=True):
        length = 2 ** model[1].row[2] * own.term.terms[0].scene.size
        assert length == pytest.approx(2 * np.pi * described["shape"][1], rel=0.2)


def test_outliers_with_a_rate_are_refused_beside_a_term_with_none():
    with pytest.raises(SegpipeError, match=r"segpipe\.Shape"):
        segpipe.fit(np.eye(2), data_term={"one_of": {"gaussian": {}, "outliers": {"rate": 1}}})


def test_a_sum_has_the_capabilities_that_it_can_honour():
    sites, rng = Sites.of_points(ellipses([(0, 0, 90, 1, 0)], 1)[0]), np.random.default_rng(0)
    terms = [Line(rate=1), Circle(rate=0.5)]
    energy = Energy.of(sites, summed(terms).prepare(sites, rng), [])
    models = energy.fit(groups.by_label(np.zeros(len(sites), int)))
    assert Prior(energy.term).model_bits(models) == pytest.approx([1.5 * 120 / np.log(2)])
    assert MinimalSample(energy.term).sample_size() == 3 and not Residuals(energy.term)
    with pytest.raises(SegpipeError, match=r"residuals\(\), which 'line' \+ 'line' lacks"):
        segpipe.fit(
            sites.samples, {"task": "fit", "data_term": ["line", "line"], "solver": "ransac"}
        )
