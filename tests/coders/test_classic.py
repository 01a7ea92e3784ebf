from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pcacodec
from pcacodec.coders.classic import layout
from pcacodec.coders.classic.blocks import to_blocks
from pcacodec.coders.classic.decoder import decode_tile
from pcacodec.coders.classic.encoder import allocate_bits, encode_tile, smallest_size
from pcacodec.errors import DamagedFileError, DamagedModelError, PcaCodecError
from pcacodec.model import Model
from tests.images import photo
from tests.reference import classic as reference


def smooth(shape, dtype=np.uint8, seed=0):
    walk = np.random.default_rng(seed).standard_normal(shape).cumsum(0).cumsum(1)
    return np.rint((walk - walk.min()) / (np.ptp(walk) or 1) * np.iinfo(dtype).max).astype(dtype)


def exact_model(block, channels, masks, dtype=np.uint8, standardize=False):
    blocks = to_blocks(smooth((128, 128, channels), dtype, seed=9), block, channels).astype(float)
    scale = np.linspace(1, 3, blocks.shape[1]) if standardize else np.ones(blocks.shape[1])
    variances, vectors = np.linalg.eigh(np.cov((blocks / scale).T))
    arrays = layout.model_arrays(block, blocks.mean(0), scale, vectors.T[::-1][:masks], variances[::-1][:masks])
    return Model("classic", arrays)


def round_trip(samples, budget, model):
    expected, out = np.empty_like(samples), np.empty_like(samples)
    payload = encode_tile(samples, budget, model, expected)
    decode_tile(payload, out, model)
    np.testing.assert_array_equal(out, expected)
    return payload, out


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize(("channels", "model_channels"), [(1, 1), (3, 3), (1, 3), (4, 1)])
@pytest.mark.parametrize(("height", "width", "block"), [(1, 1, 8), (19, 26, 3), (16, 33, 4)])
def test_the_reference_decoder_agrees(dtype, channels, model_channels, height, width, block):
    model = exact_model(block, model_channels, 7, dtype, standardize=block == 3)
    samples = smooth((height, width, channels), dtype)
    for budget in (smallest_size(samples.shape, model), 400, 100_000):
        payload, out = round_trip(samples, budget, model)
        assert len(payload) <= budget
        np.testing.assert_array_equal(out, reference.decode_tile(payload, out.shape, np.iinfo(dtype).max, model.arrays))


def test_the_reference_decoder_agrees_on_any_quantizers_and_codes():
    rng, model, out = np.random.default_rng(0), exact_model(2, 1, 4), np.empty((5, 4, 1), np.uint16)
    for _ in range(200):
        words = rng.integers(0, 2**32, 3).astype("<u4")
        payload = (
            bytes([4, 0, 3, 0]) + rng.bytes(4) + words.tobytes() + rng.bytes((6 * int((words % 32).sum()) + 7) // 8)
        )
        decode_tile(payload, out, model)
        np.testing.assert_array_equal(out, reference.decode_tile(payload, out.shape, 65535, model.arrays))


def test_the_budget_is_filled_to_within_a_bit_a_block():
    model, samples = exact_model(8, 1, 16), smooth((32, 32, 1))
    for budget in range(smallest_size(samples.shape, model), 400):
        assert 0 <= budget - len(encode_tile(samples, budget, model)) < 16 / 8


def test_bits_follow_log_variance():
    assert allocate_bits(4.0 ** np.array([6, 4, 3, 1, -5]), 10).tolist() == [5, 3, 2, 0, 0]


def test_the_textbook_example():
    folder = Path(__file__).parents[2] / "sample_images/test"
    camera, astronaut = (
        np.asarray(Image.open(folder / f"{name}.png").convert("L")) for name in ("camera", "astronaut")
    )
    model = pcacodec.train([camera], coder="classic", block=8, masks=8)
    for image, least in ((camera, 26.7), (astronaut, 25.8)):
        decoded = pcacodec.decode(pcacodec.encode(image, model=model, bpp=0.36), model=model)
        assert 10 * np.log10(255**2 / np.mean((decoded - image.astype(float)) ** 2)) > least


@pytest.mark.parametrize(("dtype", "unit"), [(np.uint8, 1), (np.uint16, 200)])
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("bpp", [0.2, 0.36, 0.6])
def test_flat_blocks_show_no_weave(dtype, unit, channels, bpp):
    image = photo(256, 256)[..., :channels].astype(dtype) * unit
    model = pcacodec.train([image], coder="classic", block=8, masks=8)
    image[160:] = image.mean(axis=(0, 1))
    flat = pcacodec.decode(pcacodec.encode(image, model=model, bpp=bpp), model=model)[160:]
    assert flat.std(axis=(0, 1)).max() < 2 * unit


def test_describe_gives_each_outputs_variance_and_bits():
    model, samples = exact_model(4, 1, 9), smooth((64, 64, 1))
    payload = encode_tile(samples, 500, model)
    outputs = layout.describe(payload, None)["outputs"]
    variances = (to_blocks(samples, 4, 1) @ model.masks.T).var(axis=0)
    np.testing.assert_allclose([output["variance"] for output in outputs], variances, rtol=0.1)
    assert [output["bits"] for output in outputs] == allocate_bits(variances, 14).tolist()


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("standardize", [False, True])
def test_all_masks_and_enough_bits_give_the_image_back(dtype, standardize):
    model, top = exact_model(4, 3, 48, dtype, standardize), np.iinfo(dtype).max
    noise = np.random.default_rng(0).integers(0, top + 1, (24, 24, 3), dtype)
    for samples in (noise, np.full_like(noise, top), np.zeros_like(noise), noise[..., :1].copy()):
        assert np.abs(round_trip(samples, 5000, model)[1].astype(int) - samples).max() <= (dtype == np.uint16)


def test_bad_input_is_refused():
    model, samples = exact_model(4, 3, 5), smooth((8, 8, 3))
    with pytest.raises(PcaCodecError, match=r"3 channels.*has 5"):
        encode_tile(smooth((8, 8, 5)), 1000, model)
    with pytest.raises(PcaCodecError, match="at least 14 bytes"):
        encode_tile(samples, 13, model)
    payload = encode_tile(samples, 40, model)
    for damaged in [*(payload[:end] for end in range(len(payload))), payload + b"\0"]:
        with pytest.raises(DamagedFileError):
            decode_tile(damaged, samples, model)


@pytest.mark.parametrize("name", ["block", "mean", "scale", "masks", "variances"])
def test_invalid_model_arrays_are_refused(name):
    arrays = dict(exact_model(4, 1, 5).arrays)
    good = arrays.pop(key := f"classic.{name}")
    for change in ({}, {key: good[:-1]}, {key: np.full(good.shape, np.nan, np.float32)}, {key: good.astype(float)}):
        with pytest.raises(DamagedModelError):
            smallest_size((8, 8, 1), Model("classic", arrays | change))
