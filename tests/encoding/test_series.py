"""Pages that lean on the page before, or on a model's picture."""

import numpy as np
import pytest

import pcacodec
from pcacodec.decoding import tiles
from pcacodec.decoding.info import main_layer
from pcacodec.encoding import passes
from pcacodec.errors import DamagedFileError, DamagedModelError
from pcacodec.format.container import Container
from pcacodec.model import builtin_model
from tests.images import drifting, field, photo, same_bits, series, with_picture

RATES = [{"lossless": True}, {"step": 10}, {"max_error": 3}]


def sources(data):
    """The guide of each tile: 0 none, 1 the page before, 2 the picture."""
    file = Container(data)
    return [main_layer(file, file.parts[0], index).guide for index in range(file.header.tiles)]


def squares(image, data, model=None):
    return np.mean((pcacodec.decode(data, model=model) - image.astype(float)) ** 2)


@pytest.fixture
def decoded_layers(monkeypatch):
    calls, decode_layer = [], tiles.decode_layer
    monkeypatch.setattr(tiles, "decode_layer", lambda *arguments: calls.append(decode_layer(*arguments)))
    return calls


@pytest.mark.parametrize("rate", RATES)
def test_a_series_is_far_smaller_than_its_pages_in_groups_of_sixteen(rate):
    stack = series(20)
    data, pages = pcacodec.encode(stack, **rate), [pcacodec.encode(page, **rate) for page in stack]
    assert sources(data) == [0, *[1] * 15, 0, 1, 1, 1]
    assert len(data) < 0.8 * sum(map(len, pages))
    assert squares(stack, data) <= 1.2 * np.mean([squares(*pair) for pair in zip(stack, pages, strict=True)])
    assert pcacodec.info(data)["lag"] == 1


@pytest.mark.parametrize("dtype", ["u1", "i1", ">u2", "i4", "u8", "f2", "f4", ">f8"])
@pytest.mark.parametrize("bound", [0, 1, 6])
def test_bounds_holes_and_exact_channels_hold_in_every_type(dtype, bound):
    stack = (series(5) // 2).astype(dtype)
    stack[:, :6, :9, :2] = 0
    if stack.dtype.kind == "f":
        stack[1, 20:24, 20], stack[2, 30, 30] = np.nan, -np.inf
    data = pcacodec.encode(stack, max_error=bound, nodata=0, exact_channels=[2])
    decoded, is_kept = pcacodec.decode(data), (stack == 0) | ~np.isfinite(stack)
    assert any(sources(data))
    assert same_bits(decoded[is_kept], stack[is_kept]) and same_bits(decoded[..., 2], stack[..., 2])
    assert np.abs(decoded[~is_kept].astype(float) - stack[~is_kept]).max() <= bound and decoded[~is_kept].all()


@pytest.mark.parametrize("pages", [12, 160])
@pytest.mark.parametrize("rate", RATES[:2])
def test_unrelated_pages_stay_apart(pages, rate):
    data = pcacodec.encode(
        np.stack([field((28, 28), 0, 255, np.uint8, seed) for seed in range(pages)]), axes="PYX", **rate
    )
    assert not any(sources(data)) and pcacodec.info(data)["lag"] == 0


@pytest.mark.parametrize("rate", RATES)
def test_what_drifts_is_followed(rate):
    stack = drifting(6, 96, 128)
    data, pages = pcacodec.encode(stack, **rate), [pcacodec.encode(page, **rate) for page in stack]
    assert len(data) < 0.8 * sum(map(len, pages))
    assert squares(stack, data) <= 1.2 * np.mean([squares(*pair) for pair in zip(stack, pages, strict=True)])


def test_many_pages_of_a_series_form_groups():
    assert sum(sources(pcacodec.encode(series(160, 16, 256), step=10))) == 150


def test_a_hyperstack_leans_on_the_page_of_its_own_channel():
    stack = np.stack([series(18, seed=seed)[..., seed] for seed in range(3)], axis=1).reshape(54, 48, 40)
    data = pcacodec.encode(stack, axes="PYX")
    assert pcacodec.info(data)["lag"] == 3
    assert np.flatnonzero(np.equal(sources(data), 0)).tolist() == [0, 1, 2, 48, 49, 50]
    assert same_bits(pcacodec.decode(data), stack)


def test_a_new_scene_is_noticed_and_blank_pages_decide_nothing():
    noise = np.random.default_rng(0).integers(256, size=(3, 48, 40, 3), dtype=np.uint8)
    assert sources(pcacodec.encode(np.concatenate([series(4), noise]), step=10)) == [0, 1, 1, 1, 0, 0, 0]
    assert sources(pcacodec.encode(np.concatenate([0 * noise, series(4)]), step=10))[:3] == [0, 0, 0]


@pytest.mark.parametrize("rate", [*RATES, {"psnr": 36}])
def test_bytes_depend_on_neither_threads_nor_windows(rate, monkeypatch):
    stack = series(18, 8, 1030)[..., :1]
    data = pcacodec.encode(stack, threads=1, **rate)
    monkeypatch.setattr(passes, "WINDOW_BYTES", 5 * stack[0].nbytes)
    monkeypatch.setattr(passes, "_MOST_KEPT_CODED_BYTES", 0)
    assert any(sources(data)) and pcacodec.encode(stack, threads=3, **rate) == data


@pytest.mark.parametrize("pages", [6, 70])
def test_rate_targets_are_met_on_the_real_reconstruction(pages):
    stack = series(pages)
    for psnr in (30, 35, 41):
        assert 0 <= 10 * np.log10(255**2 / squares(stack, pcacodec.encode(stack, psnr=psnr))) - psnr <= 0.1
    for size in (300 * pages, 700 * pages):
        assert 0.98 * size <= len(pcacodec.encode(stack, size=size)) <= size


@pytest.mark.parametrize("lag", [1, 2])
def test_reading_in_order_or_backwards_decodes_each_page_about_once(lag, decoded_layers):
    stack = np.stack([series(20, seed=seed) for seed in range(lag)], axis=1).reshape(-1, 48, 40, 3)
    data = pcacodec.encode(stack)
    for order in (1, -1):
        array = pcacodec.open(data)
        decoded_layers.clear()
        assert all(same_bits(array[page], stack[page]) for page in range(len(stack))[::order])
        assert len(decoded_layers) == len(stack)


def test_any_window_is_right_and_a_page_costs_at_most_its_group(decoded_layers):
    stack = series(35, 6, 1030)[..., 0]
    data = pcacodec.encode(stack, axes="PYX")
    assert (
        same_bits(pcacodec.decode(data, page=31, region=(0, 0, 9, 6)), stack[31, :, :9]) and len(decoded_layers) == 16
    )
    array = pcacodec.open(data, threads=2)
    for key in np.s_[3:34:7, :, 500:600], np.s_[17], np.s_[::-5, 2], np.s_[15:18, 1:3, ::9], np.s_[...]:
        assert same_bits(array[key], stack[key])


def test_damage_costs_the_rest_of_its_group_and_is_named():
    stack = series(20)
    data = bytearray(pcacodec.encode(stack))
    data[Container(bytes(data)).unchecked_block(5).position + 30] ^= 1
    array = pcacodec.open(bytes(data))
    assert same_bits(array[:5], stack[:5]) and same_bits(array[16:], stack[16:])
    with pytest.raises(DamagedFileError, match=r"^tile 5 of 20 is damaged \(page 5,[^;]*; page 9 leans on it$"):
        array[9]
    with pytest.raises(DamagedFileError, match="tile 5 of 20"):
        pcacodec.verify(bytes(data))


def test_large_pages_are_cut_so_that_threads_have_chains_to_share():
    stack = np.tile(series(3, 104, 104)[..., 0], (1, 5, 5)).astype(np.uint16)
    assert pcacodec.info(pcacodec.encode(stack, axes="PYX", step=20, effort="fast"))["tiles"] == 12


@pytest.mark.parametrize("rate", RATES)
def test_a_models_picture_guides_its_own_view_and_costs_others_nothing(rate):
    picture, image = series(2)
    model = with_picture(picture, builtin_model().arrays)
    data, alone = (pcacodec.encode(image, model=one, **rate) for one in (model, None))
    assert sources(data) == [2] and pcacodec.info(data)["model"] == model.id
    assert len(data) < 0.85 * len(alone) and squares(image, data, model) <= 1.2 * squares(image, alone)
    for other in image[1:], image.astype(np.uint16), photo(200, 200)[-48:, -40:]:
        with_model, without = (pcacodec.encode(other, model=one, **rate) for one in (model, None))
        assert len(with_model) == len(without) and (with_model == without or "lossless" not in rate)


def test_a_stack_takes_the_picture_or_the_page_before():
    model = with_picture(series(1)[0])
    found = sources(pcacodec.encode(series(5), model=model))
    assert found[0] == 2 and all(found)


def test_a_damaged_picture_is_the_models_fault():
    model = pcacodec.Model("adaptive", {"view.picture": np.frombuffer(pcacodec.encode(series(2)), np.uint8)})
    with pytest.raises(DamagedModelError, match="its picture"):
        pcacodec.encode(photo(), model=model, lossless=True)
