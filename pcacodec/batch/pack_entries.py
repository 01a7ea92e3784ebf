"""A batch's files, folders and links into one pack."""

import stat
import time

from pcacodec.atomic import Stamp
from pcacodec.batch.encoding import Report
from pcacodec.batch.outputs import real_place
from pcacodec.batch.succession import mark_series
from pcacodec.batch.tasks import Action, Batch, Task
from pcacodec.encoding.pack import PackWriter
from pcacodec.format.pack import name_bytes

_SEARCH_TO_READ = 2  # bits from x to r in rwx


def order_for_pack(batch: Batch) -> None:
    """Sort the tasks by name, keep one for each name, and find the series among them."""
    tasks, batch.tasks = sorted(batch.tasks, key=lambda task: name_bytes(task.name)), []
    for task in tasks:
        if not batch.tasks or (first := batch.tasks[-1]).name != task.name:
            batch.tasks.append(task._replace(root=None))
        elif not (task.action is first.action is Action.FOLDER or real_place(task.source) == real_place(first.source)):
            batch.fail(task, f"{task.name} is already in the pack, from {first.label}")
    mark_series(batch.tasks)


def pack_stamp(batch: Batch) -> Stamp:
    """Whoever could not read one of the files, or enter one of the folders, cannot read the pack."""
    readers = stat.S_IRGRP | stat.S_IROTH
    for task in batch.tasks:
        if task.stamp and task.action is not Action.LINK:
            readers &= task.stamp.permissions << _SEARCH_TO_READ * (task.action is Action.FOLDER)
    return Stamp(time.time_ns(), readers | stat.S_IRUSR | stat.S_IWUSR)


def add_to_pack(writer: PackWriter, task: Task, report: Report | None) -> Report | None:
    """Returns the report without the entry's bytes."""
    stamp = task.stamp or Stamp(0, 0o600)  # of what came through a pipe
    if report is None or report.entry is None:
        if task.action is Action.FOLDER:
            writer.add_folder(task.name, stamp)
        else:
            writer.add_link(task.name, stamp, task.link)
        return None
    with report.entry:
        writer.add_file(task.name, stamp, report.entry, report.is_image, report.follows)
    return report._replace(entry=None)
