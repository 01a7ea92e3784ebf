"""What the package and the reference decoder give back for a kept source or a pack."""

import functools
import os
import stat
import tempfile
from pathlib import Path

import pcacodec
from pcacodec.model import BUILTIN_FOLDER
from tests.command_line import run
from tests.golden import FOLDER, folder_digest
from tests.reference import pack
from tests.reference.model import read_model


@functools.cache
def reference_models():
    return dict(read_model(path.read_bytes()) for path in [*BUILTIN_FOLDER.glob("*.pcam"), *FOLDER.glob("*/*.pcam")])


def encoded_file(name, data, **options):
    with tempfile.TemporaryDirectory() as root:
        Path(root, name).write_bytes(data)
        pcacodec.encode_file(Path(root, name), Path(root, "kept.pca"), **options)
        return Path(root, "kept.pca").read_bytes()


def restored(data):
    with tempfile.TemporaryDirectory() as root:
        Path(root, "kept.pca").write_bytes(data)
        pcacodec.decode_file(Path(root, "kept.pca"), Path(root, "source"))
        return Path(root, "source").read_bytes()


def _entry(path, name):
    status = path.lstat()
    if path.is_symlink():  # whose own permissions and time are not restored
        return name, 0, 0, os.fsencode(path.readlink())
    return name, stat.S_IMODE(status.st_mode), status.st_mtime_ns, b"" if path.is_dir() else path.read_bytes()


def unpacked(data):
    """The digest of the folder."""
    with tempfile.TemporaryDirectory() as root:
        Path(root, "set.pca").write_bytes(data)
        run("decode", Path(root, "set.pca"), "-o", folder := Path(root, "folder"))
        names = {path: os.fsencode(path.relative_to(folder)) for path in folder.rglob("*")} | {folder: b""}
        return folder_digest(_entry(path, name) for path, name in names.items())


def unpacked_plainly(data):
    return folder_digest(
        (name, 0, 0, content) if kind == 3 else (name, permissions, time, content)
        for name, kind, permissions, time, content in pack.unpack(data, reference_models())
    )
