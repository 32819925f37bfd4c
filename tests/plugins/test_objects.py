import json

import numpy as np
import pytest
import skimage.data
from object_scenes import bars, lattice, packed, photographed, scattered, scenes
from scipy import ndimage
from skimage.measure import regionprops

import segpipe
from segpipe import groups
from segpipe.report import score_objects
from segpipe_plugins.data_terms.blobs.grid import Grid

SCENES = {name: scene for name, *scene in scenes(seed=3)}
TRUTH = scattered((160, 160), 8, 36)
IMAGE = photographed(TRUTH)


def objects(image, **options):
    return segpipe.segment(image, "objects", **{"channel_axis": None} | options)


def f1(result, truth):
    return score_objects(result.labels, truth[None]).f1


def two_discs(apart):
    rows, columns = np.mgrid[:80, :120]
    discs = np.minimum(*(np.hypot(rows - 40, columns - 45 - shift) for shift in (0, apart)))
    return (discs < 18).astype(np.uint8)


@pytest.mark.parametrize("name", SCENES)
def test_planted_objects_are_found_with_nothing_given(name):
    image, truth, spacing = SCENES[name]
    is_hard = name.startswith(("Binary", "Crowded", "Rods"))
    assert f1(objects(image, spacing=spacing), truth) > (0.8 if is_hard else 0.93)


def test_discs_on_black_are_numbered_from_one_with_their_exact_pixels():
    truth = lattice(10, 16, 4)
    result = objects(255 * (truth > 0).astype(np.uint8))
    assert np.array_equal(result.labels, truth)
    assert len(result.models) == len(result.region_table()) == 100


def test_the_coins_are_counted():
    assert objects(skimage.data.coins()).labels.max() == 24


@pytest.mark.parametrize(
    "change",
    [
        lambda image: 255 - image,
        lambda image: image.astype(np.uint16) * 9 + 30_000,
        lambda image: image / -10 + 2,
        lambda image: image * 1e-12,
    ],
)
def test_gain_offset_and_polarity_play_no_part(change):
    assert (objects(change(IMAGE)).labels != objects(IMAGE).labels).mean() < 1e-3


def test_objects_that_differ_only_in_hue_are_found():
    image = np.dstack([IMAGE, 255 - IMAGE, np.full_like(IMAGE, 90)])
    assert f1(objects(image, channel_axis=-1), TRUTH) == 1


def test_a_hot_pixel_hides_nothing():
    image = IMAGE.astype(np.uint16)
    image[5, 7] = 65_535
    assert f1(objects(image), TRUTH) > 0.98


def test_one_far_brighter_object_hides_no_other():
    assert f1(objects((TRUTH > 0) * np.where(TRUTH == 1, 15.0, 1)), TRUTH) > 0.9


def test_a_black_border_hides_no_object():
    assert f1(objects(np.pad(IMAGE + 200.0, 20)), np.pad(TRUTH, 20)) > 0.95


def test_dark_packed_grains_are_told_from_their_gaps():
    truth = packed(160, 10)
    assert f1(objects(255 - photographed(truth)), truth) > 0.95


@pytest.mark.parametrize(("polarity", "sign"), [("bright", 1), ("dark", -1)])
def test_a_given_polarity_picks_one_of_two_kinds(polarity, sign):
    truth = scattered((160, 160), 7, 24, apart=1.3)
    signs = np.where(truth % 2, 1, -1) * (truth > 0)
    result = objects(signs * 1.0, data_term__blob__polarity=polarity)
    assert f1(result, truth * (signs == sign)) == 1


@pytest.mark.parametrize("radius", [4, 70])
def test_a_single_object_is_found(radius):
    truth = np.hypot(*np.mgrid[-80:80, -80:80]) < radius
    assert f1(objects(photographed(truth * 1)), truth) == 1


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (128, 128), (1, 30, 30), (16, 40, 40)])
def test_blank_images_and_noise_have_no_objects(shape):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=shape)
    images = [np.full(shape, 7), noise, rng.poisson(0.3, shape), noise + np.arange(shape[-1]) / 4]
    if noise.size > 10_000:
        images.append(ndimage.gaussian_filter(noise, 1.5, mode="wrap"))
    for image in images:
        result = objects(image)
        assert not result.labels.any() and result.models == result.region_table() == []


def test_what_lies_under_a_mask_plays_no_part():
    mask = np.ones(IMAGE.shape, bool)
    mask[40:100, 50:] = False
    dark, bright = (objects(np.where(mask, IMAGE, value), mask=mask) for value in (0, 255))
    assert np.array_equal(dark.labels, bright.labels) and not dark.labels[~mask].any()
    assert f1(dark, TRUTH * mask) > 0.95


def test_detail_splits_and_joins():
    problem = segpipe.prepare(two_discs(29), "objects")
    assert [problem.solve(detail).labels.max() for detail in (0.4, 1)] == [1, 2]
    problem = segpipe.prepare(two_discs(22), "objects")
    assert [problem.solve(detail).labels.max() for detail in (1, 4)] == [1, 2]


def test_a_model_is_the_ellipse_of_its_pixels_in_physical_units():
    result = objects(photographed(bars(10, 40, 30, count=2)), spacing=(0.5, 0.5))
    regions = regionprops(result.labels, spacing=0.5)
    for described, region in zip(result.described_models(), regions, strict=True):
        axes = region.axis_major_length, region.axis_minor_length
        assert np.allclose(described["model"]["centre"], region.centroid)
        assert np.allclose(2 * described["model"]["half_axes"], axes, rtol=0.01)


@pytest.mark.parametrize("regularizers", [["seams", "object_cost"], ["potts"], []])
def test_the_history_ends_with_the_energy_of_the_pixels(regularizers):
    config = {"task": "segment", "data_term": "blob", "solver": "watershed"}
    problem = segpipe.prepare(IMAGE, config | {"regularizers": regularizers})
    result, energy = problem.solve(2), problem.energy.scaled(0.5)
    models, labels = [energy.background(1), *result.models], result.labels.ravel()
    data = energy.term.cost_table(models, energy.samples)[np.arange(len(labels)), labels].sum()
    assert float(result.energy) == pytest.approx(float(energy.evaluate(models, labels, data)))
    assert energy.rough_costs(groups.by_label(labels)).sum() == pytest.approx(data)


@pytest.mark.parametrize("spacing", [(1, 1), (3, 1), (1, 1, 1), (2.5, 1, 1), (1, 1, 2)])
def test_depth_is_the_euclidean_distance(spacing):
    inside = np.random.default_rng(0).random((24,) * len(spacing)) > 0.005
    exact = ndimage.distance_transform_edt(inside, spacing)
    assert np.allclose(Grid(spacing).depth(inside), exact, rtol=0.021)


@pytest.mark.parametrize("name", ["objects", "blob", "seams", "object_cost", "watershed"])
def test_the_plugins_keep_their_contracts(name):
    assert not any("skipped" in title for title in segpipe.check(name))


def test_the_preset_counts_its_sample(cli, tmp_path):
    assert cli("run", "objects", "-o", tmp_path / "out").status == 0
    assert len(json.loads((tmp_path / "out/nuclei/models.json").read_text())) == 50
