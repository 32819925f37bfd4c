import io
from collections import Counter

import cv2
import numpy as np
import pytest
from PIL import Image
from scenes import depth_map, encoded, photograph, screenshot

from segpipe import SegpipeError, decode, encode
from segpipe.api import decode_picture
from segpipe.coding import Container
from segpipe.files.picture import Picture
from segpipe_plugins.codecs.choice import Chooser
from segpipe_plugins.codecs.mdl import METHODS
from segpipe_plugins.codecs.method import Coded, Draft, Method
from segpipe_plugins.codecs.survey import Survey

PHOTO = photograph()[60:330, 150:450]
KINDS = {"transform": PHOTO, "palette": screenshot(), "planes": depth_map()}
SHAPES = [(1, 1), (1, 40, 3), (70, 1), (23, 17), (9, 9, 2), (67, 130, 3), (11, 7, 4), (3, 1100)]


def psnr(image, data):
    error = np.mean((decode(data) - image.astype(float)) ** 2)
    return 10 * np.log10(np.iinfo(image.dtype).max ** 2 / error) if error else np.inf


def extremes(shape, dtype):
    rng, top = np.random.default_rng(0), np.iinfo(dtype).max
    noise = rng.integers(top + 1, size=shape, dtype=dtype)
    return noise, np.full(shape, top, dtype), (noise % 2 * top).astype(dtype)


@pytest.mark.parametrize("codec", ["mdl", "palette", "predictors"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("shape", SHAPES)
def test_with_no_quality_nothing_is_lost(shape, dtype, codec):
    for image in extremes(shape, dtype):
        back = decode(encoded(image, codec))
        assert back.dtype == dtype and np.array_equal(back, image)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 40, 3), (70, 1, 1), (67, 70, 3), (3, 1100, 1)])
def test_a_draft_decodes_with_the_error_that_it_claims(shape, dtype, method):
    for image in extremes(shape, dtype):
        encoder, back = method(Survey(image)), np.zeros_like(image)
        unit = encoder.unit
        for lambda_ in 1e-6, 0.01, 1e7:
            draft = encoder.draft(lambda_)
            method.decode(iter(draft.code().streams), back)
            assert np.sum((back - image.astype(float)) ** 2) / unit**2 == pytest.approx(draft.error)
            assert draft.code().labels().shape == shape[:2]


class Blank(Method):
    """Every pixel is zero, which takes no bytes."""

    name = "blank"
    suits = staticmethod(lambda image, lambda_: lambda_ < 1)
    decode = staticmethod(lambda streams, colours: None)

    def draft(self, lambda_):
        error = np.square(self.colours, dtype=float).sum()
        return Draft(Blank, error, lambda: Coded([], Counter(), None))


def test_a_new_method_is_chosen_just_where_it_suits_and_is_cheapest():
    def chosen(image, lambda_):
        return Chooser(Survey(image), [*METHODS, Blank]).cheapest(lambda_).method

    assert chosen(0 * PHOTO, 0.01) is Blank
    assert Blank not in (chosen(0 * PHOTO, 2), chosen(PHOTO, 0.01))


@pytest.mark.parametrize("method", KINDS)
def test_each_kind_of_image_gets_its_method_and_beats_avif(method):
    image, file = KINDS[method], io.BytesIO()
    subsampling = "4:4:4" if image.ndim == 3 else "4:0:0"
    options = {"quality": 30, "subsampling": subsampling, "advanced": {"tune": "psnr"}}
    Image.fromarray(image).save(file, "avif", **options)
    floor = cv2.PSNR(image, np.asarray(Image.open(file)))
    data = encode(image, psnr=floor)
    assert Container.unpack(data).codec == method
    assert len(data) < 0.9 * file.tell() and psnr(image, data) >= floor


def test_lossless_files_beat_webp():
    for image in KINDS.values():
        Image.fromarray(image).save(file := io.BytesIO(), "webp", lossless=True, quality=90)
        assert len(encode(image)) < 0.9 * file.tell()


@pytest.mark.parametrize("floor", [24, 33.3, 45, 56])
def test_psnr_is_a_floor_met_closely(floor):
    deep = PHOTO * np.uint16(256) + PHOTO[::-1]
    for image in PHOTO, PHOTO[..., 1], deep:
        assert floor <= psnr(image, encode(image, psnr=floor)) <= floor + 0.1


def test_a_floor_beyond_the_transforms_reach_is_met_too():
    deep = PHOTO[:100, :100] * np.uint16(256) + PHOTO[-100:, -100:]
    assert 80 <= psnr(deep, encode(deep, psnr=80)) <= 80.2
    assert psnr(deep, encode(deep, psnr=500)) == np.inf


@pytest.mark.parametrize("ceiling", [0.05, 0.4, 3])
def test_bpp_is_a_ceiling_met_closely(ceiling):
    for image in PHOTO, np.dstack([PHOTO, np.full(PHOTO.shape[:2], 200, np.uint8)]):
        assert 0.95 * ceiling <= 8 * len(encode(image, bpp=ceiling)) / PHOTO[..., 0].size <= ceiling


def test_a_ceiling_with_room_for_no_loss_gives_none():
    assert psnr(PHOTO, encode(PHOTO, bpp=20)) == np.inf


def test_a_lossy_file_is_never_larger_than_the_lossless_one():
    rng = np.random.default_rng(0)
    dither = (rng.integers(4, size=(220, 220)) * 80).astype(np.uint8)
    tiled = np.tile(PHOTO[:40, :40], (7, 7, 1))
    for image in dither, tiled, screenshot(), depth_map(), PHOTO[:200, :200, 0], PHOTO[:2, :2]:
        exact = len(encode(image))
        for quality in {"psnr": 30}, {"psnr": 62}, {"lambda_": 1.0}:
            assert len(encode(image, **quality)) <= exact


@pytest.mark.parametrize("codec", ["mdl", "regions"])
def test_alpha_and_the_profile_survive_a_lossy_file(codec):
    image = np.dstack([PHOTO, PHOTO[..., 0]])[:80, :100]
    back = decode_picture(encoded(Picture(image, b"profile" * 9), codec, 0.002))
    assert np.array_equal(back.pixels[..., 3], image[..., 3]) and back.profile == b"profile" * 9
    assert not np.array_equal(back.pixels, image)


@pytest.mark.parametrize(
    ("image", "quality", "words"),
    [
        (PHOTO / 255, {}, "not float64"),
        (PHOTO.astype(np.int16), {}, "not int16"),
        (np.zeros((4, 4, 5), np.uint8), {}, "shape"),
        (PHOTO, {"psnr": 30, "bpp": 1}, "not psnr and bpp"),
        (PHOTO, {"psnr": np.nan}, "psnr must be above 0"),
        (PHOTO, {"bpp": 0.0001}, "ask for a higher bpp"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(image, quality, words):
    with pytest.raises(SegpipeError, match=words):
        encode(image, **quality)
