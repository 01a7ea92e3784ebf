"""From the paths that a user names to tasks: what is coded, what is copied, and what each output is called."""

import abc
import os
import stat
from collections.abc import Sequence
from pathlib import Path

from pcacodec.atomic import Stamp
from pcacodec.batch.names import PCA, is_reserved
from pcacodec.batch.tasks import PIPE, Action, Batch, Task
from pcacodec.files.find import Found, has_suffix, is_attribute_file, walk
from pcacodec.files.formats import IMAGE_SUFFIXES, is_image

_STAMPED = (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)


class Gatherer(abc.ABC):
    """Takes only the files that it can code, unless the folders are to be mirrored `whole`."""

    wanted: str  # what it looks for, in words

    def __init__(self, whole: bool, output: Path | None) -> None:
        self.batch, self._whole, self._output = Batch(), whole, output

    def gather(self, paths: Sequence[Path]) -> Batch:
        self._is_one_input = len(paths) == 1
        for path in dict.fromkeys(paths):
            if path.is_dir():
                self._add_folder(path)
            elif path == PIPE or path.exists():
                is_one_of_many = self._whole and len(paths) > 1 and path.is_file()  # as from a shell's *
                self._add_file(Found(path, path.parent, path.name), is_named=not is_one_of_many)
            else:
                self.batch.failures.append(f"{path}: no such file or folder")
        return self.batch

    def _add_folder(self, path: Path) -> None:
        batch, before = self.batch, (len(self.batch.tasks), len(self.batch.failures))
        tree = walk(path, lambda link: self._whole and self._keeps_link(link), self._output)
        batch.failures += tree.problems
        for found in tree.files:
            self._add_file(found, is_named=False)
        for found, target in tree.links.items():
            self._add_link(found, target)
        if before == (len(batch.tasks), len(batch.failures)) and not (self._whole and tree.folders[1:]):
            batch.failures.append(f"{path}: no {self.wanted} in this folder")
        elif self._whole:
            batch.tasks[before[0] : before[0]] = [task_for(found, Action.FOLDER) for found in tree.folders]
            batch.left_out += tree.left_out

    @abc.abstractmethod
    def _add_file(self, found: Found, is_named: bool) -> None:
        """A file that `is_named` by the user is an input whatever it is called."""

    @abc.abstractmethod
    def _keeps_link(self, link: Found) -> bool:
        """If not, the link is followed, and one that leads to nothing fails as a missing file."""

    @abc.abstractmethod
    def _add_link(self, link: Found, target: str) -> None: ...


class Sources(Gatherer):
    """The inputs of `encode`."""

    wanted = "images"

    def _add_file(self, found: Found, is_named: bool) -> None:
        action = Action.CODE if is_named else _encoding_action(found.path)
        if action is Action.CODE or self._whole:
            self.batch.tasks.append(task_for(found, action, found.relative + PCA * (action is not Action.COPY)))
        elif not found.relative.lower().endswith((PCA, ".pcam")):
            self.batch.others += 1

    def _keeps_link(self, link: Found) -> bool:
        if not os.path.exists(link.path):  # noqa: PTH110 (Path's raises for a loop)
            return not (has_suffix(link.relative, IMAGE_SUFFIXES) or is_reserved(link.relative))
        if _leads_to_coded(link):
            return not is_attribute_file(link.relative)
        return not is_reserved(link.relative)

    def _add_link(self, link: Found, target: str) -> None:
        """In the archive, a link to a coded file leads to its .pca."""
        name = link.relative + PCA * _leads_to_coded(link)
        self.batch.tasks.append(task_for(link, Action.LINK, name)._replace(link=target))


def _encoding_action(path: Path) -> Action:
    if is_reserved(path.name):
        return Action.WRAP
    return Action.CODE if not is_attribute_file(path.name) and is_image(path) else Action.COPY


def _leads_to_coded(link: Found) -> bool:
    target = Path(os.path.realpath(link.path))
    return os.path.isfile(target) and _encoding_action(target) is not Action.COPY  # noqa: PTH113


def task_for(found: Found, action: Action, *output_names: str) -> Task:
    """Its output has the same name unless others are given."""
    try:
        status = None if found.path == PIPE else found.path.stat(follow_symlinks=action is not Action.LINK)
    except OSError:  # reading it will say what is wrong
        status = None
    size = status.st_size if status and stat.S_ISREG(status.st_mode) else 0
    stamp = Stamp.of(status) if status and stat.S_IFMT(status.st_mode) in _STAMPED else None
    return Task(found.path, size, found.relative, action, stamp, output_names or (found.relative,), found.root)
