"""Strokes, boxes and probabilities steer the result, and what is certain holds at full size."""

import io
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from scenes import photograph, planted
from scipy.ndimage import gaussian_filter

import segpipe
from segpipe import SegpipeError

IMAGE, TRUTH = planted(300, 400)
PLACES = (280, 20), (20, 380), (105, 120), (210, 280)  # One in each planted region.


def dots(numbers=(1, 2, 3, 4)):
    seeds = np.zeros(TRUTH.shape, np.uint16)
    for number, (row, column) in zip(numbers, PLACES, strict=True):
        seeds[row, column - 10 : column + 10] = number
    return seeds


def guided(image=IMAGE, **options):
    return segpipe.segment(image, "guided", **options)


def test_thin_strokes_give_their_own_numbers_to_their_regions():
    numbers = np.array([7, 300, 2, 40])
    result = guided(seeds=dots(numbers))
    assert np.mean(result.labels == numbers[TRUTH]) > 0.998
    assert [each["label"] for each in result.described_models()] == [2, 7, 40, 300]


def test_a_seed_keeps_its_label_against_all_evidence():
    seeds = dots()
    seeds[105, 121], seeds[50, 50] = 1, 4
    assert np.array_equal(guided(seeds=seeds).labels[seeds > 0], seeds[seeds > 0])


def test_seeds_tell_apart_two_things_of_one_colour():
    rows, columns = np.indices((120, 240))
    truth = 1 + (np.hypot(rows - 60, columns % 120 - 60) < 40) * (1 + (columns >= 120))
    seeds = np.zeros_like(truth)
    seeds[5, 20:220], seeds[60, 50:70], seeds[60, 170:190] = 1, 2, 3
    assert np.array_equal(
        guided(np.where(truth > 1, 200, 50).astype("u1"), seeds=seeds).labels, truth
    )


@pytest.mark.parametrize("kind", ["png", "jpeg", "transparent", "blank"])
def test_coloured_strokes_give_what_their_labels_do(kind):
    image, seeds = photograph(), np.zeros(photograph().shape[:2], np.uint8)
    canvas = {"transparent": np.zeros((*seeds.shape, 4), "u1"), "blank": np.full_like(image, 255)}
    painted = canvas.get(kind, image.copy())
    lines = [((20, 20), (60, 280), 1), ((420, 30), (430, 270), 1), ((200, 80), (240, 170), 2)]
    for start, end, label in lines:
        cv2.line(
            painted, start, end, [(0, 255, 0, 255), (0, 0, 255, 255)][label - 1], 5, cv2.LINE_AA
        )
        cv2.line(seeds, start, end, label, 5)
    if kind == "jpeg":
        Image.fromarray(painted).save(file := io.BytesIO(), "jpeg", quality=85)
        painted = Image.open(file)
    result = guided(image, seeds=painted)
    assert len(result.models) == 2
    assert np.mean(result.labels == guided(image, seeds=seeds).labels) > 0.97


@pytest.mark.parametrize("margin", [0, 10, 25])
def test_a_box_gives_the_object_in_it(margin):
    box = 40 - margin, 45 - margin, 200 + margin, 165 + margin
    assert np.mean((guided(box=box).labels == 2) == (TRUTH == 2)) > 0.998


def test_a_small_box_in_a_large_image_is_solved_at_its_own_scale():
    image = np.random.default_rng(0).integers(90, 110, (1500, 2000), np.uint8)
    image[700:720, 900:904] = image[708:712, 890:914] = 220
    assert np.array_equal(guided(image, box=(885, 695, 919, 725)).labels == 2, image == 220)


def test_a_further_stroke_gives_what_a_fresh_start_does():
    problem = segpipe.prepare(IMAGE, "guided", box=(30, 35, 210, 175))
    assert problem.solve().labels[210, 280] == 1
    seeds = dots((0, 0, 0, 3))
    problem.guide(seeds)
    labels = problem.solve().labels
    assert np.array_equal(labels, guided(box=(30, 35, 210, 175), seeds=seeds).labels)
    assert np.mean(labels[TRUTH == 3] == 3) > 0.98


def test_a_volume_takes_seeds_in_one_plane_or_a_box():
    ball = np.linalg.norm(np.indices((30, 60, 60)).T - (15, 30, 30), axis=-1).T < 12
    volume = np.random.default_rng(0).normal(80 + 80 * ball, 12).astype("u1")
    seeds = np.zeros(ball.shape, np.uint8)
    seeds[15, 30, 25:35], seeds[15, 3, 5:55] = 2, 1
    for guide in {"seeds": seeds}, {"box": (15, 15, 1, 45, 45, 29)}:
        assert np.mean((guided(volume, channel_axis=None, **guide).labels == 2) == ball) > 0.995


def coarse_logits():
    shares = gaussian_filter(np.eye(4)[TRUTH], (8, 8, 0))[5::10, 5::10]
    return np.log(shares + 0.02) + np.random.default_rng(0).normal(0, 1, shares.shape)


@pytest.mark.parametrize("form", ["logits", "probabilities", "bytes"])
def test_coarse_noisy_probabilities_are_refined_along_the_boundaries(form):
    shares = np.exp(coarse_logits()) / np.exp(coarse_logits()).sum(axis=2, keepdims=True)
    given = {
        "logits": coarse_logits(),
        "probabilities": shares,
        "bytes": (255 * shares).astype("u1"),
    }
    assert np.mean(shares.argmax(axis=2) != TRUTH[5::10, 5::10]) > 0.03
    assert np.mean(guided(probabilities=given[form]).labels != TRUTH + 1) < 0.003


def test_a_sure_thin_line_stays_and_sure_specks_go():
    sure = np.where(np.random.default_rng(0).random(TRUTH.shape) < 0.002, 0.99, 0.01)
    sure[TRUTH == 2], sure[250, 20:200] = 0.99, 0.99
    expected = TRUTH == 2
    expected[250, 20:200] = True
    found = guided(probabilities=sure).labels == 2
    assert found[250, 20:200].all() and np.sum(found != expected) < 40


def test_small_sure_things_stay():
    discs = np.hypot(*(np.indices((800, 800)) % 100 - 50)) < 4
    found = guided(200 * discs.astype("u1"), probabilities=np.where(discs, 0.99, 0.01)).labels
    assert np.array_equal(found == 2, discs)


@pytest.mark.parametrize(
    "form",
    [
        lambda p: 1.02 * p - 0.01,
        lambda p: 100 * p,
        lambda p: (255 * p).astype("u2"),
        lambda p: np.dstack([255 * (p > 0.5)] * 3).astype("u1"),
        lambda p: 1.0 + (p > 0.5),
        lambda p: 10 * p - 5,
    ],
)
def test_one_channel_is_read_on_any_scale(form):
    shifted = np.roll(gaussian_filter(1.0 * (TRUTH == 2), 4), 3, axis=0)
    assert np.mean((guided(probabilities=form(shifted)).labels == 2) == (TRUTH == 2)) > 0.998


def test_a_palettes_indices_are_the_labels(tmp_path):
    image = Image.fromarray(dots((4, 3, 1, 2)).astype("u1"))
    image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0, 128, 128, 0, 0, 0, 128])
    image.save(tmp_path / "seeds.png")
    assert (
        np.mean(guided(seeds=tmp_path / "seeds.png").labels == np.array([4, 3, 1, 2])[TRUTH])
        > 0.998
    )


@pytest.mark.parametrize("ground", ["copy", "white", "transparent"])
def test_grey_strokes_are_not_taken_for_label_numbers(ground):
    grey = np.random.default_rng(0).normal(90 + 70 * (TRUTH == 2), 8).astype("u1")
    canvases = {"copy": grey.copy(), "white": np.full_like(grey, 255)}
    canvas = canvases.get(ground, np.zeros((*grey.shape, 2), "u1"))
    cv2.line(canvas, (5, 290), (390, 290), (0, 255), 4)
    cv2.line(canvas, (100, 100), (140, 110), (130 if ground == "white" else 255, 100), 4)
    assert np.mean(guided(grey * np.uint16(257), seeds=canvas).labels == 1 + (TRUTH == 2)) > 0.998


def test_a_seeded_object_in_heavy_noise_does_not_shrink_away():
    disc = np.hypot(*(np.indices((128, 128)) - 64)) < 35
    image = np.random.default_rng(0).normal(110 + 25 * disc, 25).clip(0, 255).astype("u1")
    seeds = np.zeros(disc.shape, np.uint8)
    seeds[64, 45:83], seeds[8, 10:118], seeds[120, 10:118] = 2, 1, 1
    found = guided(image, seeds=seeds).labels == 2
    assert (found & disc).sum() / (found | disc).sum() > 0.75


def test_strokes_on_one_image_label_a_batch_and_the_object_is_cut_out(cli):
    Image.fromarray(IMAGE).save("a.png")
    Image.fromarray(dots()).save("a_seeds.png")
    assert (
        cli(
            "run", "guided", "a.png", "-o", "one", "--set=task.segment.seeds={stem}_seeds.png"
        ).status
        == 0
    )
    cutout = np.asarray(Image.open("one/a/cutout.png"))
    assert np.mean((cutout[..., 3] == 255) == (TRUTH > 0)) > 0.998
    assert np.array_equal(cutout[..., :3], IMAGE * (cutout[..., 3:] > 0))
    other, truth = (each[::-1, :190] for each in planted(200, 300, seed=1))
    Image.fromarray(other).save("b.png")
    segpipe.run("guided", "b.png", "all", models="one/a/models.json")
    assert np.mean(np.asarray(Image.open(Path("all/b/labels.png"))) == truth + 1) > 0.995


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "needs `seeds`"),
        ({"seeds": dots((1, 1, 1, 1))}, "two labels"),
        ({"seeds": dots().T}, "seeds have shape"),
        ({"seeds": dots() / 3}, "whole numbers"),
        ({"seeds": IMAGE}, "no stroke"),
        ({"box": (200, 10, 100, 50)}, "holds no pixel"),
        ({"box": (0.2, 0.2, 0.8, 0.8)}, "in pixels"),
        ({"box": (0, 0, 99, 99), "probabilities": coarse_logits()}, "two labels"),
        ({"box": (1, 2, 3)}, "x0, y0, x1, y1"),
        ({"probabilities": np.moveaxis(coarse_logits(), 2, 0)}, "axis to the end"),
        ({"probabilities": coarse_logits().swapaxes(0, 1)}, "proportions"),
        ({"probabilities": TRUTH}, "look like labels"),
        ({"probabilities": coarse_logits() * np.nan}, "NaN"),
        ({"box": (0, 0, 99, 99), "regularizers__box": None}, "do not read `box`"),
    ],
)
def test_guidance_that_cannot_be_used_is_refused_by_name(options, words):
    with pytest.raises(SegpipeError, match=words):
        guided(**options)


def test_learned_features_carry_strokes_over_to_a_mirrored_and_recoloured_picture():
    image, seeds = photograph(), np.zeros(photograph().shape[:2], np.uint8)
    seeds[20:380, 28:32] = seeds[20:380, 540:544] = 1
    seeds[40:360, 290:294] = seeds[250:254, 110:460] = 2
    options = {"data_term": {"histogram": {"features": "dinov2", "clusters": 64, "weight": 0.3}}}
    first = guided(image, seeds=seeds, features__dinov2__snap=True, **options)
    second = guided(image[:, ::-1, ::-1], models=first, features__dinov2__snap=True, **options)
    assert np.mean(second.labels[:, ::-1] == first.labels) > 0.85
