import errno
import subprocess
import sys

import pytest

from pcacodec import PcaCodecError
from pcacodec.atomic import Stamp, write_atomically


def test_nothing_is_replaced_unless_asked(tmp_path):
    path = tmp_path / "new" / "file"
    write_atomically(path, b"first", replace=False)
    with pytest.raises(PcaCodecError, match="already exists"):
        write_atomically(path, b"second", replace=False)
    assert path.read_bytes() == b"first"
    write_atomically(path, lambda file: file.write(b"third"), replace=True)
    assert [(file.name, file.read_bytes()) for file in path.parent.iterdir()] == [("file", b"third")]


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(OSError(errno.ENOSPC, "No space left"), PcaCodecError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path, failure, raised):
    def write(file):
        file.write(b"half")
        raise failure

    (path := tmp_path / "file").write_bytes(b"old")
    with pytest.raises(raised):
        write_atomically(path, write, replace=True)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_a_private_file_is_private_while_it_is_written(tmp_path):
    def write(file):
        assert [path.stat().st_mode & 0o077 for path in tmp_path.iterdir()] == [0]

    write_atomically(tmp_path / "file", write, False, stamp := Stamp(10**18 + 1000, 0o640))
    assert Stamp.of((tmp_path / "file").stat()) == stamp


def test_no_file_is_begun_once_writes_are_abandoned(tmp_path):
    script = """
import os, threading
from pcacodec.atomic import abandon_writes, write_atomically
abandon_writes()
writer = threading.Thread(target=write_atomically, args=("late", b"data", False))
writer.start()
writer.join(0.2)
os._exit(0)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert list(tmp_path.iterdir()) == []
