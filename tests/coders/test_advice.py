"""What photo-2 adds at the best effort: advisers, retouching, and a restoring filter that runs in pairs."""

import numpy as np
import pytest

import pcacodec
from pcacodec.coders.adaptive.decode.header import MAX_WEIGHT, Retouch, Rotation, TileHeader, read_header, write_header
from pcacodec.coders.adaptive.decoder import decode_tile
from pcacodec.coders.adaptive.encoder import encode_tile
from pcacodec.coders.adaptive.filters.convolve import PAIRED
from pcacodec.coders.adaptive.filters.fit import fit_retouch
from pcacodec.coders.adaptive.filters.restore import filter_of
from pcacodec.coders.adaptive.filters.retouch import retouch
from pcacodec.errors import DamagedFileError
from pcacodec.layers.viewing import Viewing
from pcacodec.model import Model, builtin_model
from tests.coders.test_adaptive import rms, round_trip, scrambled_model
from tests.images import photo
from tests.processes import run_python
from tests.reference import adaptive as reference


@pytest.mark.parametrize(
    "rate", [{"step": 20}, {"psnr": 34}, {"size": 2000}, {"max_error": 20}, {"tune": "eye", "quality": 70}]
)
def test_only_the_best_effort_takes_the_second_model(rate):
    for effort, name in {"default": "photo-1", "best": "photo-2"}.items():
        data = pcacodec.encode(photo(128, 128), effort=effort, **rate)
        assert pcacodec.info(data)["builtin_model"] == name
        assert rms(pcacodec.decode(data), photo(128, 128)) < 10


def test_a_model_that_is_given_serves_any_effort():
    for effort, other in (("best", "default"), ("fast", "best")):
        data = pcacodec.encode(photo(64, 64), step=9, effort=effort, model=builtin_model(other))
        assert pcacodec.info(data)["model"] == builtin_model(other).id
        assert rms(pcacodec.decode(data), photo(64, 64)) < 4


def test_the_default_effort_does_not_load_the_second_model():
    script = """
import pcacodec, pcacodec.model, tests.images
pcacodec.decode(pcacodec.encode(tests.images.photo(32, 32)))
print(pcacodec.model.builtin_named.cache_info().currsize)
"""
    assert int(run_python(script)) == 1


def test_advice_makes_a_photo_cheaper():
    samples, costs = np.ascontiguousarray(photo(256, 256)), []
    for model in (builtin_model(), builtin_model("best")):
        payload, decoded = round_trip(samples, 24, "scout", model)
        costs.append(samples.size * rms(samples, decoded) ** 2 / (0.106 * 24**2 * 8) + len(payload))
    assert costs[1] < costs[0] - 0.01 * len(payload)


@pytest.mark.parametrize("viewing", [Viewing.PLAIN, Viewing.EYE])
def test_threads_change_no_byte(viewing):
    samples, model = np.tile(photo(100, 130), (2, 3, 1)), builtin_model("best")
    payloads = {encode_tile(samples, 3000, "scout", model, None, None, viewing, threads) for threads in (1, 2, 3)}
    assert len(payloads) == 1 and None not in payloads


def test_retouching_undoes_a_blur_and_leaves_noise_alone():
    rng = np.random.default_rng(0)
    originals = rng.normal(0, 100, (2, 100, 128)).astype(np.int16)
    blurred = (originals * 0.8 + (np.roll(originals, 1, 2) + np.roll(originals, -1, 2)) * 0.1).astype(np.int16)
    before = rms(blurred[..., :120], originals[..., :120])
    retouch(blurred, 120, [7, 6], fit_retouch(originals, blurred, 120, [7, 6]))
    assert rms(blurred[..., :120], originals[..., :120]) < 0.3 * before
    noisy = (originals + rng.normal(0, 3, originals.shape)).astype(np.int16)
    assert fit_retouch(noisy, originals, 120, [7, 6]) is None
    assert fit_retouch(originals, 0 * originals, 120, [7, 6]) is None


def test_a_header_with_retouching_comes_back():
    header = TileHeader(Rotation(), (7,), (0,), (8,), Retouch(10, ((0, MAX_WEIGHT, -MAX_WEIGHT, 1) * 3,)))
    data = write_header(header, True)
    assert read_header(data + b"rest", 1, True) == (header, len(data))
    too_heavy = write_header(header._replace(retouch=Retouch(4, ((MAX_WEIGHT + 1,) * 12,))), True)
    for damaged in (too_heavy, *(data[:length] for length in range(len(data)))):
        with pytest.raises(DamagedFileError):
            read_header(damaged, 1, True)


def scrambled_in_pairs(rng):
    arrays = dict(scrambled_model(rng, "best").arrays)
    del arrays["adaptive.channels"]
    for name in (f"adaptive.restore.{layer}.weights" for layer in (0, 2, 4)):
        arrays[name] = arrays[name] >> 2 << 1
    return Model("adaptive", arrays)


@pytest.mark.parametrize("seed", range(6))
def test_the_reference_decoder_agrees_on_noise(seed):
    rng, channels = np.random.default_rng(seed), (3, 1, 4)[seed // 2]
    model, first = scrambled_in_pairs(rng) if seed % 2 else builtin_model("best"), min(channels, 3)
    assert model.derived(filter_of).sides.tolist() == [PAIRED, 1] * 3
    weights = rng.integers(-MAX_WEIGHT, MAX_WEIGHT, (first, 12 * first)) >> 5 * (seed < 2)
    how = Retouch(10 - seed, tuple(map(tuple, weights.tolist())))
    header = TileHeader(
        Rotation(), tuple(rng.integers(8, size=channels).tolist()), (0,) * channels, (15, 3, 8)[:first], how
    )
    payload, decoded = (
        write_header(header, True) + rng.bytes(6000),
        np.empty((*rng.integers(50, 90, 2), channels), "u2"),
    )
    decode_tile(payload, decoded, 3000, model)
    assert np.array_equal(decoded, reference.decode_tile(payload, decoded.shape, 65535, 3000, model.arrays))
