"""The cache of machine code, tried on a small package in place of the real one."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pcacodec.kernels import jit

CALLER = """from pcacodec.kernels.jit import kernel
from pcacodec.callee import add

@kernel
def run(x):
    return add(x)
"""
CALLEE = """from pcacodec.kernels.jit import inline
from pcacodec.constant import AMOUNT

@inline
def add(x):
    return x + AMOUNT
"""
PROGRAM = "import logging; logging.basicConfig(level='INFO'); from pcacodec.caller import run; print(run(1))"


@pytest.fixture
def package(tmp_path):
    (tmp_path / "pcacodec/kernels").mkdir(parents=True)
    shutil.copy(jit.__file__, tmp_path / "pcacodec/kernels")
    for name, source in {"__init__": "", "caller": CALLER, "callee": CALLEE, "constant": "AMOUNT = 1"}.items():
        (tmp_path / f"pcacodec/{name}.py").write_text(source)
    return tmp_path


def run(package, cache):
    """The result, and whether it was compiled."""
    env = os.environ | {"NUMBA_CACHE_DIR": str(cache), "PYTHONPATH": str(package)}
    done = subprocess.run([sys.executable, "-B", "-c", PROGRAM], cwd=package, env=env, capture_output=True, check=True)
    return int(done.stdout), b"Compiling" in done.stderr


def test_code_is_compiled_once_and_again_after_an_edit_to_anything_it_uses(package):
    assert [run(package, package / "cache") for _ in range(2)] == [(2, True), (2, False)]
    (package / "pcacodec/constant.py").write_text("AMOUNT = 5")
    assert run(package, package / "cache") == (6, True)
    assert not list((package / "pcacodec").rglob("*.nb?"))  # nothing is written into the install


def test_a_damaged_cache_is_replaced(package):
    run(package, package / "cache")
    for path in (package / "cache").rglob("*.nb?"):
        path.write_bytes(b"")
    assert [run(package, package / "cache") for _ in range(2)] == [(2, True), (2, False)]


def test_it_runs_where_no_cache_can_be_written(package):
    assert run(package, Path(package, "pcacodec/constant.py", "under a file")) == (2, True)
