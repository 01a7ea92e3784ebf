import numpy as np
import pytest

import pcacodec
from pcacodec.encoding.encode import encode_with_report
from pcacodec.encoding.plan import default_step
from pcacodec.files import Picture
from pcacodec.training.crops import cut
from tests.images import cells, field, labels, photo, same_bits

RATES = [{"quality": 10}, {"step": 50}, {"max_error": 9}, {"psnr": 20}, {"bpp": 8}]


def round_trip(image, **options):
    return pcacodec.decode(pcacodec.encode(image, **options))


def test_only_an_ordinary_picture_is_lossy_by_default():
    rgb = photo()
    for image in (rgb, rgb[..., 0], rgb[..., :2], np.dstack([rgb, rgb[..., 0]]), rgb[None]):
        assert pcacodec.encode(image) == pcacodec.encode(image, quality=75)
    for image, options in [
        *((rgb.astype(name), {}) for name in ("i1", "u2", "i4", "f4")),
        (np.stack([rgb, rgb]), {}),
        (np.dstack([rgb, rgb]), {}),
        (rgb[..., :2], {"alpha": False}),
        (rgb, {"nodata": 0}),
        (rgb, {"ordinary": False}),
    ]:
        assert same_bits(round_trip(image, **options), image)
        assert not same_bits(round_trip(image, quality=75, **options), image)


@pytest.mark.parametrize("options", RATES)
def test_labels_stay_exact(options):
    dither = np.random.default_rng(0).integers(12, size=(64, 64), dtype=np.uint8) * 20
    colours = np.random.default_rng(1).integers(256, size=(256, 3), dtype=np.uint8)
    instances, sparse = labels(160, 160, 150, np.uint16), np.zeros((300, 300), np.uint16)
    sparse[100:103, 200:202] = 1
    rings = (np.hypot(*np.mgrid[-256:256, -256:256]) // 8).astype(np.uint8)
    for image in (dither, labels(40, 40, 5), colours[labels(128, 128, 60)], instances, instances * 0.5, sparse, rings):
        assert same_bits(round_trip(image, **options), image)


@pytest.mark.parametrize("options", RATES)
@pytest.mark.parametrize(("side", "bands"), [(48, 12), (128, 2), (128, 4)])
def test_a_mask_beside_bands_stays_exact(side, bands, options):
    rng, image = np.random.default_rng(0), np.dstack([cells(side, seed) for seed in range(bands)])
    classes = np.array([4, 5, 6, 9])[labels(side, side, 12) % 4]
    for mask in (rng.integers(8, size=(side, side)), rng.random((side, side)) < 0.2, classes):
        decoded = round_trip(np.dstack([image, mask]).astype(np.uint16), alpha=False, effort="fast", **options)
        assert np.array_equal(decoded[..., -1], mask) and not np.array_equal(decoded[..., :-1], image)


def test_a_mask_page_stays_exact():
    image, mask = field((128, 128), 0, 4000, np.uint16), labels(128, 128, 6, np.uint16)
    decoded = round_trip(np.stack([image, mask, image]), axes="PYX", quality=75)
    assert same_bits(decoded[1], mask) and not same_bits(decoded[0], image)


def test_a_channel_is_judged_over_all_pages():
    stack = np.stack([np.dstack([cells(64, page), cells(64, page + 9), labels(64, 64, 5)]) for page in range(3)])
    stack[1, ..., 1] = 0
    assert pcacodec.info(pcacodec.encode(stack, quality=75))["exact_channels"] == [2]


def test_a_mostly_blank_picture_and_a_small_coarse_band_are_not_labels():
    blank = np.full((400, 400, 3), 255, np.uint8)
    blank[100:164, 100:164] = photo(64, 64)
    coarse = (10 + np.add(*np.ogrid[:64, :64]) // 20).astype(np.uint16)
    for image in (blank, np.dstack([cells(64), cells(64, 1), coarse])):
        assert encode_with_report(image, quality=75).loss.kept_exact == ()


def test_encode_train_and_compare_share_the_default_step():
    image = np.dstack([cells(128) * 16, cells(128, 1), cells(128, 2) * 16])
    crop = next(cut(Picture.from_array(image), 0, np.random.default_rng(0)))
    step = pcacodec.info(pcacodec.encode(image, quality=75))["step"]
    assert crop.step == default_step(image) == pytest.approx(step, rel=1e-3)
