import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import pcacodec
from pcacodec import learn
from pcacodec.cli import group
from pcacodec.model import Model
from pcacodec.training.classic import train_classic
from tests import images
from tests.images import photo

PHOTOS = Path(__file__).parents[2] / "sample_images/test"


def run(*arguments):
    return CliRunner().invoke(group, list(map(str, arguments)), catch_exceptions=False)


def classic_model(path, channels, masks, spread=1):
    blocks = 100 + spread * np.random.default_rng(0).standard_normal((200, 4 * channels)).cumsum(axis=1)
    Model("classic", train_classic(blocks, 2, learn.Eig(masks), lambda done: None)[0]).save(path)
    return path


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("channels", "masks", "spread"), [(1, 1, 0), (2, 8, 1), (20, 70, 1)])
def test_masks_draws_any_classic_model(tmp_path, channels, masks, spread):
    model = classic_model(tmp_path / "m.pcam", channels, masks, spread)
    assert run("masks", model, "-o", tmp_path / "m.png").exit_code == 0
    with Image.open(tmp_path / "m.png") as picture:
        assert picture.size == (1600, 900) and np.std(picture.convert("L")) > 20


def drawn_outputs(tmp_path, *arguments):
    assert run("masks", *arguments, "-o", tmp_path / "m.svg", "--force").exit_code == 0
    captions = re.findall(r"\d: (\d+) bits?.*?variance ([\d,.]+)", (tmp_path / "m.svg").read_text(), re.DOTALL)
    return [{"variance": float(variance.replace(",", "")), "bits": int(bits)} for bits, variance in captions]


def listed_outputs(path):
    outputs = json.loads(run("info", path, "--json").stdout)["classic"]["outputs"]
    table = [line.split()[1:] for line in run("info", path).stdout.splitlines()[-len(outputs) :]]
    assert outputs == [{"variance": float(variance), "bits": int(bits)} for variance, bits in table]
    return outputs


@pytest.mark.parametrize(("name", "options"), [("camera", []), ("chelsea", ["--grey"]), ("astronaut", [])])
def test_masks_and_info_agree_on_bits_and_variances(tmp_path, name, options):
    image, model, coded = PHOTOS / f"{name}.png", tmp_path / "m.pcam", tmp_path / "a.pca"
    run("train", image, "--coder", "classic", "--masks", 8, "-o", model, *options)
    for bpp in (0.36, 0.55, 1):
        run("encode", image, "-m", model, "--bpp", bpp, "-o", coded, "--force", *options)
        assert drawn_outputs(tmp_path, model, "--bpp", bpp) == listed_outputs(coded)
    assert len(listed_outputs(coded)) == 8 and listed_outputs(model) == listed_outputs(coded)


def test_masks_draws_a_files_own_bits_and_variances(tmp_path):
    pcacodec.encode_file(PHOTOS / "chelsea.png", coded := tmp_path / "a.pca", model=images.classic_model(), bpp=0.7)
    assert drawn_outputs(tmp_path, coded) == listed_outputs(coded)


def test_masks_takes_only_a_classic_file_and_no_rate_with_it(tmp_path):
    (tmp_path / "a.pca").write_bytes(pcacodec.encode(photo()))
    assert "not made by the classic coder" in run("masks", tmp_path / "a.pca", "-o", tmp_path / "m.png").stderr
    assert run("masks", tmp_path / "a.pca", "--bpp", 1, "-o", tmp_path / "m.png").exit_code == 2


@pytest.mark.filterwarnings("error")
def test_eigenimages_show_each_components_share(tmp_path):
    stack = np.full((4, 300, 200, 1), 100, np.uint8)
    stack[:2, :150] += 40  # of variances 4 to 1, over halves of the page
    stack[::2, 150:] += 20
    np.save(tmp_path / "stack.npy", stack)
    assert run("map", tmp_path / "stack.npy", "--eigenimages", "-o", tmp_path / "e.svg").exit_code == 0
    shares = re.findall(r"\d: ([\d.]+)% of the variance", (tmp_path / "e.svg").read_text())
    np.testing.assert_allclose(np.array(shares, float), [80, 20, 0], atol=0.5)


@pytest.mark.filterwarnings("error")
def test_eigenimages_of_mixed_sizes_and_channels(tmp_path):
    for number, mode in enumerate(["RGB", "L", "RGBA"]):
        Image.fromarray(photo(20 + 9 * number, 30)).convert(mode).save(tmp_path / f"{number}.png")
    assert "3 images" in run("map", tmp_path, "--eigenimages", "-o", tmp_path / "e.svg").stderr


@pytest.mark.filterwarnings("error")
def test_masks_draws_the_built_in_model(tmp_path):
    assert run("masks", "-o", tmp_path / "m.svg").exit_code == 0
    drawing = (tmp_path / "m.svg").read_text()
    assert all(text in drawing for text in ("<image", "64, no.", "squared steps", "mask 4"))


def test_a_picture_replaces_nothing_unasked(tmp_path):
    model, picture = classic_model(tmp_path / "m.pcam", 1, 2), tmp_path / "a.png"
    Image.new("L", (4, 4)).save(picture)
    before = picture.read_bytes()
    assert "--force" in run("masks", model, "-o", picture).stderr
    assert run("map", picture, "-o", picture, "--force").exit_code == 1
    assert "must end in .png" in run("masks", model, "-o", tmp_path / "a.txt").stderr
    assert picture.read_bytes() == before and len(list(tmp_path.iterdir())) == 2


@pytest.mark.filterwarnings("error")
def test_map_names_outliers_and_folders_as_plain_text(tmp_path):
    rng, odd = np.random.default_rng(0), "$\\frac{$ 写真.png"
    for folder, level in (("_dark $x^$", 60), ("light", 160)):
        (tmp_path / "in" / folder).mkdir(parents=True)
        for number in range(15):
            image = (level + rng.uniform(0, 20) + rng.uniform(0, 9, (20 + number, 20))).astype(np.uint8)
            Image.fromarray(image).convert("RGB" if number % 2 else "L").save(
                tmp_path / "in" / folder / f"{number}.png"
            )
    Image.fromarray(np.tri(20, dtype=np.uint8) * 255).save(tmp_path / "in" / "light" / odd)
    (tmp_path / "in" / "broken.png").write_bytes(b"no image")
    result = run("map", tmp_path / "in", "-o", tmp_path / "map.svg")
    assert result.exit_code == 1 and "broken.png" in result.stderr
    assert result.stdout.splitlines() == [f"light/{odd}"]
    assert all(text in (tmp_path / "map.svg").read_text() for text in (odd, "_dark $x^$ (15)", "light (16)"))


def test_map_counts_every_outlier(tmp_path):
    stack = np.random.default_rng(0).integers(100, 110, (200, 16, 16, 1), np.uint8)
    stack[:12] = np.random.default_rng(1).integers(0, 256, (12, 16, 16, 1))
    np.save(tmp_path / "stack.npy", stack)
    result = run("map", tmp_path / "stack.npy", "-o", tmp_path / "map.png")
    assert "200 images, 12 outliers" in result.stderr and len(result.stdout.splitlines()) == 12


def test_map_needs_two_images_but_not_different_ones(tmp_path):
    for name, status in (("a.png", 1), ("b.png", 0)):
        Image.new("L", (1, 1)).save(tmp_path / name)
        assert run("map", tmp_path, "-o", tmp_path / "map.svg").exit_code == status


def test_the_curve_measures_the_distance_from_exact_pca():
    blocks = np.random.default_rng(0).standard_normal((500, 16)).cumsum(axis=1)
    _, curve = train_classic(blocks, 4, learn.Sanger(3), lambda done: None, curve=True)
    assert curve.angles[0].max() > 5 and curve.excess[0] > 0.01
    assert curve.angles[-1].max() < 0.01 and abs(curve.excess[-1]) < 1e-6


def test_without_matplotlib_one_line_says_how_to_install_it(tmp_path):
    code = "import sys; sys.modules['matplotlib'] = None; from pcacodec.cli import main; main()"
    result = subprocess.run(
        [sys.executable, "-c", code, "masks", "-o", tmp_path / "a.png"], capture_output=True, text=True
    )
    assert result.returncode == 1 and len(result.stderr.splitlines()) == 1 and "pcacodec[plot]" in result.stderr
