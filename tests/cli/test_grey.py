import json

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from PIL import Image, ImageCms

from pcacodec.cli import group
from tests.images import photo

PHOTO = Image.fromarray(photo(64, 80))
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
ORIENTATION, UPSIDE_DOWN = 274, 3


def run(*arguments):
    return CliRunner().invoke(group, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize("name", ["RGB.png", "RGBA.png", "P.png", "RGB.jpg", "RGB.tif", "P.tif", "RGB.webp", "RGB.bmp"])
def test_grey_gives_the_luma_and_owns_up_to_the_loss(tmp_path, name):
    source, coded, copy = tmp_path / name, tmp_path / "a.pca", tmp_path / "copy.png"
    PHOTO.convert(source.stem).save(source, icc_profile=PROFILE)
    assert "lossy" in run("encode", source, "--grey", "--lossless", "-o", coded).stderr
    assert "comes back with loss" in run("verify", coded, "--source", source).stderr
    assert run("decode", coded, "-o", copy).exit_code == 0
    with Image.open(source) as original, Image.open(copy) as grey:
        assert np.array_equal(grey, original.convert("LA" if source.stem == "RGBA" else "L"))
        assert "icc_profile" not in grey.info


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_a_grey_picture_keeps_its_orientation(tmp_path, suffix):
    exif = Image.Exif()
    exif[ORIENTATION] = UPSIDE_DOWN
    PHOTO.save(source := tmp_path / f"a{suffix}", exif=exif)
    run("encode", source, "--grey", "-o", tmp_path / "a.pca")
    run("decode", tmp_path / "a.pca", "-o", copy := tmp_path / f"b{suffix.replace('jpg', 'png')}")
    with Image.open(copy) as grey:
        assert grey.mode == "L" and grey.getexif()[ORIENTATION] == UPSIDE_DOWN


def test_grey_leaves_grey_images_alone_and_refuses_measurements(tmp_path):
    tifffile.imwrite(tmp_path / "grey.tif", photo()[..., 0].astype(np.uint16))
    tifffile.imwrite(tmp_path / "deep.tif", photo().astype(np.uint16))
    assert "byte for byte" in run("encode", tmp_path / "grey.tif", "--grey").stderr
    refused = run("encode", tmp_path / "deep.tif", "--grey")
    assert refused.exit_code == 1 and "8-bit RGB" in refused.stderr and not (tmp_path / "deep.tif.pca").exists()


def test_train_and_compare_see_the_same_grey_image(tmp_path):
    PHOTO.save(colour := tmp_path / "colour.png")
    PHOTO.convert("L").save(grey := tmp_path / "grey.png")
    run("train", colour, "--grey", "--coder", "classic", "-o", model := tmp_path / "m.pcam")
    first, second = json.loads(run("compare", colour, grey, "--grey", "-m", model, "--json").stdout)["images"]
    assert first["trained_on"] and second["trained_on"] and first["raw_bytes"] == second["raw_bytes"] == 64 * 80
    assert min(first["psnr"], second["psnr"]) > 30
