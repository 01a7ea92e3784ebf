import re

import numpy as np
import pytest

import pcacodec
from pcacodec.coders.adaptive import encoder
from pcacodec.decoding.info import main_layer
from pcacodec.errors import PcaCodecError, TargetError
from pcacodec.format.container import Container
from pcacodec.image import metrics
from pcacodec.layers.layer import step_of
from tests.images import classic_model, disc, field, labels, photo

IMAGES = {
    "photo": lambda: photo(160, 200),
    "alpha": lambda: np.dstack([photo(128, 128), disc(128, 128) * np.uint8(255)]),
    "deep": lambda: (photo(200, 160)[..., 1] * 15.0 + field((200, 160), 0, 200)).astype(np.uint16),
    "float": lambda: np.where(disc(160, 160), photo(160, 160).mean(axis=2) / 999, np.nan).astype(np.float32),
    "bands": lambda: field((48, 48, 13), 0, 9000, np.uint16),
    "tiles": lambda: photo(32, 1100),
}


@pytest.mark.parametrize("name", IMAGES)
@pytest.mark.parametrize("psnr", [33, 45])
def test_psnr_is_met_to_a_tenth_of_a_decibel(name, psnr):
    image = IMAGES[name]()
    psnr += 15 * (name == "bands")
    assert psnr <= metrics.score(image, pcacodec.decode(pcacodec.encode(image, psnr=psnr))).psnr <= psnr + 0.1


@pytest.mark.parametrize("name", IMAGES)
@pytest.mark.parametrize("size", [1500, 6000])
def test_size_is_met_to_two_percent(name, size):
    assert 0.98 * size <= len(pcacodec.encode(IMAGES[name](), size=size, metadata={"note": b"counted too"})) <= size


def test_psnr_follows_a_given_peak():
    image = IMAGES["deep"]()
    decoded = pcacodec.decode(pcacodec.encode(image, psnr=60, peak=65535))
    assert 60 <= metrics.score(image, decoded, peak=65535).psnr <= 60.1


def _padded():
    return np.where(disc(400, 360), photo(400, 360)[..., 1] * np.uint16(8) + 3000, 0).astype(np.uint16)


@pytest.mark.parametrize("effort", ["default", "best"])
@pytest.mark.parametrize("kind", ["photo", "padded", "pages"])
def test_a_target_takes_about_two_passes(monkeypatch, kind, effort):
    image = _padded() if kind == "padded" else photo(400, 360)
    image = image.reshape(8, 50, 360, 3) if kind == "pages" else image
    samples, encode_tile = [], encoder.encode_tile

    def counted(codes, step, tile_effort, *rest):
        samples.append(codes.size * (tile_effort == effort))
        return encode_tile(codes, step, tile_effort, *rest)

    monkeypatch.setattr(encoder, "encode_tile", counted)
    rates = [{"psnr": 10 * (kind == "padded") + psnr} for psnr in (33, 41)] + [{"bpp": 0.5}, {"bpp": 1.5}]
    for rate in rates:
        pcacodec.encode(image, effort=effort, **rate)
    assert image.size <= sum(samples) / len(rates) <= 2.5 * image.size


def test_a_stack_lands_on_target_by_coding_a_few_pages_again():
    pages, mixed = photo(384, 200).reshape(12, 32, 200, 3), 0
    for size in range(5000, 12000, 1000):
        data = pcacodec.encode(pages, size=size, threads=1)
        assert 0.98 * size <= len(data) <= size and data == pcacodec.encode(pages, size=size, threads=3)
        file = Container(data)
        steps = [step_of(main_layer(file, file.parts[0], index).parameter) for index in range(12)]
        assert max(steps) < 1.5 * min(steps)
        mixed += len(set(steps)) > 1
    assert mixed


@pytest.mark.parametrize(("scale", "outlier"), [(1e-139, 1), (1e137, 1), (1, 1e30)])
def test_targets_hold_at_the_ends_of_the_float_range(scale, outlier):
    image = photo(64, 64)[..., 0] * (scale / outlier)
    image[5, 5] *= outlier
    for psnr in (1, 40, 900):
        assert (metrics.score(image, pcacodec.decode(pcacodec.encode(image, psnr=psnr))).psnr or psnr) >= psnr
    assert 780 <= len(pcacodec.encode(image, size=800)) <= 800
    with pytest.raises(TargetError):
        pcacodec.encode(image, bpp=1e-9)


@pytest.mark.parametrize("rate", [{"psnr": 200}, {"size": 10**9}, {"step": 0.01}, {"max_error": 0}])
def test_a_rate_beyond_lossless_is_lossless(rate):
    for image in (photo(), field((20, 20), dtype=np.float32) * 1e6):
        np.testing.assert_array_equal(pcacodec.decode(pcacodec.encode(image, **rate)), image)


@pytest.mark.parametrize("option", ["size", "bpp"])
@pytest.mark.parametrize("kind", ["photo", "labels", "classic"])
def test_an_impossible_target_names_one_that_works(kind, option):
    image, model = labels(48, 40, 6) if kind == "labels" else photo(), classic_model() if kind == "classic" else None
    with pytest.raises(TargetError) as raised:
        pcacodec.encode(image, model=model, **{option: 5 if option == "size" else 0.01})
    nearest = float(re.search(rf"nearest that can is {option} ([\d.]+)", str(raised.value))[1])
    data = pcacodec.encode(image, model=model, **{option: nearest})
    assert len(data) == (nearest if option == "size" else int(nearest * 48 * 40 / 8))


@pytest.mark.parametrize("shape", [(64, 80), (16, 1100)])
def test_a_classic_file_fills_its_budget_to_a_bit_a_block(shape):
    pixels = shape[0] * shape[1]
    for options, budget in [({}, pixels // 8), ({"bpp": 2}, pixels // 4), ({"size": 1234}, 1234)]:
        data = pcacodec.encode(photo(*shape), model=classic_model(), **options)
        assert budget - pixels / 16 / 8 - 1 <= len(data) <= budget
    assert len(pcacodec.info(data)["classic"]["outputs"]) == 6


def test_a_classic_model_takes_only_sizes():
    with pytest.raises(PcaCodecError, match="only bpp or size"):
        pcacodec.encode(photo(), model=classic_model(), quality=50)
