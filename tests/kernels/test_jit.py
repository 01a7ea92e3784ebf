"""The cache of machine code, tried on a small package in place of the real one."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pcacodec.kernels import compilers, jit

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
    for module in (jit, compilers):
        shutil.copy(module.__file__, tmp_path / "pcacodec/kernels")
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


def test_an_edit_to_a_package_is_noticed(package):
    (package / "pcacodec/constant.py").unlink()
    (package / "pcacodec/constant").mkdir()
    for amount in (1, 5):
        (package / "pcacodec/constant/__init__.py").write_text(f"AMOUNT = {amount}")
        assert run(package, package / "cache") == (1 + amount, True)


def flip_a_bit_of_machine_code(content):
    position = content.index(b"\x7fELF" if sys.platform == "linux" else b"run") + 70
    return content[:position] + bytes([content[position] ^ 1]) + content[position + 1 :]


@pytest.mark.parametrize("damage", [lambda content: b"", flip_a_bit_of_machine_code])
def test_a_damaged_cache_is_replaced(package, damage):
    run(package, package / "cache")
    (path,) = (package / "cache").rglob("*.nbc")
    path.write_bytes(damage(path.read_bytes()))
    assert [run(package, package / "cache") for _ in range(2)] == [(2, True), (2, False)]


def test_it_runs_where_no_cache_can_be_written(package):
    assert run(package, Path(package, "pcacodec/constant.py", "under a file")) == (2, True)


def test_a_disabled_compiler_is_named():
    program, env = "import pcacodec.kernels.entropy", os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True)
    assert "PcaCodecError: NUMBA_DISABLE_JIT is set" in done.stderr
