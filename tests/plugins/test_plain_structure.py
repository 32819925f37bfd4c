import numpy as np
import pytest
from scenes import agreement, photograph
from scipy import ndimage
from skimage import data

import segpipe
from segpipe import segment


def dots(count=8, pitch=40, radius=5):
    """A square grid of discs."""
    rows, columns = np.indices((count * pitch,) * 2) % pitch - pitch // 2
    return np.hypot(rows, columns) < radius


def levels(values, noise=0):
    noisy = values + np.random.default_rng(0).normal(0, noise, np.shape(values))
    return noisy.clip(0, 255).round().astype(np.uint8)


def grain(side, sigma):
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(side, side)), sigma)
    return field / field.std()


@pytest.mark.parametrize(
    ("ground", "contrast", "noise"), [(20, 200, 0), (30, 8, 0), (200, -90, 10), (100, 60, 25)]
)
def test_many_small_things_are_one_label(ground, contrast, noise):
    result = segment(levels(ground + contrast * dots(), noise))
    assert (len(result.models), result.regions.max()) == (2, 65)
    assert agreement(result.labels, dots().astype(int)) > 0.99


def test_a_bright_disc_has_no_rim_of_a_dim_ones_grey():
    truth = dots(radius=8) * (1 + (np.arange(320) // 40 % 2))
    result = segment(levels(ndimage.gaussian_filter(30.0 + 90 * truth, 1), 2))
    assert len(result.models) == 3 and 65 <= result.regions.max() < 70  # Rims would make 97.


def test_print_is_found_where_the_light_is_dim():
    ink = (np.indices((200, 300)) % [[[10]], [[6]]] < [[[5]], [[1]]]).all(axis=0)
    result = segment(levels(np.where(ink, 40, 230) * np.linspace(0.4, 1, 300), 3))
    assert agreement(result.labels, ink.astype(int)) > 0.9995
    assert segment(data.page()).regions.max() > 200


def test_balls_in_a_volume_are_counted_under_any_spacing():
    balls = np.linalg.norm(np.indices((48,) * 3) % 12 - 5.5, axis=0) < 3.5
    volume = levels(60 + 80 * balls, 8)
    assert segment(volume, channel_axis=None).regions.max() == 65
    assert segment(volume[::2], channel_axis=None, spacing=(2, 1, 1)).regions.max() == 65


def test_a_stack_of_equal_planes_has_the_energy_of_so_many_planes():
    plane = levels(60 + 90 * dots(2, 30, 10))
    config = {
        "task": "segment",
        "data_term": "gaussian",
        "regularizers": {"potts": {"weight": 2, "for_sites": 900}},
        "solver": {"expansion": {"models": [60, 150]}},
    }
    flat = segment(plane, config).energy.smoothness
    deep = segment(np.stack([plane] * 7), config, channel_axis=None).energy.smoothness
    assert deep == pytest.approx(7 * flat) and flat > 0


def test_large_soft_things_are_parted_from_their_ground():
    field = grain(80, 4)
    labels = segment(levels(60 + 8 * field, 2)).labels
    assert agreement(labels, (field > 0).astype(int)) > 0.8


def test_a_mosaic_of_unlike_colours_keeps_its_tiles():
    colours = np.random.default_rng(0).uniform(0, 255, (12, 12, 3))
    image = levels(colours.repeat(16, 0).repeat(16, 1), 3)
    assert segment(image).regions.max() == pytest.approx(144, abs=7)


@pytest.mark.parametrize(
    "image",
    [
        levels(np.full((150, 150), 100), 30),
        levels(255 * (np.random.default_rng(0).random((150, 150)) < 0.1)),
        levels(128 + 30 * grain(300, 2)),
        data.gravel(),
    ],
    ids=["noise", "specks", "grain", "gravel"],
)
def test_noise_and_even_textures_are_one_region(image):
    assert segment(image).regions.max() == 1


def test_a_ramp_does_not_shatter():
    assert segment(levels(np.tile(np.linspace(40, 200, 200), (150, 1)), 2)).regions.max() <= 4


def test_gain_offset_crop_and_working_size_barely_move_dim_things():
    values = ndimage.gaussian_filter(3.0 + 25 * dots(), 1)[..., None] * [0.1, 0.3, 1]
    expected = segment(levels(values, 1)).labels
    assert len(np.unique(expected)) == 2
    for changed in values + 10, values * 1.2:
        assert agreement(segment(levels(changed, 1)).labels, expected) > 0.99
    assert agreement(segment(levels(values, 1)[7:, 3:]).labels, expected[7:, 3:]) > 0.99
    assert np.array_equal(segment(levels(values, 1), working_size=90_000).labels, expected)


def test_a_larger_working_size_that_says_no_more_leaves_a_photograph_as_it_is():
    image = photograph()
    assert np.array_equal(segment(image, working_size=80_000).labels, segment(image).labels)


def test_detail_and_regions_stay_in_order_and_leave_no_trace():
    problem = segpipe.prepare(data.page())
    counts = [problem.solve(detail=detail).regions.max() for detail in (0.01, 0.2, 1, 4)]
    assert counts == sorted(counts) and counts[0] < counts[1] < counts[2]
    labels = [len(problem.solve(regions=wanted).models) for wanted in (1, 2, 10)]
    assert labels[:2] == [1, 2] and labels[2] > 4
    assert np.array_equal(problem.solve(resume=True).labels, segment(data.page()).labels)


def test_masked_pixels_have_no_class():
    keep = np.indices((320, 320))[1] < 200
    result = segment(levels(20 + 200 * dots(radius=2)), mask=keep)
    assert result.facts["plain"] and np.array_equal(result.labels > 0, keep)
    assert result.regions.max() == 41


def test_another_data_term_is_kept_and_gets_proposals_from_all_the_colours():
    config = {"extends": "segment", "data_term": "gaussian"}
    result = segment(levels(20 + 200 * dots(10, 20)), config)
    assert result.term.name == "gaussian" and result.regions.max() == 101


def test_a_term_on_a_layer_does_not_see_the_images_classes():
    halves = np.indices((320, 320))[1] >= 160
    config = {"extends": "segment", "data_term": {"histogram": {"features": "depth"}}}
    config["regularizers"] = {"potts": {"cues": [], "weight": 10}}
    result = segment(levels(20 + 200 * dots()), config, layers={"depth": halves * 5.0})
    assert agreement(result.labels, halves.astype(int)) > 0.98
