"""The benchmarks still run, on tiny inputs. No timing is checked."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from pcacodec.files import read_image
from tests.command_line import save_png, scene
from tests.images import field, photo, series

BENCHMARKS = Path(__file__).parent.parent / "benchmarks"


def run(script, *arguments):
    return subprocess.check_output([sys.executable, BENCHMARKS / script, *arguments], text=True)


def test_rate_distortion_gives_the_same_figures_from_its_cache(tmp_path):
    options = ["--efforts", "fast", "--peers", "jpeg", "--cache", tmp_path / "peers.json", "--plot", tmp_path / "a.svg"]
    fresh, cached = (run("rate_distortion.py", save_png(tmp_path / "a.png", scene()), *options) for _ in range(2))
    assert fresh == cached and re.search(r"^JPEG +-\d+\.\d%$", fresh, re.MULTILINE)
    assert (tmp_path / "a.svg").read_text().count("<polyline") == 2


def test_speed():
    assert "x JPEG XL" in run("speed.py", "lossless", "scaling", "--scale", "0.001")


def test_ablations(tmp_path):
    output = run("ablations.py", save_png(tmp_path / "a.png", scene()), "--effort", "fast")
    assert re.search(r"^one network for each shape.*: \+\d+\.\d%$", output, re.MULTILINE)


def test_jpeg(tmp_path):
    save_png(tmp_path / "a.png", scene())
    assert re.search(r"\| pcacodec, fast \| \d+\.\d% \|", run("jpeg.py", tmp_path, "--efforts", "fast"))


def test_packs(tmp_path):
    save_png(tmp_path / "a.png", scene())
    assert "pread and libwebp" in run("packs.py", tmp_path, "--entries", "600")


def test_perceptual(tmp_path):
    pytest.importorskip("ssimulacra2")
    output = run("perceptual.py", save_png(tmp_path / "a.png", photo(96, 96)), "--peers", "avif")
    assert re.search(r"tune=iq.*\n  bytes: -\d+\.\d% over 1 images", output)


def test_training(tmp_path):
    save_png(tmp_path / "a.png", scene())
    assert "at equal PSNR: +0.0%" in run("training.py", tmp_path, tmp_path)


def test_stacks(tmp_path):
    np.save(tmp_path / "a.npy", series(3)[..., 1])
    assert re.search(r"\| a \| -\d+\.\d% \| -\d+\.\d% \|", run("stacks.py", tmp_path / "a.npy"))


def test_floats(tmp_path):
    np.save(tmp_path / "a.npy", field((64, 64), dtype=np.float32))
    assert re.search(r"\| a \|( \d+\.\d\d \([-+]\d+%\) \|){5}", run("floats.py", tmp_path / "a.npy"))


def test_side_by_side(tmp_path):
    run("side_by_side.py", tmp_path / "a.png")
    assert np.ptp(read_image(tmp_path / "a.png").samples) > 200
