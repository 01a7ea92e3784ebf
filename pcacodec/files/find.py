"""Finding the files under the paths that a user names."""

# ruff: noqa: PTH112, PTH122 (os.path is several times faster than pathlib, which shows on a million files)

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pcacodec.errors import PcaCodecError, describe_error
from pcacodec.files.formats import SUFFIXES


class Found(NamedTuple):
    path: Path
    root: Path  # the folder that was named, or the one that holds a file that was named
    relative: str  # the path below it


@dataclass
class Search:
    files: list[Found] = field(default_factory=list)
    others: list[str] = field(default_factory=list)  # files in the folders that are of another kind
    problems: list[str] = field(default_factory=list)  # missing paths, unreadable folders, folders with nothing to find

    def refuse(self, suffixes: Collection[str]) -> None:
        """Make problems of the other files that are images too, in formats that are not read."""
        others, self.others = self.others, []
        for path in others:
            suffix = os.path.splitext(path)[1].lower()
            if suffix in suffixes and not Path(path).name.startswith("._"):
                self.problems.append(f"{path}: {suffix} images are not supported; convert it to TIFF or PNG first")
            else:
                self.others.append(path)


def find_images(paths: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """The files named, and the images in and below the folders named, in a repeatable order."""
    search = find_files(paths, SUFFIXES, "images")
    if search.problems:
        raise PcaCodecError(search.problems[0])
    return [found.path for found in search.files]


def find_files(paths: Iterable[str | os.PathLike[str]], suffixes: Collection[str], kind: str) -> Search:
    """Search folders for names with these suffixes, in any case."""
    search = Search()
    for path in dict.fromkeys(map(Path, paths)):
        if path.is_dir():
            before = len(search.files), len(search.problems)
            _walk(path, suffixes, search)
            if before == (len(search.files), len(search.problems)):
                search.problems.append(f"{path}: no {kind} in this folder")
        elif path.exists() or str(path) == "-":
            search.files.append(Found(path, path.parent, path.name))
        else:
            search.problems.append(f"{path}: no such file or folder")
    return search


def _walk(root: Path, suffixes: Collection[str], search: Search) -> None:
    pending = [(root, "", set[str]())]
    while pending:
        folder, prefix, barred = pending.pop()
        barred = barred | {os.path.realpath(folder)}  # a link back to a folder above would loop
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            search.problems.append(describe_error(error))
            continue
        below = []
        for entry in entries:
            # Unlike DirEntry's own tests, os.path's do not raise for a link that points at itself.
            if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():
                if os.path.realpath(entry) not in barred:
                    below.append((folder / entry.name, prefix + entry.name + os.sep, barred))
            elif _is_wanted(entry, suffixes):
                search.files.append(Found(folder / entry.name, root, prefix + entry.name))
            else:
                search.others.append(entry.path)
        pending += reversed(below)


def _is_wanted(entry: os.DirEntry[str], suffixes: Collection[str]) -> bool:
    if entry.name.startswith("._"):  # macOS keeps a file's attributes under such a name on foreign disks
        return False
    return os.path.splitext(entry.name)[1].lower() in suffixes and (entry.is_symlink() or entry.is_file())
