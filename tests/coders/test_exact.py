import contextlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pcacodec.coders.exact.decoder import decode_tile
from pcacodec.coders.exact.encoder import encode_tile, encode_with, open_tile, write_header
from pcacodec.coders.exact.parameters import HAS_FAVOURS, IS_DEALT, SOURCES, builtin_parameters
from pcacodec.coders.exact.stream.numbers import FIELD_ROW, WEIGHT_ROW, code_numbers
from pcacodec.errors import DamagedFileError, DamagedModelError
from pcacodec.format.fields import number
from pcacodec.kernels.entropy import pack
from pcacodec.model import Model
from tests.images import photo, video_frame
from tests.reference import exact as reference

EFFORTS = ["fast", "default", "best"]
CONTENTS = ["smooth", "noise", "extremes", "ramp", "flat", "padded", "sparse", "shifted", "repeated", "dotted"]
PHOTOS = sorted((Path(__file__).parents[2] / "sample_images/test").glob("*.png"))


def make(content, shape, dtype, seed=0):
    rng, top = np.random.default_rng(seed), np.iinfo(dtype).max
    y, x, c = np.indices(shape)
    shared = rng.normal(0, 3, (*shape[:2], 1)).cumsum(0).cumsum(1)
    smooth = (
        (top / 2 + shared * (1 + c % 5) * (top / 255) ** 0.5 / 8 + rng.normal(0, 1, shape)).clip(0, top).astype(int)
    )
    return {
        "smooth": smooth,
        "noise": rng.integers(0, top + 1, shape),
        "extremes": np.where(rng.random(shape) < 0.2, rng.integers(0, top + 1, shape), top * rng.integers(0, 2, shape)),
        "ramp": (x * 50 + y * 3 + c) % (top + 1),
        "flat": c * 0 + top - c // 2 % 3,
        "padded": np.where(x + y < sum(shape[:2]) // 3, 7, smooth),
        "sparse": (top * (smooth * 24 // top / 24) ** 1.7).astype(int),
        "shifted": smooth // 8 * 8 + 5,
        "dotted": (rng.random(shape) < 0.001) * smooth,
        "repeated": smooth[:, :, np.arange(shape[2]) // 2],
    }[content].astype(dtype, order="C")


def decoded_from(payload, like, bound=0, model=None):
    out = np.empty_like(like)
    decode_tile(payload, out, bound, model)
    return out


def plainly_decoded_from(payload, like, bound=0, model=None):
    return reference.decode_tile(payload, like.shape, np.iinfo(like.dtype).max, bound, model and model.arrays)


def size_of(samples, bound=0):
    samples = np.ascontiguousarray(np.atleast_3d(samples))
    payload = encode_tile(samples, bound, "default", None)
    assert np.abs(decoded_from(payload, samples, bound).astype(int) - samples).max() <= bound
    return len(payload)


def model_with(**changes):
    arrays = builtin_parameters("default").arrays | {f"exact.{name}": array for name, array in changes.items()}
    return Model("adaptive", {name: array for name, array in arrays.items() if array is not None})


@settings(max_examples=400, deadline=None, derandomize=True, database=None)
@given(
    content=st.sampled_from(CONTENTS),
    shape=st.tuples(st.integers(1, 70), st.integers(1, 70), st.sampled_from([1, 1, 2, 3, 4, 15])),
    dtype=st.sampled_from([np.uint8, np.uint16]),
    bound=st.one_of(st.just(0), st.integers(0, 20), st.integers(0, 70000), st.just(2**40)),
    effort=st.sampled_from(EFFORTS),
    seed=st.integers(0, 1000),
)
def test_the_bound_holds_and_the_encoder_knows_the_result(content, shape, dtype, bound, effort, seed):
    samples = make(content, shape, dtype, seed)
    original, expected = samples.copy(), np.empty_like(samples)
    decoded = decoded_from(encode_tile(samples, bound, effort, None, expected), samples, bound)
    assert np.array_equal(samples, original)
    assert np.array_equal(decoded, expected)
    assert np.abs(decoded.astype(int) - samples).max() <= bound


@pytest.mark.parametrize("content", ["smooth", "ramp"])
@pytest.mark.parametrize("shape", [(1024, 1024, 1), (1, 1024, 2), (1024, 1, 2), (2, 3, 1100)])
def test_the_largest_shapes(content, shape):
    samples = make(content, shape, np.uint16)
    assert size_of(samples) < samples.nbytes + 8 * shape[2]


@pytest.mark.parametrize(
    ("content", "shape", "dtype", "bound", "effort"),
    [
        ("smooth", (18, 58, 14), np.uint16, 0, "default"),
        ("dotted", (110, 100, 1), np.uint8, 0, "fast"),  # enough flags of one row for its counts to be halved
        ("padded", (30, 40, 1), np.uint8, 0, "fast"),
        ("padded", (33, 35, 3), np.uint16, 3, "best"),
        ("extremes", (20, 20, 3), np.uint16, 0, "default"),
        ("extremes", (20, 20, 2), np.uint16, 9000, "default"),
        ("noise", (1, 9, 3), np.uint8, 1, "fast"),
        ("noise", (9, 1, 3), np.uint16, 0, "best"),
        ("ramp", (40, 30, 2), np.uint16, 0, "default"),
        ("flat", (3, 2, 5), np.uint8, 0, "default"),
        ("sparse", (40, 40, 2), np.uint8, 0, "default"),
        ("shifted", (20, 20, 2), np.uint16, 8, "default"),
        ("repeated", (12, 4, 5), np.uint8, 2, "default"),
    ],
)
def test_the_plain_decoder_agrees(content, shape, dtype, bound, effort):
    samples = make(content, shape, dtype)
    payload = encode_tile(samples, bound, effort, None)
    assert np.array_equal(plainly_decoded_from(payload, samples, bound), decoded_from(payload, samples, bound))


def outcome(decode, error, *arguments):
    with contextlib.suppress(error):
        return decode(*arguments).tolist()


def test_favours_learn_the_colours_of_video():
    frame = video_frame(96, 96)
    best, default = (encode_tile(frame, 0, effort, None) for effort in ("best", "default"))
    assert best[0] & HAS_FAVOURS and not default[0] & HAS_FAVOURS
    assert len(best) < 0.96 * len(default)
    assert np.array_equal(decoded_from(best, frame), frame)


def test_only_a_large_payload_is_dealt_to_several_streams():
    for samples, is_dealt in [
        (photo(600, 560), True),
        (photo(60, 56), False),
        (make("ramp", (400, 400, 1), "u2"), False),
    ]:
        payload = encode_tile(samples, 0, "fast", None)
        assert bool(payload[0] & IS_DEALT) == is_dealt
        assert np.array_equal(decoded_from(payload, samples), samples)


@pytest.mark.parametrize("flags", [IS_DEALT, HAS_FAVOURS, IS_DEALT | HAS_FAVOURS])
def test_both_decoders_agree_on_streams_that_were_not_written_for_their_flags(flags):
    rng = np.random.default_rng(0)
    for case in range(12):
        samples = make("smooth", (9, 8, 4), [np.uint8, np.uint16][case % 2], case)
        tile = open_tile(builtin_parameters("fast"), samples, 0)
        for index in range(4):
            tile.code_plane(index, write_header(tile, samples, index, "fast"), None)
        symbols = tile.channel.symbols[: tile.channel.cursor[0]]
        streams = (
            [pack(symbols[i::4].copy()).tobytes() for i in range(4)] if flags & IS_DEALT else [bytes(pack(symbols))]
        )
        lengths = [len(stream) + 40 * (rng.random() < 0.1) for stream in streams[:-1]]
        payload = b"".join([bytes([flags]), *map(number, lengths), *streams])
        expected = outcome(plainly_decoded_from, ValueError, payload, samples, 0)
        assert outcome(decoded_from, DamagedFileError, payload, samples, 0) == expected


def brisk_payload(samples):
    return bytes([SOURCES.index("brisk")]) + encode_with(builtin_parameters("brisk"), samples, 0, "fast")[1]


@pytest.mark.parametrize("content", CONTENTS)
@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 40, 2), (40, 1, 3), (19, 23, 3), (33, 35, 1)])
def test_both_decoders_read_brisk_planes_whole_or_damaged(content, shape):
    samples = make(content, shape, np.uint8)
    payload = brisk_payload(samples)
    assert np.array_equal(decoded_from(payload, samples), samples)
    assert np.array_equal(plainly_decoded_from(payload, samples), samples)
    damaged = payload[: len(payload) // 2 + 1] + bytes(byte ^ 85 for byte in payload[len(payload) // 2 + 1 :])
    expected = outcome(plainly_decoded_from, ValueError, damaged, samples, 0)
    assert outcome(decoded_from, DamagedFileError, damaged, samples, 0) == expected


@pytest.mark.parametrize(("channels", "dtype", "bound"), [(4, np.uint8, 0), (1, np.uint16, 0), (1, np.uint8, 1)])
def test_brisk_planes_are_only_for_lossless_bytes(channels, dtype, bound):
    with pytest.raises(DamagedFileError, match="do not suit"):
        decoded_from(brisk_payload(make("smooth", (4, 4, 1), np.uint8)), np.zeros((4, 4, channels), dtype), bound)


def test_both_decoders_treat_damaged_payloads_alike():
    rng, results = np.random.default_rng(0), []
    for case in range(150):
        bound = int(rng.choice([0, 0, 2, 300]))
        samples = make(CONTENTS[case % len(CONTENTS)], (7, 6, 2), [np.uint8, np.uint16][case % 2], case)
        payload = bytearray(encode_tile(samples, bound, "fast", None))
        payload[rng.integers(len(payload))] = rng.integers(256)
        payload = bytes(payload[: rng.integers(len(payload))] if case % 5 == 0 else payload)
        results.append(outcome(decoded_from, DamagedFileError, payload, samples, bound))
        assert results[-1] == outcome(plainly_decoded_from, ValueError, payload, samples, bound)
    assert 20 < results.count(None) < 130


@pytest.mark.parametrize("bound", [0, 65535])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_largest_valid_weights_overflow_nothing(sign, bound):
    predictors = np.zeros((1, 49), np.int16)
    predictors[0, :2] = sign * 16384
    model = model_with(
        kind=np.int16([2, 2]),
        predictors=predictors,
        weights0=np.full((40, 128), 6553, np.int16),
        weights1=np.full((128, 128), 2048, np.int16),
        weights2=np.full((128, 2), sign * 2048, np.int16),
        biases=np.int16([[32767] * 256 + [sign * 32767] * 2]),
    )
    samples = make("extremes", (12, 12, 2), np.uint16)
    payload = encode_tile(samples, bound, "default", model)
    decoded = decoded_from(payload, samples, bound, model)
    assert payload[0] == 3
    assert np.abs(decoded.astype(int) - samples).max() <= bound
    assert np.array_equal(plainly_decoded_from(payload, samples, bound, model), decoded)


@pytest.mark.parametrize(
    "fields",
    [
        [0, 0, 0, 0, 0, 0, 0],  # the first channel repeats nothing
        [256, 0, 0, 0, 0, 0, 0],
        [1, 256, 0, 0, 0, 0, 0],
        [1, 0, 17, 0, 0, 0, 0],  # more levels than samples
        [1, 255, 2, 0, 0, 0, 0],  # a level above the largest sample
        [2, 0, 0, 128, 0, 0, 0],
        [1, 0, 0, 0, 257, 0, 0],
        [1, 0, 0, 0, 0, 9, 0],
        [1, 0, 0, 0, 0, 1, 9],
        [1, 0, 0, 0, 0, 8, 0],  # the weights below become too large
    ],
)
def test_invalid_headers_are_refused(fields):
    like = np.zeros((4, 4, 1), np.uint8)
    channel = open_tile(builtin_parameters("default"), like, 0).channel
    code_numbers(channel, np.array(fields), FIELD_ROW, 1, 0)
    code_numbers(channel, np.full(17, 100), WEIGHT_ROW, 0, 0)
    payload = b"\1" + pack(channel.symbols[: channel.cursor[0]]).tobytes()
    with pytest.raises(DamagedFileError):
        decoded_from(payload, like)
    with pytest.raises(ValueError, match="invalid"):
        plainly_decoded_from(payload, like)


@pytest.mark.parametrize("payload", [b"", b"\xffabc", b"\3abc"])
def test_unknown_parameters_are_refused(payload):
    with pytest.raises(DamagedFileError, match="parameters"):
        decoded_from(payload, np.zeros((2, 2, 1), np.uint8))


@pytest.mark.parametrize(
    ("name", "array"),
    [
        ("kind", None),
        ("predictors", np.full((1, 49), 700, np.int16)),
        ("predictors", np.zeros((0, 49), np.int16)),
        ("predictors", np.zeros((1, 49), np.float32)),
        ("tables", np.ones((193, 31), np.int16)),
        ("tables", np.tile(np.int16([16384, 16384] + [0] * 29), (193, 1))),
        ("weights0", np.zeros((40, 12), np.int16)),
        ("weights0", np.zeros((40, 136), np.int16)),
        ("weights0", np.full((40, 32), -32768, np.int16)),
        ("weights2", np.zeros(32, np.int16)),
        ("biases", np.zeros((1, 3), np.int16)),
    ],
)
def test_invalid_models_are_refused(name, array):
    with pytest.raises(DamagedModelError, match=f"exact.{name}"):
        decoded_from(b"\3abc", np.zeros((2, 2, 1), np.uint8), 0, model_with(**{name: array}))


def test_a_model_for_another_kind_of_image_is_left_out():
    samples = make("smooth", (20, 20, 3), np.uint8)
    payload = encode_tile(samples, 0, "default", model_with(kind=np.int16([13, 2])))
    assert np.array_equal(decoded_from(payload, samples), samples)


@pytest.mark.parametrize("source", [2, 3])
def test_best_effort_takes_the_better_of_trained_and_built_in(source):
    samples, expected = make("smooth", (30, 30, 1), np.uint8), np.empty((30, 30, 1), np.uint8)
    arrays = builtin_parameters("best").arrays | {"exact.kind": np.int16([1, 1])}
    model = Model("adaptive", arrays | ({"exact.biases": arrays["exact.biases"] + 500} if source == 2 else {}))
    payload = encode_tile(samples, 1, "best", model, expected)
    assert payload[0] == source
    assert np.array_equal(decoded_from(payload, samples, 1, model), expected)


@pytest.mark.parametrize("path", PHOTOS, ids=lambda path: path.name)
def test_photos_are_smaller_than_by_jpeg_xl(path):
    photo = np.ascontiguousarray(imagecodecs.imread(path)[:256, :256])
    assert size_of(photo) < len(imagecodecs.jpegxl_encode(photo, lossless=True, effort=7))


def test_unused_bits_and_levels_cost_next_to_nothing():
    grey = imagecodecs.imread(PHOTOS[0])[:256, :256].reshape(256, 256, -1)[:, :, 0]
    deep, plain = grey.astype(np.uint16), size_of(grey)
    assert size_of(deep * 257) < plain + 8
    assert size_of(deep * 16 + 15) < 1.002 * plain
    assert size_of((deep**1.7 * 5 + deep).astype(np.uint16)) < 1.015 * plain
    assert size_of(deep * 16, bound=7) < 1.002 * plain
    assert size_of(np.dstack([grey, grey, grey, grey * 0 + 255])) < plain + 16


def test_constant_regions_cost_next_to_nothing():
    patch = make("smooth", (128, 128, 1), np.uint16)[:, :, 0]
    assert size_of(np.pad(patch, 200)) - size_of(patch) < 0.05 / 8 * (528**2 - 128**2)
    assert size_of(np.full((1024, 1024), 999, np.uint16)) <= 8


def test_threads_give_the_same_bytes():
    tiles = [make("smooth", (64, 64, 3), np.uint8, seed) for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        payloads = list(pool.map(lambda tile: encode_tile(tile, 0, "default", None), tiles))
        assert np.array_equal(list(pool.map(decoded_from, payloads, tiles)), tiles)
    assert payloads == [encode_tile(tile, 0, "default", None) for tile in tiles]
