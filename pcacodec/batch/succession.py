"""The files of a series in a pack: which may lean on the one before, and what each leaves for the next."""

import re
import threading
from typing import BinaryIO

from pcacodec.batch.tasks import Action, Task
from pcacodec.decoding.reader import FileReader
from pcacodec.encoding.options import Succession
from pcacodec.format.container import Container
from pcacodec.format.header import GROUP_PAGES
from pcacodec.format.parts import Role
from pcacodec.image.samples import working_copy
from pcacodec.layers.guide import EarlierImage
from pcacodec.model import Model

_SIZES = range(1 << 12, 1 << 24)  # of files: thumbnails gain too little, and large ones are better shared out singly
_MOST_IMAGE_BYTES = 1 << 25
_TRIED_PLACES = (1, 9)  # in a group: where a file is tried on the one before, even if that one leaned on none
_NUMBERS = re.compile(r"\d+(?=[^/]*$)")
_JPEG_SUFFIXES = (".jpg", ".jpeg")  # they are kept as coefficients, which take no guide

_last = threading.local()  # a group's tasks run in turn, in one thread


def mark_series(tasks: list[Task]) -> None:
    """Group neighbours in one folder whose names differ only in their numbers."""
    pattern = None
    for index, task in enumerate(tasks):
        is_fit = task.action is Action.CODE and task.size in _SIZES and not task.name.lower().endswith(_JPEG_SUFFIXES)
        earlier, pattern = pattern, _NUMBERS.sub("0", task.name) if is_fit else None
        if pattern and pattern == earlier and (place := tasks[index - 1].place + 1) < GROUP_PAGES:
            tasks[index] = task._replace(follows=tasks[index - 1].name, place=place)
            tasks[index - 1] = tasks[index - 1]._replace(is_followed=True)


def succession_for(task: Task) -> Succession | None:
    name, before, has_leaned = vars(_last).pop("file", (None, None, False))
    if name == task.follows:
        return Succession(before, has_leaned)
    return Succession() if task.is_followed else None


def leave_for_next(task: Task, succession: Succession, entry: BinaryIO, model: Model | None) -> bytes | None:
    """After the entry is written. Returns the checksum of the one that it leans on, if it does."""
    entry.seek(0)
    file = Container(entry.read())
    if (header := file.header) is None or file.part(Role.JPEG):
        return None
    is_small = header.pages == 1 and header.pixels * header.channels * header.dtype.itemsize <= _MOST_IMAGE_BYTES
    if task.is_followed and is_small and (header.follows or task.place + 1 in _TRIED_PLACES):
        if succession.exact is None:
            image = FileReader(file.data, model, threads=1).hold_image(succession.before)
        else:
            samples = succession.exact[0:1, 0 : header.height, 0 : header.width][0]
            image = EarlierImage(file.checksum, header.kind, working_copy(samples.copy()))
        _last.file = task.name, image, bool(header.follows)
    return header.follows
