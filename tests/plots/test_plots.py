import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from pcacodec import learn
from pcacodec.cli import group
from pcacodec.model import Model
from pcacodec.training.classic import train_classic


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
