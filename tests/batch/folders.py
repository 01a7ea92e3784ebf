"""A folder with one of everything, and a way to compare two."""

import os
import stat
from pathlib import Path

import numpy as np
from PIL import Image

import pcacodec
from tests.command_line import noise, scene


def make_folder(root):
    """Its images are of kinds that come back byte for byte."""
    (root / "deep/empty").mkdir(parents=True)
    (root / "private").mkdir()
    np.save(root / "deep/a.npy", scene())
    np.save(root / "private/b.npy", noise(9, 7, dtype="u2"))
    Image.fromarray(scene()).save(root / "photo.jpg")
    for name in ("photo.jgw", ".hidden", "._photo.jpg", "raw.heic", "deep/no suffix", "0123abcd.pcam", "mine.pcam"):
        (root / name).write_text(name)
    (root / "nothing.txt").touch()
    (root / "photo.jpg.pca").write_bytes(pcacodec.encode(noise(9, 7), lossless=True))
    (root / "junk.PCA").write_text("not one at all")
    (root / ".0123456789abcdef.partial").write_text("left by a killed run")
    links = {"deep/alias.npy": "../private/b.npy", "latest": "deep", "deep/up": "..", "note": ".hidden", "gone": "nil"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    for number, path in enumerate(sorted(_everything(root), reverse=True)):
        if not path.is_symlink():
            path.chmod((0o700 if path.name == "private" else 0o755) if path.is_dir() else (0o600, 0o664)[number % 2])
        os.utime(path, ns=(0, 10**18 + 123_456_000 * number), follow_symlinks=False)
    return root


def contents(root):
    def described(path):
        status = path.lstat()
        content = path.readlink() if path.is_symlink() else path.is_dir() or path.read_bytes()
        return content, status.st_mtime_ns, stat.filemode(status.st_mode)

    return {str(path.relative_to(root)): described(path) for path in _everything(root)}


def _everything(root):
    return [root, *(Path(folder, name) for folder, folders, files in os.walk(root) for name in folders + files)]
