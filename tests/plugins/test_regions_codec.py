import numpy as np
import pytest
from scenes import photograph, planted

from segpipe import decode
from segpipe.coding import Coder
from segpipe.config.plan import Plan
from segpipe.files.picture import Picture
from segpipe_plugins.codecs.method import Bitstream
from segpipe_plugins.codecs.regions.codec import Regions
from segpipe_plugins.codecs.regions.search import simplify
from segpipe_plugins.codecs.regions.stream import decode_tile, encode_tile

CROP = photograph()[100:180, 250:350]


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize(
    "shape", [(1, 1), (1, 40, 3), (23, 17), (9, 9, 2), (20, 30, 3), (11, 7, 4), (3, 1100)]
)
def test_with_no_distortion_it_is_lossless(shape, dtype):
    rng, top = np.random.default_rng(0), np.iinfo(dtype).max
    pipeline, regions = Plan.of("regions").first, Regions()
    for image in rng.integers(top + 1, size=shape, dtype=dtype), np.full(shape, top, dtype):
        back = decode(regions.encode(Picture(image), None, pipeline).data)
        assert back.dtype == dtype and np.array_equal(back, image)


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("term", ["histogram", "gaussian", {"gaussian": {"features": "lab"}}])
def test_a_stream_decodes_to_exactly_j_and_lambda_trades_bits_for_distortion(term, power):
    pipeline, sizes, errors = Plan.of({"extends": "compress", "data_term": term}).first, [], []
    for lambda_ in {1: (0.03, 0.1, 0.4), 2: (0.0005, 0.005, 0.05)}[power]:
        simple, back = simplify(CROP, 1, lambda_, power, 2, pipeline), np.zeros_like(CROP)
        stream = encode_tile(simple.pixels, simple.labels).coder.finish()
        decode_tile(Bitstream(Coder.decoder(stream)), back)
        assert np.array_equal(back, simple.pixels)
        assert 0.4 < 8 * len(stream) / simple.description_length < 1.6
        sizes.append(len(stream))
        errors.append(np.mean(abs(back - CROP.astype(float)) ** power))
    assert sizes == sorted(sizes) and errors == sorted(errors, reverse=True)


def test_each_region_is_coded_near_its_own_entropy():
    rng, labels = np.random.default_rng(0), planted(200, 200)[1]
    pixels = (labels * 40 + (rng.random(labels.shape) < 0.1)).astype(np.uint8)[..., None]
    entropy = -(0.1 * np.log2(0.1) + 0.9 * np.log2(0.9)) * labels.size
    assert encode_tile(pixels, labels).bits["data"] == pytest.approx(entropy, rel=0.03)
