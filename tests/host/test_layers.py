"""Values by pixel line up with the sites, whatever their units and their resolution."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scenes import agreement, planted, rows_of
from skimage.segmentation import find_boundaries

import segpipe
from segpipe import SegpipeError, Sites

TRUTH = planted(300, 400)[1]
GREY = np.random.default_rng(0).normal(120, 2, TRUTH.shape).astype(np.uint8)  # It shows nothing.
DEPTH = np.array([1.0, 2.5, 4, 3.2])[TRUTH] + np.random.default_rng(1).normal(0, 0.01, TRUTH.shape)
CUE = [{"kind": "gradient", "of": "depth", "sigma": 0}]


@pytest.mark.parametrize("unit", [0.001, 1000])
@pytest.mark.parametrize("term", ["gaussian", "histogram"])
@pytest.mark.parametrize("features", [["depth"], ["lab", "depth"]])
def test_a_layer_in_any_units_serves_a_data_term(term, features, unit):
    options = {"data_term": {term: {"features": features}}, "regularizers__potts__cues": CUE}
    result = segpipe.segment(GREY, layers={"depth": DEPTH * unit}, **options)
    assert agreement(result.labels, TRUTH) > 0.998


def test_models_are_in_the_layers_units_and_holes_take_a_near_value():
    holed = np.where(np.random.default_rng(2).random(TRUTH.shape) < 0.1, np.nan, DEPTH)[::2, ::2]
    config = {
        "task": "segment",
        "data_term": {"gaussian": {"features": "depth"}},
        "solver": "kmeans",
    }
    result = segpipe.segment(GREY, config, layers={"depth": holed}, working_size=30_000)
    assert sorted(model["mean"][0] for model in result.models) == pytest.approx(
        [1, 2.5, 3.2, 4], abs=0.03
    )


@pytest.mark.parametrize("top", [True, np.uint8(255)])
def test_a_thin_boundary_map_survives_the_reduction(top):
    image = (GREY + 3 * TRUTH).astype(np.uint8)
    options = {"data_term": "gaussian", "regularizers__potts__cues": [], "working_size": 10_000}
    assert len(segpipe.segment(image, **options).models) == 1
    layers = {"lines": find_boundaries(TRUTH, mode="inner") * top}
    result = segpipe.segment(
        image, layers=layers, regularizers__potts__boundaries="lines", **options
    )
    assert agreement(result.labels, TRUTH) > 0.98


def test_a_layer_comes_from_a_file_beside_each_input(cli):
    Path("data").mkdir()
    Image.fromarray(GREY).save("a.png")
    Image.fromarray((DEPTH * 1000).astype(np.uint16)).save("data/a_depth.png")
    np.save("data/a.npy", TRUTH)
    Path("data/c.yaml").write_text(
        "extends: segment\n"
        "task: {segment: {layers: {depth: '{stem}_depth.png'}, truth: '{stem}.npy'}}\n"
        "data_term: {histogram: {features: depth}}\n"
        f"regularizers: {{potts: {{cues: {CUE}}}}}"
    )
    assert cli("run", "data/c.yaml", "a.png", "-o", "out").status == 0
    assert cli("run", "out/config.yaml", "-o", "again").status == 0
    assert float(rows_of("again/results.csv")[0]["covering"]) > 0.99


def test_a_feature_sees_the_whole_image_and_may_return_any_size():
    class Coarse(segpipe.Feature):
        name = "coarse"

        def compute(self, image):
            assert image.shape == (300, 400, 1) and image.dtype == np.float32
            return np.array([[0, 0, 1, 1]])

    sites = Sites.of_image(GREY[..., None], working_size=1200)
    sites.offer([Coarse()])
    assert np.array_equal(sites.features(["coarse"])[:, 0] > 0.5, sites.positions[:, 1] >= 20)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"layers": {"depth": DEPTH.T}}, "not the image's"),
        ({"layers": {"depth": np.stack([DEPTH] * 3)}}, "channels come last"),
        ({"layers": {"grey": DEPTH}}, "names a feature"),
        ({"layers": {"depth": DEPTH}, "data_term__gaussian__features": "dept"}, "mean 'depth'"),
        ({"layers": {"d": DEPTH * np.nan}, "data_term__gaussian__features": "d"}, "every pixel"),
    ],
)
def test_a_layer_that_cannot_be_used_is_refused_by_name(options, words):
    with pytest.raises(SegpipeError, match=words):
        segpipe.segment(GREY, **options)


def test_full_size_values_are_never_silently_misaligned():
    with pytest.raises(SegpipeError, match="do not line up"):
        Sites.of_image(GREY[..., None], working_size=1200).pick(DEPTH)


def test_what_lies_under_the_mask_plays_no_part_at_any_resolution():
    mask = np.indices(TRUTH.shape)[1] >= 40
    depth = np.where(mask, DEPTH, -9999)[::2, ::2]
    sites = Sites.of_image(GREY[..., None], mask, {"depth": depth}, working_size=1200)
    assert sites.layers["depth"].min() > 0.9


@pytest.mark.parametrize("key", ["layers__depth", "task.segment.layers.depth"])
def test_a_layer_that_only_the_data_term_names_still_gives_its_boundaries(key):
    result = segpipe.segment(GREY, data_term__histogram__features="depth", **{key: DEPTH})
    assert agreement(result.labels, TRUTH) > 0.998
