"""Running the command line in tests, and small images to give it."""

import os
import subprocess
import sys
from pathlib import Path

import imagecodecs
import numpy as np
from click.testing import CliRunner

import pcacodec
from pcacodec.cli import group

ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(pcacodec.__file__).parent.parent)}


def run(*arguments, status=0, input=None):
    result = CliRunner().invoke(group, list(map(str, arguments)), input=input, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def refused(*arguments, status=1):
    """The one line that a command fails with."""
    result = run(*arguments, status=status)
    assert result.stdout == ""
    (line,) = result.stderr.splitlines()
    return line


def start(*arguments, **options):
    command = [sys.executable, "-m", "pcacodec", *map(str, arguments)]
    return subprocess.Popen(command, env=ENVIRONMENT, stderr=subprocess.PIPE, **options)


def round_trip(path, *encoding, to=None, decoding=()):
    """The path of a file's decoded copy; lossless unless a rate is given."""
    run("encode", path, "--force", *(encoding or ["--lossless"]))
    if to is not None:
        run("decode", f"{path}.pca", "-o", path.parent / to, *decoding)
        return path.parent / to
    run("decode", f"{path}.pca", "-o", path.parent / "decoded", "--force", *decoding)
    (copy,) = (path.parent / "decoded").glob(path.name + "*")
    return copy


def noise(*shape, dtype="u1", top=None, seed=0):
    random = np.random.default_rng(seed)
    if np.dtype(dtype).kind == "f":
        return random.normal(size=shape).astype(dtype)
    limits = np.iinfo(dtype)
    return random.integers(limits.min, top or limits.max, shape, endpoint=True).astype(dtype)


def scene(height=64, width=80, channels=3, seed=0):
    """Smooth shapes with a little noise, which lossy coding takes for a photo."""
    y, x, c = np.ogrid[:height, :width, :channels]
    waves = (
        128
        + 70 * np.sin(x / 9 + c + seed) * np.cos(y / 7)
        + np.random.default_rng(seed).normal(0, 6, (height, width, channels))
    )
    return waves.clip(0, 255).astype(np.uint8).squeeze()


def save_png(path, samples):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(imagecodecs.png_encode(samples))
    return path


def names(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def assert_same(found, expected):
    found, expected = np.asarray(found), np.asarray(expected)
    assert (found.shape, found.dtype.name) == (expected.shape, expected.dtype.name)
    np.testing.assert_array_equal(found, expected)
