"""Which file becomes which. Every clash is found here, before any work starts."""

# ruff: noqa: PTH112, PTH113, PTH118, PTH206 (Path is slower, and its tests raise for a name that is too long)

import functools
import os
import shutil
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from pcacodec.atomic import partial_name
from pcacodec.batch.tasks import PIPE, Action, Batch, Target, Task
from pcacodec.errors import PcaCodecError


class Output(NamedTuple):
    """What the user asked for with -o, --force and --skip-existing."""

    path: Path | None = None  # None: beside each input
    is_folder: bool = False
    force: bool = False
    skip_existing: bool = False


def give_targets(batch: Batch, output: Output, protected: Iterable[Path] = ()) -> None:
    """Turn each task's output names into paths. `protected` are inputs besides the tasks' own."""
    tasks, batch.tasks = [_placed(task, output) for task in batch.tasks], []
    claims = _Claims([*(task.source for task in tasks), *protected])
    taken = [task.targets[0].path != PIPE and os.path.lexists(task.targets[0].path) for task in tasks]
    rivals = [claims.claim(task.targets[0].path, task) for task in tasks]  # first choices go before all spares
    for task, rival, is_taken in zip(tasks, rivals, taken, strict=True):
        path = task.targets[0].path
        if rival is not None:
            if not _is_repeat(task, rival):
                batch.fail(task, f"{path} is already the output of {rival.label}{_if_folded(path, rival)}")
        elif task.start is not None and not claims.stays_below_root(task):
            batch.fail(task, f"a link in {task.root} would lead it out of that folder")
        elif not is_taken:
            batch.tasks.append(_with_spares(task, claims, output, replace=False))
        elif obstacle := claims.obstacle(path, task.action):
            batch.fail(task, obstacle)
        elif task.action is Action.FOLDER:
            if task.output_names[0] and (output.force or output.skip_existing):  # else it is not ours to change
                batch.tasks.append(task)
        elif task.action is Action.LINK and path.is_symlink() and path.readlink() == Path(task.output_link):
            batch.tasks.append(_with_spares(task, claims, output, replace=True))
        elif output.skip_existing and task.is_file:
            batch.existing.append(task)
        elif output.force:
            batch.tasks.append(_with_spares(task, claims, output, replace=True))
        else:
            batch.fail(task, f"{path} already exists (use --force{' or --skip-existing' * task.is_file})")


def check_single_output(path: Path, force: bool, inputs: Iterable[Path] = ()) -> None:
    """For a command that writes one file: fail before the work, not after it."""
    if os.path.lexists(path):
        if obstacle := _Claims(list(inputs)).obstacle(path, Action.CODE):
            raise PcaCodecError(obstacle)
        if not force:
            raise PcaCodecError(f"{path} already exists (use --force)")


def _placed(task: Task, output: Output) -> Task:
    if output.path == PIPE or (output.path is None and task.source == PIPE):
        return task._replace(targets=(Target(PIPE),), root=None)
    if output.path is not None and not output.is_folder:
        return task._replace(targets=(Target(output.path),), root=output.path.parent)
    root = output.path or task.root or Path()
    return task._replace(targets=tuple(Target(root / name) for name in task.output_names), root=root)


def _with_spares(task: Task, claims: "_Claims", output: Output, replace: bool) -> Task:
    if len(task.targets) == 1 and not replace:
        return task
    first, *others = (target.path for target in task.targets)
    spares = [
        Target(path, output.force and claims.obstacle(path, task.action) is None)
        for path in others
        if claims.claim(path, task) is None
    ]
    return task._replace(targets=(Target(first, replace), *spares))


def _is_repeat(task: Task, rival: Task) -> bool:
    """One input that was named twice, or two folders that are merged."""
    if task.action is rival.action is Action.FOLDER:
        return not _if_folded(task.targets[0].path, rival)
    return task.start == rival.start and real_place(task.source) == real_place(rival.source)


def real_place(path: Path) -> tuple[str, str]:
    """The same for every way to spell a name in a folder."""
    return os.path.realpath(path.parent), path.name


def _if_folded(path: Path, rival: Task) -> str:
    is_exact = any(os.path.realpath(path) == os.path.realpath(target.path) for target in rival.targets)
    return "" if is_exact else ", as this drive does not tell their names apart"


class _Claims:
    """Who writes which file, and which files are inputs, however links, relative paths and the drive spell them."""

    def __init__(self, inputs: list[Path]) -> None:
        self._inputs = inputs
        self._owners: dict[tuple[str, str], list[tuple[str, Task]]] = {}  # as the most lenient drive sees the path
        self._real_folder, self._folded_folder = functools.cache(os.path.realpath), functools.cache(_folded)

    def claim(self, path: Path, task: Task) -> Task | None:
        """Reserve an output for a task, or return the task that already has it."""
        folder, name = os.path.split(path)
        real = self._real_folder(folder) + os.sep + name
        alike = self._owners.setdefault((self._folded_folder(self._real_folder(folder)), _folded(name)), [])
        for other, owner in alike:
            if other == real or _are_one_name(task.root or Path(), real, other):
                return owner
        alike.append((real, task))
        return None

    def stays_below_root(self, task: Task) -> bool:
        path = task.targets[0].path
        folder = path if task.action is Action.FOLDER else path.parent
        return _is_below(self._real_folder(str(folder)), self._real_folder(str(task.root)))

    def obstacle(self, path: Path, action: Action) -> str | None:
        """Why what exists there can be neither replaced nor taken for finished output."""
        if action is Action.FOLDER:
            return None if os.path.isdir(path) else f"{path} exists and is not a folder"
        if action is Action.LINK and path.is_symlink():
            return None
        if not os.path.isfile(path):
            return f"{path} exists and is not a regular file"
        return f"{path} is an input, and is never replaced" if _identity(path) in self._identities else None

    @functools.cached_property
    def _identities(self) -> set[tuple[int, int] | None]:
        return set(map(_identity, set(self._inputs)))


def _is_below(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder.rstrip(os.sep) + os.sep)


def _folded(path: str) -> str:
    """Drives variously ignore case, the composition of accents, and dots and spaces at a name's end."""
    return os.sep.join(name.rstrip(". ") for name in unicodedata.normalize("NFD", path).casefold().split(os.sep))


def _are_one_name(root: Path, first: str, second: str) -> bool:
    """Only the drive knows its rules, so ask it: make each name that differs, and look for the other."""
    trial = root / partial_name()
    try:
        trial.mkdir(parents=True)
        for one, other in zip(first.split(os.sep), second.split(os.sep), strict=True):
            if one != other:
                (trial / one).write_bytes(b"")
                if not os.path.lexists(trial / other):
                    return False
        return True
    except OSError:  # writing will say what is wrong
        return False
    finally:
        shutil.rmtree(trial, ignore_errors=True)


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = os.fstat(0) if path == PIPE else path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
