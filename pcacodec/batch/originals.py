"""Pairing what is in an archive with the folder that it was made from, to show that the folder can be deleted."""

import os
from pathlib import Path

from pcacodec.batch.inputs import Sources
from pcacodec.batch.tasks import Action, Batch, Task


def pair_with_originals(archive: Batch, paths: list[Path], source: Path) -> list[Task]:
    """Give each task its original, and fail each original that has none. Returns the files that have no original."""
    sources = Sources(whole=True, output=paths[0]).gather([source])
    archive.failures += sources.failures
    archive.left_out = sources.left_out
    if not source.is_dir() and len(sources.tasks) == len(archive.tasks) == 1 and not paths[0].is_dir():
        sources.tasks = [sources.tasks[0]._replace(name=archive.tasks[0].name)]  # two files that were named
    is_beside = source.is_dir() and os.path.realpath(source) in map(os.path.realpath, paths)
    originals = {
        task.name: task for task in sources.tasks if task.name and not (is_beside and task.action is Action.WRAP)
    }
    tasks, archive.tasks, without_original = archive.tasks, [], []
    missing = originals.keys() - {task.name for task in tasks}
    for task in tasks:
        if (original := originals.get(task.name)) is None:
            without_original += [task] * task.is_file
            archive.tasks += [task] * (task.action is not Action.COPY)
        elif reason := _mismatch(original, task):
            archive.fail(original, reason)
        else:
            archive.tasks.append(task._replace(original=original.source))
    for name in sorted(missing):
        archive.fail(originals[name], "it is missing from the archive")
    return without_original


def _mismatch(original: Task, kept: Task) -> str | None:
    if not original.is_file or not kept.is_file:
        if original.action is not kept.action:
            return "the archive has another kind of file under its name"
        if kept.link != original.link:
            return f"it points at {original.link}, and the link in the archive at {kept.link}"
    elif os.path.realpath(original.source) == os.path.realpath(kept.source):
        return "the archive has no copy of it, only this very file"
    return None
