"""The short functions take any option, score against a truth, and solve again."""

import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from scenes import config, photograph, planted, rows_of

import segpipe
from segpipe.files import read_image
from segpipe.report import score_objects
from segpipe_plugins import Potts


def test_any_option_can_be_set_by_a_keyword(cli):
    image, truth = planted()
    result = segpipe.segment(image, config(), truth=truth, solver__kmeans__k=4)
    assert isinstance(result, segpipe.Segmentation) and result.scores == pytest.approx((1, 1, 0))
    assert len(segpipe.segment(image, config(), **{"solver.kmeans.k": 2}).models) == 2
    assert segpipe.run(config(), "scene.png", "out", solver__kmeans__k=3).rows[0]["labels"] == 3


def test_stereo_is_scored_where_the_truth_is_known():
    left, right = photograph()[100:148, 200:264], photograph()[100:148, 205:269]
    truth = np.zeros((48, 64), np.uint8)
    truth[:, 20:40], truth[:, 40:50] = 20, 32
    options = {"truth": truth, "truth_scale": 4, "solver__local_expansion__moves": 10}
    scores = segpipe.stereo(left, right, 12, **options).scores
    assert scores == pytest.approx((1 / 3, 1 / 3, 1), abs=0.1)


def test_a_prepared_problem_gives_what_segment_does_even_after_it_was_cancelled():
    def cancel(share):
        raise KeyboardInterrupt

    problem = segpipe.prepare(photograph())
    with pytest.raises(KeyboardInterrupt):
        problem.solve(progress=cancel)
    for detail in 0.5, 3:
        result = problem.solve(detail)
        assert np.array_equal(result.labels, segpipe.segment(photograph(), detail=detail).labels)
    resumed = problem.solve(3, resume=True)
    assert float(resumed.history[0]) == pytest.approx(float(result.energy))


def test_objects_are_scored_by_their_matches():
    truth, found = np.array([[1, 1, 1, 0, 2, 2, 0, 3]]), np.array([[5, 5, 0, 0, 1, 2, 0, 3]])
    expected = 4 / 7, 2 / 4, 2 / 3, 5 / 6
    assert score_objects(found, truth[None]) == pytest.approx(expected)
    assert score_objects(found, 255 * (truth[None] > 0)) == pytest.approx(expected)


def test_an_edge_across_thick_planes_costs_less():
    sites = segpipe.Sites.of_image(np.zeros((2, 2, 2, 1)), spacing=(2, 0.5, 0.5))
    weights = Potts(weight=8).edge_weights(sites, sites.neighbours())
    assert weights.tolist() == [2] * 4 + [8] * 8


def test_a_calibrated_stack_is_measured_in_its_unit_and_its_labels_keep_the_spacing(cli):
    stack = np.zeros((10, 40, 40), np.uint8)
    stack[3:7, 10:30, 10:20] = 200
    metadata = {"axes": "ZYX", "spacing": 2, "unit": "um"}
    tifffile.imwrite("a.tif", stack, imagej=True, resolution=(2, 2), metadata=metadata)
    segpipe.run(config(), "a.tif", "out", solver__kmeans__k=2, outlines=True, measures=["extent"])
    box = rows_of("out/a/regions.csv")[1]
    assert (float(box["area"]), box["unit"], float(box["extent"])) == (8 * 10 * 5, "um", 1)
    assert float(box["centroid_plane"]) == 9
    assert read_image(Path("out/a/labels.tif")).spacing == (2, 0.5, 0.5)
    assert len(json.loads(Path("out/a/regions.geojson").read_text())["features"]) == 10 + 4


def test_floats_that_are_mostly_negative_are_not_clipped_to_black():
    decibels = np.linspace(-20, 2, 400).reshape(20, 20)
    assert segpipe.segment(decibels).scene.range == pytest.approx((-20, 2), abs=0.1)
