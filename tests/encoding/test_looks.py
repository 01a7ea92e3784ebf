"""Tuning for the eye, and seams, as a user meets them."""

import io
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import pcacodec
from pcacodec.compare.perceptual import ssimulacra2
from pcacodec.files import Picture
from pcacodec.model import builtin_model
from tests.command_line import run
from tests.images import changed_model, classic_model, field, photo, series, with_picture
from tests.reference import container as reference

SAMPLES = Path(__file__).parents[2] / "sample_images/test"
PHOTO = photo(128, 160)


def look(image, data):
    pytest.importorskip("ssimulacra2")
    return ssimulacra2(Picture.from_array(image), Picture.from_array(pcacodec.decode(data)).pages)


def tune_of(data):
    return pcacodec.info(data)["tune"]


@pytest.mark.parametrize("name", ["astronaut.png", "camera.png"])
def test_it_looks_better_at_the_same_size(name):
    image = np.asarray(Image.open(SAMPLES / name))
    plain, tuned = (pcacodec.encode(image, bpp=0.8, tune=tune) for tune in ("psnr", "eye"))
    assert 0.97 < len(tuned) * 8 / (0.8 * 512 * 512) <= 1
    assert look(image, tuned) > look(image, plain) + 1


@pytest.mark.parametrize("name", ["astronaut.png", "camera.png", "chelsea.png"])
def test_a_quality_is_near_its_score(name):
    image = np.asarray(Image.open(SAMPLES / name))
    assert abs(look(image, pcacodec.encode(image, tune="eye")) - 75) < 5


def test_files_grow_with_quality():
    sizes = [len(pcacodec.encode(PHOTO, quality=quality, tune="eye")) for quality in (0, 20, 50, 75, 90, 100)]
    assert sizes == sorted(set(sizes))


def test_alpha_stays_exact_and_grey_stays_grey():
    image = np.dstack([PHOTO[..., 1]] * 3 + [PHOTO[..., 0]])
    decoded = pcacodec.decode(data := pcacodec.encode(image, quality=50, tune="eye"))
    assert tune_of(data) == "eye" and np.array_equal(decoded[..., 3], image[..., 3])
    assert not np.ptp(decoded[..., :3], axis=2).any()


@pytest.mark.parametrize("image", [PHOTO & 0xFC, PHOTO * np.uint8([1, 1, 0]), PHOTO // 8, PHOTO[::-1, ::2]])
def test_pictures_with_odd_values_keep_their_colours(image):
    decoded = pcacodec.decode(data := pcacodec.encode(image, quality=80, tune="eye"))
    assert tune_of(data) == "eye" and abs(decoded.astype(int) - image).mean() < 4


@pytest.mark.parametrize(
    ("image", "options"),
    [
        (PHOTO * np.uint16(9), {"quality": 70}),
        (PHOTO * np.uint16(9), {}),
        (np.stack([PHOTO, PHOTO]), {"bpp": 1}),
        (PHOTO, {"quality": 70, "ordinary": False}),
        (PHOTO, {"quality": 70, "nodata": 0}),
        (PHOTO, {"exact_channels": [0]}),
    ],
)
def test_other_images_are_coded_as_without_it(image, options):
    assert pcacodec.encode(image, tune="eye", **options) == pcacodec.encode(image, **options)


@pytest.mark.parametrize(
    "options", [{"step": 9}, {"psnr": 40}, {"max_error": 2}, {"lossless": True}, {"tune": "ssim"}, {"model": None}]
)
def test_what_cannot_go_with_it_is_an_error(options):
    options = {"model": classic_model()} if "model" in options else options
    with pytest.raises(pcacodec.PcaCodecError, match="tune"):
        pcacodec.encode(PHOTO, **{"tune": "eye"} | options)


def test_a_trained_model_serves_it():
    data = pcacodec.encode(PHOTO, tune="eye", model=(model := changed_model()))
    assert pcacodec.info(data)["model"] == model.id and tune_of(data) == "eye"
    assert abs(pcacodec.decode(data, model=model).astype(int) - PHOTO).mean() < 5


def test_a_models_picture_guides_it():
    picture, image = series(2, 40, 44)
    data = pcacodec.encode(image, tune="eye", model=(model := with_picture(picture, builtin_model().arrays)))
    assert tune_of(data) == "eye" and len(data) < 0.8 * len(pcacodec.encode(image, tune="eye"))
    expected, _ = reference.decode(data, {model.id: model.arrays})
    np.testing.assert_array_equal(pcacodec.decode(data, model=model), expected)


def test_a_mixed_folder(tmp_path):
    (folder := tmp_path / "in").mkdir()
    for name in "photo.png", "photo.jpg", "map.png":
        Image.fromarray(PHOTO).save(folder / name)
    (folder / "map.pgw").write_text("1\n0\n0\n-1\n5\n5\n")
    tifffile.imwrite(folder / "deep.tif", PHOTO * np.uint16(9))
    names = "photo.png", "photo.jpg", "map.png", "deep.tif"
    for rate, tunes in ((), ["eye", None, None, None]), (("-q", "50"), ["eye", "eye", "psnr", "psnr"]):
        run("encode", folder, "-o", tmp_path / "out", "--tune", "eye", "--force", *rate)
        assert [tune_of(tmp_path / "out" / f"{name}.pca") for name in names] == tunes
    run("encode", folder, "-o", tmp_path / "pack.pca", "--tune", "eye", "-q", "50")
    unpacked = pcacodec.open(tmp_path / "pack.pca")["photo.png"]
    np.testing.assert_array_equal(unpacked, pcacodec.decode(tmp_path / "out/photo.png.pca"))
    assert "for the eye" in run("info", tmp_path / "out/photo.png.pca").stdout


def test_pillow_and_encode_file_take_it(tmp_path):
    Image.fromarray(PHOTO).save(saved := io.BytesIO(), "PCA", tune="eye")
    Image.fromarray(PHOTO).save(tmp_path / "a.png")
    pcacodec.encode_file(tmp_path / "a.png", tmp_path / "a.pca", tune="eye")
    assert tune_of(saved.getvalue()) == tune_of(tmp_path / "a.pca") == "eye"


@pytest.mark.parametrize("tune", ["psnr", "eye"])
@pytest.mark.parametrize("turned", [False, True])
def test_the_error_jumps_little_more_between_tiles_than_between_blocks(tune, turned):
    image = np.asarray(Image.open(SAMPLES / "chelsea.png").resize((1152, 768), Image.Resampling.BICUBIC))
    data = pcacodec.encode(image.swapaxes(0, 1) if turned else image, quality=50, tune=tune)
    decoded = pcacodec.decode(data)
    errors = (decoded.swapaxes(0, 1) if turned else decoded).astype(float) - image
    jumps = abs((errors[:, 64::64] - errors[:, 63:-1:64]).reshape(-1, 16, 17, 3).mean(axis=1)).mean(axis=(0, 2))
    assert pcacodec.info(data)["tiles"] == 2 and jumps[8] < 1.25 * jumps[[6, 7, 9, 10]].mean()
    np.testing.assert_array_equal(pcacodec.decode(data, region=(570, 570, 20, 20)), decoded[570:590, 570:590])


def test_measurements_pay_for_no_hems():
    image = field((64, 1100), 0, 255, np.uint8)
    assert len(pcacodec.encode(image, step=9, ordinary=False)) < len(pcacodec.encode(image, step=9))
