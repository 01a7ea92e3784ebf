"""Pairing originals with the copies that were made of them."""

from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath

from pcacodec.errors import PcaCodecError
from pcacodec.files.find import Found, find_files
from pcacodec.files.formats import is_image


class Copies:
    """The .pca files and images at a path, found by the names of their originals."""

    def __init__(self, path: Path) -> None:
        search = find_files([path], lambda one: one.suffix.lower() == ".pca" or is_image(one), "images or .pca files")
        if search.problems:
            raise PcaCodecError(search.problems[0])
        self.path, self.is_folder = path, path.is_dir()
        self._by_name: dict[str, list[tuple[int, Path]]] = {}
        for copy in search.files:
            for dropped, name in enumerate(_stems(copy.relative)):
                self._by_name.setdefault(name, []).append((dropped, copy.path))

    def of(self, original: Found) -> Path:
        """`a.jpg` pairs with `a.jpg`, else `a.jpg.pca` or `a.jpg.png`, else `a.png` or `a.decoded.png`."""
        if not self.is_folder:
            return self.path
        for name in list(_stems(original.relative))[:2]:
            copies = sorted(pair for pair in self._by_name.get(name, []) if not pair[1].samefile(original.path))
            if name != original.relative:  # `a.1.png` is no copy of `a.png`
                copies = [pair for pair in copies if pair[0] == 1 or PurePath(pair[1].stem).suffix == ".decoded"]
            if len(copies) > 1 and copies[0][0] == copies[1][0]:
                raise PcaCodecError(f"{original.path}: both {copies[0][1]} and {copies[1][1]} could be its copy")
            if copies:
                return copies[0][1]
        raise PcaCodecError(f"{original.path}: no copy of it in {self.path}")


def likely_pair(paths: Sequence[Path]) -> tuple[Path, Path] | None:
    """Two files that stand for each other, if the paths are two files, or two folders with names in common."""
    if len(paths) != 2 or not all(path.exists() for path in paths) or paths[0].samefile(paths[1]):
        return None
    try:
        original = find_files(paths[:1]).files[0]
        return original.path, Copies(paths[1]).of(original)
    except (IndexError, PcaCodecError, OSError):
        return None


def _stems(name: str) -> Iterator[str]:
    """A name, and then without its last suffix, and without its last two."""
    path = PurePath(name)
    yield name
    for _ in path.suffixes[:2]:
        path = path.with_suffix("")
        yield str(path)
