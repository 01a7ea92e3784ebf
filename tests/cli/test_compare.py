import html.parser
import json
import math
import os
import sys
from pathlib import Path

import imagecodecs
import nibabel
import numpy as np
import pytest
from PIL import Image

import pcacodec
from pcacodec.compare.close_ups import CloseUp, detail, faint_texture
from pcacodec.compare.report import models_table
from pcacodec.compare.results import Result
from pcacodec.compare.setup import Setup
from pcacodec.compare.study import Study
from pcacodec.files import Picture
from tests.command_line import run

SOURCE = np.asarray(Image.open(Path(__file__).parents[2] / "sample_images/test/astronaut.png"))
FACE, SUIT = SOURCE[60:156, 170:290], SOURCE[300:400, 100:190]


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    Image.fromarray(FACE).save("photos/face.png", dpi=(72, 72))
    Image.fromarray(SUIT).save("photos/suit.png")


def scores(*words, **options):
    return json.loads(run("compare", "--json", *words, **options).stdout)


def test_figures_are_those_of_the_real_file():
    run("encode", "photos/face.png", "-q", "60", "-o", "face.pca")
    errors, size = pcacodec.decode("face.pca") - FACE.astype(float), Path("face.pca").stat().st_size
    whole = scores("photos", "-q", "60")
    face, suit = whole["images"]
    assert (face["file"], face["codec"], face["bytes"], face["trained_on"]) == (
        "photos/face.png",
        "pcacodec",
        size,
        False,
    )
    assert (face["bpp"], face["max_error"]) == (8 * size / (96 * 120), np.abs(errors).max())
    assert face["psnr"] == pytest.approx(10 * np.log10(255**2 / np.mean(errors**2)))
    assert [band["psnr"] for band in face["bands"]] == pytest.approx(10 * np.log10(255**2 / np.mean(errors**2, (0, 1))))
    assert whole["overall"][0]["bytes"] == size + suit["bytes"]
    assert whole["overall"][0]["psnr"] == pytest.approx((face["psnr"] + suit["psnr"]) / 2)
    text = run("compare", "photos", "-q", "60").stdout
    assert f"{face['psnr']:.2f}" in text and face["model"] in text
    assert scores("-", "-q", "60", input=Path("photos/face.png").read_bytes())["images"][0]["bytes"] == size


def test_peers_get_the_same_size():
    whole = scores("photos/face.png", "--against", "jpeg,webp", "--against", "AVIF")
    ours, *peers = whole["images"]
    assert [peer["codec"] for peer in peers] == list(whole["peers"]) == ["jpeg", "webp", "avif"]
    assert [peer["bytes"] for peer in peers] == pytest.approx([ours["bytes"]] * 3, rel=0.05)


def test_peers_get_the_same_promise_or_are_marked():
    np.save("deep.npy", np.dstack([FACE, FACE[::-1]]).astype(np.uint16) * 13)
    rows = {row["codec"]: row for row in scores("deep.npy", "--lossless", "--against", "all")["images"]}
    assert [name for name, row in rows.items() if row["skipped"] and row["bytes"] is None] == ["jpeg", "webp", "avif"]
    assert all(rows[name]["psnr"] is None and rows[name]["max_error"] == 0 for name in ("pcacodec", "jxl", "jpegls"))
    ours, peer = scores("deep.npy", "--max-error", "20", "--against", "jpegls")["images"]
    assert ours["max_error"] <= peer["max_error"] == 20
    assert (ours["peak"], len(ours["bands"])) == (4095, 6)
    text = run("compare", "deep.npy", "-q", "75", "--against", "jpeg").stdout
    assert "not run: its encoder cannot hold uint16" in text and "\nband " in text


def test_a_jpeg_is_set_beside_jpeg_xls_repacking():
    Image.fromarray(SOURCE).save("a.jpg", quality=90)
    run("encode", "a.jpg")
    ours, theirs = scores("a.jpg")["images"]
    assert (ours["bytes"], ours["max_error"]) == (Path("a.jpg.pca").stat().st_size, 0)
    assert (theirs["codec"], theirs["bytes"]) == (
        "jxl",
        len(imagecodecs.jpegxl_encode_jpeg(Path("a.jpg").read_bytes())),
    )
    assert f"saving {1 - ours['bytes'] / Path('a.jpg').stat().st_size:.1%}" in ours["setting"]
    assert scores("a.jpg", "--decoded", "a.jpg.pca", "--against", "jxl")["images"][1] == theirs
    assert [row["codec"] for row in scores("a.jpg", "-q", "50")["images"]] == ["pcacodec"]


def test_a_jpeg_that_jpeg_xl_cannot_repack_is_marked():
    Image.fromarray(SOURCE).convert("CMYK").save("a.jpg")
    assert "byte for byte" in scores("a.jpg")["images"][1]["skipped"]


def test_a_volume_is_compared_as_encode_would_keep_it():
    Path("scans").mkdir()
    nibabel.save(nibabel.Nifti1Image(FACE.astype(np.int16) * 9, np.eye(4)), "scans/a.nii.gz")
    run("encode", "scans/a.nii.gz", "-o", "kept/a.nii.gz.pca")
    ours, theirs = scores("scans", "--against", "jpeg2000")["images"]
    assert (ours["bytes"], ours["max_error"], theirs["max_error"]) == (Path("kept/a.nii.gz.pca").stat().st_size, 0, 0)
    assert scores("scans", "--decoded", "kept")["images"][0]["bytes"] == ours["bytes"]


def test_training_images_are_known_by_content():
    Image.fromarray(FACE).save("another name.tif")
    run("train", "another name.tif", "--coder", "classic", "-o", "m.pcam")
    whole = scores("photos", "-m", "m.pcam", "--against", "jpeg")
    assert [row["trained_on"] for row in whole["images"] if row["codec"] == "pcacodec"] == [True, False]
    assert [total["psnr"] for total in whole["untrained"]] == [row["psnr"] for row in whole["images"][2:]]
    assert "trained on this image" in run("compare", "photos", "-m", "m.pcam").stdout


def test_files_already_made():
    run("encode", "photos", "-o", "archive")
    run("decode", "archive", "-o", "photos/copies")
    fresh = scores("photos/face.png", "photos/suit.png")["images"]
    assert scores("photos/face.png", "photos/suit.png", "--decoded", "archive")["images"] == fresh
    copies = scores("photos", "--decoded", "photos/copies")["images"]
    assert [row["psnr"] for row in copies] == [row["psnr"] for row in fresh]
    Path("photos/copies/suit.png").rename("photos/copies/suit.2.png")
    Path("photos/copies/face.png").rename("photos/copies/face.decoded.png")
    whole = scores("photos", "--decoded", "photos/copies", status=1)
    assert [row["psnr"] for row in whole["images"]] == [fresh[0]["psnr"]]
    assert whole["failures"] == ["photos/suit.png: no copy of it in photos/copies"]


def test_a_palette_is_looked_up_before_scoring_a_copy():
    image = Image.fromarray(FACE).quantize()
    image.save("a.png")
    image.convert("RGB").save("b.png")
    assert scores("a.png", "--decoded", "b.png")["images"][0]["max_error"] == 0


def test_a_pair_is_pointed_to_decoded():
    run("encode", "photos", "-o", "archive")
    run("decode", "archive", "-o", "copies")
    for pair in (("photos", "copies"), ("photos/face.png", "copies/face.png")):
        assert "compare {} --decoded {}".format(*pair) in run("compare", *pair).stderr
    assert "photos --decoded archive" in run("compare", "archive", "photos", status=2).stderr
    assert "--decoded" not in run("compare", "photos/face.png", "photos/suit.png").stderr


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("missing.png", 1, "no such file"),
        ("photos --against heic", 2, "heic"),
        ("photos --size 3", 1, "photos/face.png"),
        ("photos -m photos/face.png", 1, "model"),
        ("photos --report photos/face.png --force", 2, ".html"),
        ("photos --decoded photos/face.png", 2, "one file"),
        ("photos --decoded photos -q 3", 2, "no rate"),
        ("photos/face.png --decoded photos/suit.png", 1, "shape"),
    ],
)
def test_bad_input(words, status, message):
    result = run("compare", *words.split(), status=status)
    assert message in result.stderr and not result.stdout


def test_a_bad_file_stops_nothing():
    Path("photos/broken.png").write_text("text")
    result = run("compare", "photos", status=1)
    assert "suit.png" in result.stdout and "broken.png" in result.stderr


class Page(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_report_is_whole_and_keeps_names_as_text():
    name = "<script>&amp; [red] $x$ 猫"
    Path("photos/suit.png").rename(f"photos/{name}.png")
    Path(os.fsdecode(b"photos/\xff\x1b.png")).write_bytes(Path(f"photos/{name}.png").read_bytes())
    run("train", "photos/face.png", "--coder", "classic", "-o", "<i>.pcam")
    pcacodec.model.builtin_model().save("photo.pcam")
    words = ("compare", "photos", "-m", "photo.pcam", "-m", "<i>.pcam", "--against", "jpeg", "--report", "r.html")
    text = run(*words).stdout
    assert name in text and "\x1b" not in text
    page = Page("r.html")
    assert not {"script", "i"} & {*page.tags}
    assert page.tags.count("polyline") == 3 and page.tags.count("img") == 3 * 2 * 7
    assert all(link.startswith("data:") for link in page.links)
    for part in (name, "pcacodec <i>", "BD-rate against", "untrained", "The worst image for", "breaks even"):
        assert part in page.text
    assert "already exists" in run(*words, status=1).stderr


def test_for_the_eye():
    compute = pytest.importorskip("ssimulacra2").compute_ssimulacra2
    np.save("photos/deep.npy", FACE * np.uint16(9))
    words = "photos", "--tune", "eye", "-q", "70", "--against", "avif,jpeg"
    whole = scores(*words, "--report", "r.html")
    found = {(Path(row["file"]).stem, row["codec"]): row["ssimulacra2"] for row in whole["images"]}
    run("encode", "photos/face.png", "--tune", "eye", "-q", "70", "-o", "face.pca")
    Image.fromarray(pcacodec.decode("face.pca")).save("copy.png")
    assert found["face", "pcacodec"] == pytest.approx(compute("photos/face.png", "copy.png"))
    assert found["face", "pcacodec"] > found["face", "avif"] > found["face", "jpeg"]
    assert found["deep", "pcacodec"] is None and "tune=iq" in whole["peers"]["avif"]
    assert Page("r.html").tags.count("polyline") == 3 and "at equal SSIMULACRA 2" in Page("r.html").text
    assert "SSIMULACRA 2" in run("compare", *words).stdout and "SSIMULACRA" not in run("compare", "photos").stdout
    run("compare", "photos/deep.npy", "--tune", "eye", "--report", "deep.html")
    assert "are not ordinary" in Page("deep.html").text


def test_scores_for_the_eye_name_their_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "ssimulacra2", None)
    assert "pcacodec[eye]" in run("compare", "photos", "--tune", "eye", status=1).stderr


def test_close_ups_find_detail_and_faint_texture():
    noise = np.random.default_rng(0).standard_normal((88, 88))
    picture = Picture.from_array((np.hstack([0 * noise, 2 * noise, 25 * noise, 0 * noise]) + 128).astype(np.uint8))
    assert abs(CloseUp(picture, faint_texture).left - 88) < 10 and abs(CloseUp(picture, detail).left - 176) < 10


def test_exact_and_deep_images_do_not_spoil_the_curves():
    Image.fromarray(FACE).quantize().save("photos/palette.png")
    np.save("photos/deep.npy", FACE * np.uint16(9))
    run("compare", "photos", "--against", "jpeg2000", "--report", "r.html")
    assert Page("r.html").tags.count("polyline") == 2


def test_a_model_breaks_even_when_it_has_saved_its_size():
    model = pcacodec.Model("classic", {"padding": np.zeros(9_000, np.uint8)})
    results = [Result("a", "pcacodec", "mine", bytes=size) for size in (500, 1000)]
    (row,) = models_table(Setup({"mine": model}), Study(2, True, {}, {"mine": 0.25}), results).rows
    assert row[-1].startswith(f"after {math.ceil(model.size / 250)} images")  # 1000 bytes an image have become 750


@pytest.mark.parametrize(
    "image",
    [
        np.zeros((1, 1), np.uint8),
        FACE[..., 0] > 100,
        np.where(FACE > 250, np.nan, FACE / 7).astype(np.float32),
        np.stack([FACE, FACE]).astype(np.int16) * -9,
    ],
    ids=["dot", "bits", "floats", "pages"],
)
def test_report_on_odd_images(image):
    np.save("odd.npy", image)
    run("compare", "odd.npy", "--against", "jxl,jpeg2000", "--report", "r.html")
    assert Page("r.html").tags.count("img") >= 3
