"""Finding the files under the paths that a user names."""

# ruff: noqa: PTH112, PTH115, PTH122 (os.path is several times faster than pathlib, which shows on a million files)

import os
import posixpath
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pcacodec.errors import PcaCodecError, describe_error
from pcacodec.files.formats import is_image

Paths = Iterable[str | os.PathLike[str]]


class Found(NamedTuple):
    path: Path
    root: Path  # the folder that was named, or the one that holds a file that was named
    relative: str  # the path below it, with / between folders


@dataclass
class Tree:
    """All that is in a folder. Links are followed, but for those in `links`."""

    files: list[Found] = field(default_factory=list)  # links to nothing too: reading them says what is wrong
    folders: list[Found] = field(default_factory=list)  # the folder itself is the first
    links: dict[Found, str] = field(default_factory=dict)  # each with its target, as a relative path
    left_out: list[Path] = field(default_factory=list)  # pipes, sockets, devices, and links round a loop
    problems: list[str] = field(default_factory=list)  # folders that cannot be listed


@dataclass
class Search:
    files: list[Found] = field(default_factory=list)
    others: list[Path] = field(default_factory=list)  # files in the folders that are of another kind
    problems: list[str] = field(default_factory=list)  # missing paths, unreadable folders, folders with nothing to find


def find_images(paths: Paths) -> list[Path]:
    """The files named, and the images in and below the folders named, in a repeatable order."""
    search = find_files(paths)
    if search.problems:
        raise PcaCodecError(search.problems[0])
    return [found.path for found in search.files]


def find_files(paths: Paths, is_wanted: Callable[[Path], bool] = is_image, kind: str = "images") -> Search:
    """A file that is named is taken whatever it is."""
    search = Search()
    for path in dict.fromkeys(map(Path, paths)):
        if path.is_dir():
            tree, before = walk(path), len(search.files)
            for found in tree.files:
                if not is_attribute_file(found.relative) and is_wanted(found.path):
                    search.files.append(found)
                else:
                    search.others.append(found.path)
            search.problems += tree.problems
            if before == len(search.files) and not tree.problems:
                search.problems.append(f"{path}: no {kind} in this folder")
        elif path.exists() or str(path) == "-":
            search.files.append(Found(path, path.parent, path.name))
        else:
            search.problems.append(f"{path}: no such file or folder")
    return search


def has_suffix(name: str, suffixes: Collection[str]) -> bool:
    return os.path.splitext(name)[1].lower() in suffixes and not is_attribute_file(name)


def is_attribute_file(name: str) -> bool:
    """On a foreign disk macOS keeps the attributes of x.png in ._x.png."""
    return name.rpartition("/")[2].startswith("._")


def walk(root: Path, keeps_link: Callable[[Found], bool] = lambda found: False, without: Path | None = None) -> Tree:
    """`keeps_link` is asked about each link that stays in the folder. `without` is a file or folder to pass over."""
    tree, real_root = Tree(), Path(os.path.realpath(root))
    unwanted = without and Path(os.path.realpath(without))
    pending = [(Found(root, root, ""), set(real_root.parents))]
    while pending:
        folder, above = pending.pop()
        real = Path(os.path.realpath(folder.path))
        if real in above:
            tree.left_out.append(folder.path)
        elif real != unwanted or not folder.relative:
            unwanted_name = unwanted.name if unwanted and unwanted.parent == real else None
            below = _list(folder, tree, real_root, keeps_link, unwanted_name)
            pending += [(found, above | {real}) for found in reversed(below)]
    return tree


def _list(
    folder: Found, tree: Tree, real_root: Path, keeps_link: Callable[[Found], bool], unwanted_name: str | None
) -> list[Found]:
    """Add a folder and its files to the tree, and return the folders in it."""
    try:
        with os.scandir(folder.path) as listing:
            entries = sorted((entry for entry in listing if entry.name != unwanted_name), key=lambda entry: entry.name)
    except OSError as error:
        tree.problems.append(describe_error(error))
        return []
    tree.folders.append(folder)
    below, prefix = [], folder.relative and folder.relative + "/"
    for entry in entries:
        found = Found(folder.path / entry.name, folder.root, prefix + entry.name)
        if not entry.is_symlink():
            is_folder, is_file = entry.is_dir(), entry.is_file()
        elif (target := _target_within(found, real_root)) is not None and keeps_link(found):
            tree.links[found] = target
            continue
        else:  # unlike DirEntry's own tests, os.path's do not raise for a link that points at itself
            is_folder, is_file = os.path.isdir(entry), os.path.isfile(entry) or not os.path.exists(entry)  # noqa: PTH110, PTH113
        if is_folder:
            below.append(found)
        elif is_file:
            tree.files.append(found)
        else:
            tree.left_out.append(found.path)
    return below


def _target_within(link: Found, real_root: Path) -> str | None:
    """A link's target in a form that holds wherever the folder is put, or None if it leads out of the folder."""
    real_target = Path(os.path.realpath(link.path))
    if not real_target.is_relative_to(real_root):
        return None
    written, folder = os.readlink(link.path), posixpath.dirname(link.relative)
    if stays_within(folder, written) and Path(os.path.realpath(link.path.parent)) == real_root / folder:
        return written
    return Path(os.path.relpath(real_target, real_root / folder)).as_posix()


def stays_within(folder: str, target: str) -> bool:
    """Whether a path from `folder` stays below the root, whatever links it passes: it may climb only at its start."""
    steps = [step for step in target.replace(os.sep, "/").split("/") if step not in ("", ".")]
    climbs = steps.count("..")
    is_relative = not (target.startswith(("/", os.sep)) or os.path.splitdrive(target)[0] or "\0" in target)
    return is_relative and steps[:climbs] == [".."] * climbs and climbs <= len(Path(folder).parts)
