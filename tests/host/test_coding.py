import numba
import numpy as np
import pytest
from scipy.fft import dct

from segpipe.coding import Coder, Quality, code_signed
from segpipe_plugins.codecs.entropy import fixed, network
from segpipe_plugins.codecs.transform.dct import BASES, BASIS_BITS


def test_the_integer_functions_follow_the_real_ones():
    each = numba.njit(lambda n: (fixed.log2(n), fixed.exp2(n + 4000), fixed.logistic(n - 2000)))
    numbers = np.arange(1, 4000)
    logs, powers, chances = np.array([each(number) for number in numbers]).T
    assert logs / 256 == pytest.approx(np.log2(numbers), abs=2 / 256)
    assert powers == pytest.approx(2 ** ((numbers + 4000) / 256), rel=1e-4)
    assert chances / fixed.CERTAIN == pytest.approx(
        1 / (1 + 2 ** ((2000 - numbers) / 256)), rel=1e-3
    )
    assert (np.diff(chances) >= 0).all()


@pytest.mark.parametrize("size", range(5))
def test_the_bases_are_the_orthonormal_dct(size):
    side = 4 << size
    expected = dct(np.eye(side), norm="ortho", axis=0)[:32] * 2**BASIS_BITS
    assert BASES[size, :side, :side] == pytest.approx(expected, abs=0.501)


@pytest.mark.parametrize("least", [network.LINEAR, network.RECTIFIED])
def test_a_layer_is_a_clipped_matrix_product(least):
    rng, outputs = np.random.default_rng(0), np.zeros(64, np.int16)
    weights, biases = rng.integers(-9000, 9000, (64, 40)), rng.integers(-(10**6), 10**6, 64)
    inputs = rng.integers(-9000, 9000, 40, np.int16)
    apply = numba.njit(lambda layer, given, result, low: network.apply(layer, given, result, low))
    apply(network.Layer.of(weights, biases), inputs, outputs, least)
    assert np.array_equal(outputs, ((weights @ inputs + biases) >> 12).clip(least, 32767))


def test_signed_numbers_come_back():
    numbers, writer = [0, -1, 1, 2**59, -(2**59), 77], Coder.encoder(100)
    code_signed(writer, numbers)
    assert code_signed(Coder.decoder(writer.finish()), [0] * 6).tolist() == numbers


@pytest.mark.parametrize("guess", [1e-5, 1, 1e4])
def test_the_search_lands_just_above_a_floor_and_before_a_jump(guess):
    def found(curve):
        return Quality(psnr=40).search(curve, lambda db: (db - 40) / 0.1, guess, (1e-6, 1e6))

    assert 40 <= found(lambda lambda_: 30 + 20 * lambda_**0.2)[1] <= 40.1
    assert found(lambda lambda_: 30 + 7 * np.floor(np.log(lambda_)))[1] == 44
    assert found(lambda lambda_: 39) is None
