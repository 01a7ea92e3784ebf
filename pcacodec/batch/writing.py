"""A task's output: a file, standard output, a folder or a link."""

import contextlib
import os
import shutil
import stat
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from pcacodec.atomic import Stamp, Writer, partial_name, write_atomically
from pcacodec.batch.tasks import PIPE, Action, Batch, Target, Task
from pcacodec.errors import PcaCodecError, describe_error
from pcacodec.files.find import stays_within
from pcacodec.files.spool import Spool

COPY_BYTES = 1 << 20


def store(target: Target, content: bytes | Writer, stamp: Stamp | None) -> None:
    """Finding the very same bytes already there is success: the tasks of a worker that died are repeated."""
    if target.path != PIPE:
        write_atomically(target.path, content, target.replace, stamp, repeatable=True)
    elif callable(content):
        with Spool() as spool:  # writers seek, and a pipe cannot
            content(spool)  # type: ignore[arg-type]
            spool.seek(0)
            while piece := spool.read(COPY_BYTES):
                _write_to_pipe(piece)
    else:
        _write_to_pipe(content)


def copier(source: Path) -> Writer:
    def write(sink: BinaryIO) -> None:
        with file:
            shutil.copyfileobj(file, sink, COPY_BYTES)

    file = source.open("rb")  # now, so that a source that cannot be read is not taken for a failed write
    return write


def _write_to_pipe(content: bytes) -> None:
    remaining = memoryview(content)
    while remaining:  # a pipe that closes part-way takes less than it is given, with no error until the next write
        remaining = remaining[sys.stdout.buffer.write(remaining) :]
    sys.stdout.buffer.flush()


@contextlib.contextmanager
def folders_and_links(batch: Batch) -> Iterator[None]:
    """Make a batch's folders, let its files be written, and then make its links and stamp the folders.

    Links come last so that nothing is written through one, and stamps because writing changes a folder's time.
    """
    folders = [task for task in batch.tasks if task.action is Action.FOLDER and _tried(batch, task, _make_folder)]
    yield
    for task in batch.tasks:
        if task.action is Action.LINK:
            _tried(batch, task, _make_link)
    for task in reversed(folders):
        if task.stamp:
            task.stamp.apply(task.targets[0].path)


def _tried(batch: Batch, task: Task, make: Callable[[Task, Path], None]) -> bool:
    try:
        make(task, task.targets[0].path)
    except (OSError, PcaCodecError) as error:
        reason = error.strerror if isinstance(error, OSError) else describe_error(error)
        batch.fail(task, f"cannot make {task.targets[0].path}: {reason}")
        return False
    return True


def _make_folder(task: Task, path: Path) -> None:
    path.mkdir(parents=True, exist_ok=True)
    if task.stamp:  # a private folder is private from the start, and a read-only one is not yet so
        task.stamp._replace(permissions=task.stamp.permissions | stat.S_IRWXU).apply(path)


def _make_link(task: Task, path: Path) -> None:
    folder, root = Path(os.path.realpath(path.parent)), os.path.realpath(task.root or "")
    if not (folder.is_relative_to(root) and stays_within(str(folder.relative_to(root)), task.output_link)):
        raise PcaCodecError(f"a link to {task.output_link} would lead out of {task.root}")
    folder.mkdir(parents=True, exist_ok=True)
    made = folder / partial_name() if task.targets[0].replace else path
    made.symlink_to(task.output_link)
    if task.stamp and os.utime in os.supports_follow_symlinks:
        with contextlib.suppress(OSError):
            os.utime(made, ns=(task.stamp.modified_ns,) * 2, follow_symlinks=False)
    if made != path:
        made.replace(path)
