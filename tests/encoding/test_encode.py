import itertools
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pcacodec
from pcacodec import PcaCodecError
from pcacodec.encoding.encode import encode_with_report
from pcacodec.encoding.inspection.content import may_be_paletted
from pcacodec.encoding.plan import default_step
from pcacodec.format import tiling
from pcacodec.format.container import Container
from pcacodec.format.header import AXES, TYPES
from pcacodec.image import metrics
from pcacodec.layers.layer import read_layer
from pcacodec.model import builtin_model
from tests.cases import exact_model
from tests.images import disc, field, photo, same_bits, screenshot

NUMERIC = [name for name in TYPES if name[0] in "uif"]


def round_trip(image, **options):
    decoded = pcacodec.decode(pcacodec.encode(image, **options))
    assert (decoded.shape, decoded.dtype) == (image.shape, image.dtype)
    return decoded


def whole_range(name, shape=(24, 30)):
    limits = np.finfo(name) if name[0] == "f" else np.iinfo(name)
    return field(shape, float(limits.min) * 0.49, float(limits.max) * 0.49, name) * np.dtype(name).type(2)


@pytest.mark.parametrize("name", TYPES)
def test_any_bits_of_any_type_come_back(name):
    noise = np.random.default_rng(0).integers(2 if name == "b1" else 256, size=(9, 11, 64), dtype=np.uint8)
    for image in (
        noise.view(name),
        noise.view(name)[:1, :1, 0],
        noise.view(np.dtype(name).newbyteorder())[::-1, ::2, :2],
    ):
        assert same_bits(round_trip(image, lossless=True), image)


@pytest.mark.parametrize("name", NUMERIC)
def test_the_bound_holds_for_every_type(name):
    for image in (whole_range(name), field((24, 30, 3), 0, 120, name)):
        span = image.max().item() / 2 - image.min().item() / 2
        for bound in (0.4, 1, 2.5, span / 1e5, span / 3e4, span / 300, span / 10, min(span * 9, 1e299)):
            data = pcacodec.encode(image, max_error=min(bound, 1e299))
            assert metrics.error(image, pcacodec.decode(data)).largest <= pcacodec.info(data)["max_error"] <= bound


@pytest.mark.parametrize("name", NUMERIC)
def test_quality_means_the_same_for_every_type(name):
    image = (photo(64, 64)[..., 1] / 2).astype(name) * np.dtype(name).type(1 if name[1] == "1" else 199)
    error = metrics.error(image, round_trip(image, quality=60))
    assert 32 < metrics.psnr(error.squares, image.size, float(np.ptp(image))) < 40


@pytest.mark.parametrize("axes", AXES)
def test_any_order_of_axes(axes):
    sides = {"P": 2, "Y": 5, "X": 7, "C": 3}
    image = field([sides[name] for name in axes], 0, 255, np.uint8)
    data = pcacodec.encode(image, axes=axes, lossless=True)
    window = tuple({"Y": slice(1, 4), "X": slice(2, 6)}.get(name, slice(None)) for name in axes)
    assert same_bits(pcacodec.decode(data), image)
    assert same_bits(pcacodec.decode(data, region=(2, 1, 4, 3)), image[window])


def test_layout_changes_nothing_and_the_input_is_left_alone():
    image = np.where(disc(40, 40), field((40, 40), 1, 4000, np.uint16), 0).astype(np.uint16)
    options = {"nodata": 0, "quality": 75}
    frozen, expected = np.broadcast_to(image.copy(), image.shape), pcacodec.encode(image, **options)
    assert pcacodec.encode(frozen, **options) == pcacodec.encode(np.asfortranarray(image), **options) == expected
    np.testing.assert_array_equal(round_trip(image.astype(">u2"), **options), pcacodec.decode(expected))
    np.testing.assert_array_equal(image, frozen)


def test_tiles_give_regions_and_the_same_bytes_on_any_threads():
    image = photo(1030, 1100)[..., 0]
    data = pcacodec.encode(image, effort="fast", threads=1)
    assert pcacodec.encode(image, effort="fast", threads=3) == data and pcacodec.info(data)["tiles"] == 4
    whole = pcacodec.decode(data, threads=1)
    assert same_bits(pcacodec.decode(data, threads=3), whole)
    for x, y, width, height in [(0, 0, 1, 1), (575, 511, 2, 2), (576, 512, 524, 518), (3, 500, 1090, 30)]:
        assert same_bits(pcacodec.decode(data, region=(x, y, width, height)), whole[y : y + height, x : x + width])


@pytest.mark.parametrize("channels", [1, 3, 13, 200, 1024, 4096])
def test_tiles_are_valid_cover_the_page_and_are_never_slivers(channels):
    for length in (1, 64, 65, 700, 1024, 1025, 1537, 5000, 30001):
        rows, columns = tiling.choose(length, 1000, channels, 2)
        assert tiling.is_valid(length, 1000, channels, rows, columns)
        spans = [tiling.span(row, rows, length) for row in range(rows)]
        assert [0, *(span.stop for span in spans)] == [*(span.start for span in spans), length]
        sizes = [span.stop - span.start for span in spans]
        assert max(sizes) - min(sizes) < 2 * tiling.CELL
        assert all(tiling.overlapping(rows, length, s.start, s.stop) == range(i, i + 1) for i, s in enumerate(spans))


def test_a_thousand_channels():
    image = field((6, 7, 1024), 0, 9000, np.uint16)
    assert same_bits(round_trip(image, lossless=True), image)
    assert metrics.score(image, round_trip(image, quality=75)).psnr > 35


def test_a_thumbnail_pays_14_bytes():
    data = pcacodec.encode(photo(28, 28)[..., 0], step=16)
    assert len(data) - len(read_layer(Container(data).unchecked_block(0), np.dtype("u1")).payload) == 14


def test_alpha_and_chosen_channels_stay_exact():
    image = np.dstack([photo(), photo()[::-1, :, 0]])
    for options, exact in [({}, [3]), ({"alpha": False}, []), ({"exact_channels": [1]}, [1, 3])]:
        same = (round_trip(image, quality=30, **options) == image).all(axis=(0, 1))
        assert np.flatnonzero(same).tolist() == exact
    assert encode_with_report(image).loss.kept_exact == ("alpha",)


@pytest.mark.parametrize(
    ("name", "nodata"), [("u1", 0), ("u1", 255), ("i2", 120), ("u2", 65535), ("f4", 120), ("f4", -3e38)]
)
@pytest.mark.parametrize("options", [{"quality": 30}, {"max_error": 2}, {"max_error": 20}, {"psnr": 30}])
def test_nodata_is_neither_lost_nor_invented(name, nodata, options):
    image = photo(64, 64).astype(name)
    image[~disc(64, 64)] = nodata
    decoded = round_trip(image, nodata=nodata, **options)
    np.testing.assert_array_equal(decoded == nodata, image == nodata)
    score = metrics.score(image, decoded, nodata=nodata)
    assert score.max_error <= options.get("max_error", 100) and score.psnr >= options.get("psnr", 25)


def test_nan_and_infinities_stay_exact():
    image = field((40, 40), 0, 1, np.float32)
    image[5:9], image[20, 3], image[21, 3] = np.nan, np.inf, -np.inf
    image.view(np.uint32)[30, 30] = 0xFFC00123
    decoded, finite = round_trip(image, quality=75), np.isfinite(image)
    assert same_bits(decoded[~finite], image[~finite])
    assert 0 < np.abs(decoded[finite] - image[finite]).max() < 0.1
    assert same_bits(round_trip(image * np.nan, quality=75), image * np.nan)


@pytest.mark.parametrize(("name", "outlier"), [("u2", 65535), ("i2", -32768), ("f4", 1e30)])
def test_hot_pixels_and_undeclared_padding_do_not_change_quality(name, outlier):
    clean = (photo(160, 160)[..., 1] * 4.0 + field((160, 160), 1000, 1009)).astype(name)
    hot, padded = clean.copy(), clean.copy()
    hot[0, 0], padded[:, :10] = outlier, outlier
    plain = encode_with_report(clean, quality=75)
    for image in (hot, padded):
        assert default_step(image) == pytest.approx(default_step(clean), rel=0.03)
        data = pcacodec.encode(image, quality=75)
        decoded = pcacodec.decode(data)
        assert len(data) < 1.1 * len(plain.data) and decoded[0, 0] == image[0, 0]
        assert metrics.error(image, decoded).largest < 1.5 * plain.loss.max_error


@pytest.mark.parametrize("options", [{"quality": 75}, {"lossless": True}])
def test_unused_low_bits_cost_nothing(options):
    image = field((64, 64), 0, 4095, np.uint16)
    assert len(pcacodec.encode(image << 4, **options)) <= len(pcacodec.encode(image, **options)) + 6


def test_decoded_samples_stay_in_the_original_range():
    image = np.clip(field((64, 64), -2000, 6000), 0, 4095).astype(np.uint16)
    assert round_trip(image, quality=20).max() <= 4095


def test_a_screenshot_goes_to_the_drawn_coder():
    report = encode_with_report(screenshot()).loss
    assert (report.coders, report.max_error, report.model) == (("drawn",), 0, None)


@pytest.mark.parametrize("kind", ["dithered", "octree", "colours"])
def test_a_paletted_photo_goes_to_the_dictionary_coder(kind):
    picture = Image.open(Path(__file__).parents[2] / "sample_images/test/chelsea.png")
    paletted = picture.convert("P") if kind == "dithered" else picture.quantize(method=2 * (kind == "octree"))
    image = np.asarray(paletted.convert("RGB") if kind == "colours" else paletted)
    data = pcacodec.encode(image, lossless=True)
    assert pcacodec.info(data)["coder"] == "dictionary" and same_bits(pcacodec.decode(data), image)
    for mode in ("L", "RGB"):
        assert not may_be_paletted(np.atleast_3d(picture.convert(mode)))


def test_the_report_is_what_decoding_gives():
    image = np.dstack([photo(), photo()[..., 0]])
    data, report = encode_with_report(image, step=20)
    score = metrics.score(image, pcacodec.decode(data))
    assert (report.psnr, report.peak, report.max_error) == (score.psnr, 255, score.max_error)
    assert data == pcacodec.encode(image, step=20) and report.model is builtin_model()


def test_psnr_and_its_peak():
    image = np.array([[0, 1000, 4000, 9]], np.uint16)
    score = metrics.score(image, np.array([[0, 1003, 3996, 500]], np.uint16), nodata=9)
    assert (score.peak, score.max_error) == (4095, 4)
    assert score.psnr == pytest.approx(10 * np.log10(4095**2 / (25 / 3)))
    assert [metrics.peak(image.astype(name)) for name in ("i1", "i4", "f4")] == [255, 4095, 4000]
    assert metrics.score(image, image).psnr is None


def test_info_and_metadata_need_no_numba(tmp_path):
    (path := tmp_path / "a.pca").write_bytes(pcacodec.encode(photo(), step=10, metadata={"icc": b"x" * 99}))
    script = "import json, sys, pcacodec as p; print(json.dumps([p.info(sys.argv[1]), 'numba' in sys.modules]))"
    described, has_numba = json.loads(subprocess.check_output([sys.executable, "-c", script, path]))
    assert not has_numba and pcacodec.metadata(path) == {"icc": b"x" * 99}
    expected = {"shape": [48, 40, 3], "dtype": "uint8", "coder": "adaptive", "step": 10, "metadata": {"icc": 99}}
    assert described.items() >= expected.items()


BAD_OPTIONS = [
    *(
        {name: value}
        for name, value in itertools.product(("step", "psnr", "bpp", "size", "peak"), (0, -1, np.nan, "9"))
    ),
    *({"quality": 101}, {"max_error": -1}, {"quality": 50, "lossless": True}, {"effort": "slow"}, {"threads": 0}),
    *({"axes": "YX"}, {"axes": "XXC"}, {"nodata": 256}, {"nodata": 0.5}, {"exact_channels": [3]}, {"model": 5}),
    {"metadata": {"a": "text"}},
]


@pytest.mark.parametrize("options", BAD_OPTIONS, ids=str)
def test_a_bad_option_is_named(options):
    with pytest.raises(PcaCodecError, match=next(iter(options))):
        pcacodec.encode(photo(), **options)


@pytest.mark.parametrize(
    "image",
    [
        np.zeros(5),
        np.zeros((0, 4)),
        np.zeros((1,) * 5),
        np.zeros((1, 1, 5000)),
        "a.png",
        np.ma.masked_equal(np.eye(3), 0),
    ],
)
def test_what_is_no_image_is_refused(image):
    with pytest.raises(PcaCodecError):
        pcacodec.encode(image)


@pytest.mark.parametrize("region", [(0, 0, 0, 1), (-1, 0, 2, 2), (39, 0, 2, 2), (0, 0, 1), (0.5, 0, 1, 1)])
def test_a_bad_region_is_refused(region):
    with pytest.raises(PcaCodecError, match="region"):
        pcacodec.decode(pcacodec.encode(photo(), lossless=True), region=region)


def test_exact_channels_are_not_misread():
    assert same_bits(round_trip(photo(), exact_channels=iter([2]))[..., 2], photo()[..., 2])
    for channels in ([False, False, True], np.array([True]), 2):
        with pytest.raises(PcaCodecError, match="exact_channels"):
            pcacodec.encode(photo(), exact_channels=channels)


def test_a_file_names_and_embeds_only_a_trained_model_that_it_needs():
    assert pcacodec.encode(photo(), model=builtin_model(), embed_model=True) == pcacodec.encode(photo())
    unlike = {"model": exact_model(), "lossless": True, "embed_model": True}
    assert pcacodec.encode(photo(), **unlike) == pcacodec.encode(photo(), lossless=True)


def test_64_bit_nodata_keeps_every_bit():
    image = field((20, 20), 0, 2.0**60, np.int64)
    image[0] = nodata = 2**63 - 2
    data = pcacodec.encode(image, nodata=nodata, quality=50)
    assert pcacodec.info(data)["nodata"] == nodata and same_bits(pcacodec.decode(data) == nodata, image == nodata)
