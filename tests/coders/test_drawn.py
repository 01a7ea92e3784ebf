import numpy as np
import pytest

import pcacodec
from pcacodec.coders.drawn.decoder import decode_tile
from pcacodec.coders.drawn.encoder import encode_tile
from pcacodec.errors import DamagedFileError
from tests.images import disc, labels, photo, screenshot, screenshot_with_photo
from tests.reference import drawn as reference
from tests.reference.container import Fields

SHAPES = [(1, 1), (1, 70), (40, 1), (20, 2), (20, 3), (15, 4), (12, 5), (9, 37)]
PIXELS = [(1, np.uint8), (2, np.uint8), (3, np.uint8), (4, np.uint8), (1, np.uint16), (2, np.uint16)]


def encode(codes, with_insets=True):
    return encode_tile(codes, "best", lambda part: True, with_insets)


def decode(payload, like):
    decode_tile(payload, out := np.empty_like(like))
    return out


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("channels", "dtype"), PIXELS)
def test_both_decoders_give_the_codes_back(shape, channels, dtype):
    rng = np.random.default_rng(0)
    colours = rng.integers(np.iinfo(dtype).max + 1, size=(12, channels), dtype=dtype)
    codes = colours[(rng.random(shape) < 0.15).cumsum().reshape(shape) % 12]
    payload = encode(codes)
    assert np.array_equal(decode(payload, codes), codes)
    assert np.array_equal(reference.decode_tile(Fields(payload), codes.shape, codes.itemsize), codes)


@pytest.mark.parametrize("shape", SHAPES)
def test_both_decoders_agree_on_any_stream(shape):
    rng = np.random.default_rng(1)
    for (channels, dtype), length in zip(PIXELS, (0, 3, 30, 300, 9, 100), strict=True):
        payload, like = b"\0" + rng.bytes(length), np.empty((*shape, channels), dtype)
        assert np.array_equal(decode(payload, like), reference.decode_tile(Fields(payload), like.shape, like.itemsize))


def test_the_largest_tile_round_trips():
    codes = np.tile(screenshot(128, 256), (8, 4, 1))
    assert np.array_equal(decode(encode(codes), codes), codes)


def test_a_photo_becomes_an_inset_and_costs_what_it_would_alone():
    page = screenshot_with_photo()
    payload = encode(page)
    assert list(payload[:4]) == [1, 48, 120, 104]
    assert np.array_equal(decode(payload, page), page)
    alone = len(pcacodec.encode(photo(72, 72), lossless=True, effort="best"))
    assert len(payload) < 1.03 * (alone + len(encode(screenshot(128, 192))))
    assert encode(page, with_insets=False) is None


def test_photos_and_noise_are_declined():
    assert encode(photo(128, 128)) is None
    assert encode(np.random.default_rng(0).integers(256, size=(50, 50, 1), dtype=np.uint8)) is None


@pytest.mark.parametrize(
    "payload",
    [b"", bytes([65]), bytes([1, 0, 9, 0, 8, 0]), bytes([1, 3, 3, 0, 8, 0]), bytes([2, *[0, 8, 0, 8, 1, 0] * 2])],
    ids=["empty", "too many", "outside", "no rows", "too much"],
)
def test_invalid_insets_are_refused(payload):
    with pytest.raises(DamagedFileError):
        decode(payload, np.empty((8, 8, 1), np.uint8))


def test_wide_pixels_are_refused():
    with pytest.raises(DamagedFileError, match="too wide"):
        decode(b"\0", np.empty((8, 8, 3), np.uint16))


@pytest.mark.parametrize("image", [screenshot(200, 400), disc(200, 200), labels(200, 200, 30, np.int32)])
def test_drawings_are_far_smaller_than_at_fast(image):
    default, fast = (pcacodec.encode(image, lossless=True, effort=effort) for effort in ("default", "fast"))
    assert pcacodec.info(default)["coder"] == "drawn"
    assert len(default) < 0.8 * len(fast)
