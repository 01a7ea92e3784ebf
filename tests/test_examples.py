import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from tests.command_line import ENVIRONMENT

EXAMPLES = Path(__file__).parent.parent / "examples"


def run(name, *arguments):
    return subprocess.run([sys.executable, EXAMPLES / name, *arguments], capture_output=True, text=True)


def percentages(result):
    assert result.returncode == 0, result.stderr
    return [float(number) for number in re.findall(r"([\d.]+)%", result.stdout)]


def test_chalmers_transforms_novel_sentences():
    seen_by_memory, wholly_novel = percentages(run("chalmers.py"))
    assert seen_by_memory >= 85 and wholly_novel >= 50


def test_components_of_filters_tell_textures_apart_where_pixels_cannot(tmp_path):
    rng = np.random.default_rng(0)
    for axis, name in enumerate(["across", "down"]):
        (tmp_path / name).mkdir()
        for number in range(20):
            stripes = 60 * np.sin(np.indices((40, 40))[axis] + rng.uniform(0, 7)) + rng.uniform(70, 180, (40, 40))
            Image.fromarray(stripes.astype(np.uint8)).save(tmp_path / name / f"{number}.png")
    pixels, pca, auto_associator = percentages(run("classify.py", tmp_path, "--components", "4"))
    assert pixels < 80 and pca == auto_associator == 100
    assert run("classify.py", tmp_path / "down").stderr.startswith("Error: give two or more sub-folders")


def test_classify_needs_no_arguments():
    pixels, pca, auto_associator = percentages(run("classify.py"))
    assert min(pca, auto_associator) > pixels + 20


def test_the_demo_beats_avif_and_gains_by_training(tmp_path):
    shutil.copytree(EXAMPLES.parent / "sample_images", tmp_path / "sample_images")
    (tmp_path / "demo").mkdir()
    activated = ENVIRONMENT | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    done = subprocess.run(["sh", EXAMPLES / "demo.sh"], cwd=tmp_path, env=activated, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    avif, trained = np.array(re.findall(r"(\S+)% bytes, (\S+) dB", done.stdout), float)
    assert abs(avif[0]) < 3 and avif[1] < -1
    assert trained[0] <= -20 and trained[1] > -0.05
    assert done.stdout.count("all, untrained") == 2 and "at low quality" in done.stdout
    assert len((done.stdout + done.stderr).splitlines()) <= 45
