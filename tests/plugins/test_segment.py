import cv2
import numpy as np
import pytest
from PIL import Image
from scenes import agreement, config, photograph, planted
from skimage import measure

from segpipe import SegpipeError, segment
from segpipe.report.scores import score

SMALL = photograph()[::2, ::2]


@pytest.mark.parametrize("noise", [0, 20])
def test_boundaries_are_placed_at_full_size(noise):
    image, truth = planted(900, 1300, noise)
    result = segment(image)
    assert len(result.models) == 4 and agreement(result.labels, truth) > (
        0.9995 if noise else 0.99999
    )


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (2, 2, 3), (50, 70), (300, 400, 3), (1, 90000)])
@pytest.mark.parametrize(
    "preset", ["segment", "mean_field", config(potts={"contrast": True}, label_cost={})]
)
def test_a_flat_image_of_any_size_is_one_region(shape, preset):
    assert (segment(np.full(shape, 77, np.uint8), preset).labels == 1).all()


@pytest.mark.parametrize("image", [SMALL, SMALL // 9])
def test_every_type_of_one_image_gives_the_same_labels(image):
    expected = segment(image).labels
    forms = (
        image * np.uint16(257),
        image * np.uint16(256),
        image / 255,
        (image / 255).astype(np.float32),
    )
    for form in (
        *forms,
        image * 1.0,
        image.tolist(),
        np.asfortranarray(image),
        Image.fromarray(image),
    ):
        assert np.array_equal(segment(form).labels, expected)


def test_twelve_bits_with_a_hot_pixel_segment_as_eight_do():
    image, truth = planted(150, 200)
    deep = (image * 16.0 + np.random.default_rng(0).integers(16, size=image.shape)).astype(
        np.uint16
    )
    deep[0, 0] = 65535
    result = segment(deep)
    assert (result.facts["low"], result.facts["high"]) == (0, 4095)
    assert agreement(result.labels, truth) > 0.995
    assert segment(deep, range=(0, 9000)).facts["high"] == 9000


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1, 30000), (9, -1000), (1e12, 0)])
def test_values_in_other_units_are_stretched(scale, offset):
    image, truth = planted()
    assert agreement(segment(image * float(scale) + offset).labels, truth) > 0.99


def test_three_times_the_size_gives_much_the_same_regions():
    small, large = (segment(cv2.resize(photograph(), None, fx=f, fy=f)).labels for f in (1, 3))
    assert score(large[1::3, 1::3], small[None]).covering > 0.8


@pytest.mark.parametrize("size", [(60, 80), (400, 500)])
def test_alpha_masks_and_nan_all_give_label_zero(size):
    image, truth = planted(*size)
    keep = np.random.default_rng(0).random(size) > 0.02
    keep[:, size[1] // 2 :][: size[0] // 4] = False
    holes = np.where(keep[..., None], image, np.nan)
    results = (
        segment(np.dstack([image, keep * np.uint8(255)])),
        segment(image, mask=keep),
        segment(holes),
    )
    for result in results:
        assert np.array_equal(result.labels > 0, keep) and np.array_equal(
            result.labels, results[0].labels
        )
    assert agreement(results[0].labels[keep], truth[keep]) > 0.995
    assert np.isfinite([row["mean_red"] for row in results[2].region_table()]).all()


@pytest.mark.parametrize("bands", [2, 4, 9, 150])
def test_bands_need_their_axis_named_where_it_is_in_doubt(bands):
    rng, truth = np.random.default_rng(0), planted()[1]
    spectra = np.column_stack([[0.2, 0.4, 0.6, 0.8], rng.uniform(0.2, 0.8, (4, bands - 1))])
    cube = np.moveaxis(spectra[truth] + rng.normal(0, 0.02, (60, 80, bands)), -1, 0)
    with pytest.raises(SegpipeError, match="channel_axis"):
        segment(cube)
    assert agreement(segment(cube, channel_axis=0).labels, truth) > 0.99


@pytest.mark.parametrize("side", [24, 70])
def test_a_ball_in_a_volume_is_found(side):
    ball = np.linalg.norm(np.indices((side,) * 3) / side - 0.45, axis=0) < 0.3
    result = segment(
        80 + 70 * ball + np.random.default_rng(0).normal(0, 10, ball.shape), channel_axis=None
    )
    assert agreement(result.labels, ball.astype(int)) > 0.995
    assert result.region_table()[1]["centroid_plane"] == pytest.approx(0.45 * side, abs=0.2)


def test_detail_and_regions_set_the_scale():
    counts = [len(segment(SMALL, detail=detail).models) for detail in (0.3, 1, 3)]
    assert counts[0] < counts[1] < counts[2]
    for wanted in 1, 2, 5, 20, 100:
        assert len(segment(SMALL, regions=wanted).models) == pytest.approx(wanted, rel=0.25)


def test_without_adapting_every_image_gets_one_strength():
    images = SMALL, photograph("camera")
    assert len({segment(image).facts["strength"] for image in images}) == 2
    assert {segment(image, adapt=0, detail=2).facts["strength"] for image in images} == {0.5}


def test_the_region_table_matches_scikit_images_in_the_files_units():
    image = planted(noise=30)[0] * np.uint16(257)
    result = segment(image, config(solver="kmeans"))
    expected = measure.regionprops(measure.label(result.labels, connectivity=1), image)
    assert len(expected) > len(result.models)
    for row, region in zip(result.region_table(), expected, strict=True):
        assert (row["area"], row["first_row"], row["last_column"] + 1) == (
            region.area,
            *region.bbox[::3],
        )
        assert (row["centroid_row"], row["centroid_column"]) == pytest.approx(region.centroid)
        assert row["mean_green"] == pytest.approx(region.intensity_mean[1])


@pytest.mark.parametrize(
    ("image", "options", "words"),
    [
        (np.zeros((0, 4)), {}, "none empty"),
        (np.zeros(5), {}, "two or more axes"),
        (np.full((4, 4), np.nan), {}, "every pixel"),
        (np.zeros((4, 4)), {"mask": np.ones((3, 3))}, "the mask has shape"),
        (np.zeros((4, 4)), {"channel_axis": 5}, "channel_axis is 5"),
        (np.zeros((4, 4)), {"detial": 2}, "did you mean 'detail'"),
        (np.zeros((4, 4)), {"range": (3, 3)}, "low below high"),
        (np.zeros((4, 4)), {"config": "ablation"}, "segpipe.run"),
        (np.zeros((4, 4)), {"config": "compress"}, "segpipe.run"),
    ],
)
def test_bad_input_is_refused_by_name(image, options, words):
    with pytest.raises(SegpipeError, match=words):
        segment(image, **options)
