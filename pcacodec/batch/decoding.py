"""A .pca file, or a pack's entry, to the file that it was made from, to another format, or to a verdict."""

import contextlib
import functools
import io
import math
import sys
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, NamedTuple

from pcacodec.atomic import same_content
from pcacodec.batch.archive import NO_CONVERSION, Conversion, mapped
from pcacodec.batch.names import FALLBACKS
from pcacodec.batch.running.attempt import STREAMED_FROM, Product, Room
from pcacodec.batch.tasks import PIPE, Action, Target, Task
from pcacodec.batch.writing import store
from pcacodec.decoding.decode import verify_file
from pcacodec.decoding.file import is_restored_as, write_decoded
from pcacodec.decoding.kept import source_digest
from pcacodec.decoding.packs.catalogue import Catalogue, entry_data
from pcacodec.decoding.packs.series import SeriesReader
from pcacodec.decoding.reader import FileReader
from pcacodec.errors import PcaCodecError
from pcacodec.files.picture import CannotHoldError
from pcacodec.format.container import Container
from pcacodec.format.data import Source
from pcacodec.format.pack import is_pack
from pcacodec.format.parts import Fate, Role
from pcacodec.model import Model

_JPEG_RATIO = 10  # about what a photo's coefficients take in memory, to its file
_threads_own = threading.local()  # the reader of the series that a thread is in


class Written(NamedTuple):
    path: Path
    fate: Fate | None  # None if it was converted, or had no source file
    description: str  # of its samples
    notes: list[str]


@dataclass(frozen=True)
class Verifier:
    """Its result is the file's fate, if it has one."""

    model: Model | None = None
    max_bytes: int | None = None
    pack_models: Mapping[Path, Model] = field(default_factory=dict)

    def __call__(self, task: Task, room: Room) -> Product:
        if task.action is Action.COPY:
            if task.original and not same_content(task.source, task.original):
                raise PcaCodecError(f"{task.original} differs from this copy of it")
            return Product()
        reader = self._open(task, room)
        verify_file(reader)
        origin = reader.file.origin
        if task.original and origin is None:
            raise PcaCodecError(f"it does not record its source, so {task.original} cannot be checked: encode it again")
        if task.original and not was_made_from(reader.file, task.original):
            raise PcaCodecError(f"{task.original} has changed since this was made from it, or is another file")
        return Product(origin and origin.fate)

    def _open(self, task: Task, room: Room) -> FileReader:
        source: Source = task.source
        if task.start is not None:
            source = entry_data(task.source, task.start, task.size)
        elif task.source == PIPE:
            source = sys.stdin.buffer.read()
            if is_pack(source):
                raise PcaCodecError("this is a pack, which is read only from a file: give its path")
        model = self.pack_models.get(task.source, self.model)
        open_entry = functools.partial(FileReader, model=model, threads=room.threads, max_bytes=self.max_bytes)
        reader = open_entry(source)
        room.claim(_decoded_size(reader.file))
        if task.follows:
            series = vars(_threads_own).setdefault(task.source.as_posix(), SeriesReader())
            series.lead(reader, lambda: _find(task.source, task.follows), open_entry)
        else:
            vars(_threads_own).clear()
        return reader


@dataclass(frozen=True)
class Decoder(Verifier):
    conversion: Conversion = NO_CONVERSION

    def __call__(self, task: Task, room: Room) -> Product:
        reader = self._open(task, room)
        conversion = NO_CONVERSION if task.action is Action.WRAP else self.conversion
        choices = [(target, conversion.suffix or target.path.suffix) for target in task.targets]
        if task.action is Action.WRAP:
            choices = [(task.targets[0], "")]
        elif task.targets[0].path == PIPE and not conversion.suffix and not _is_restored(reader, "", conversion):
            choices = [(task.targets[0], suffix) for suffix in FALLBACKS]
        for target, suffix in choices[:-1]:
            with contextlib.suppress(CannotHoldError):
                return _write(reader, task, conversion, target, suffix)
        return _write(reader, task, conversion, *choices[-1])


def _find(pack: Path, name: str) -> tuple[Catalogue, int]:
    catalogue = Catalogue(mapped(pack))
    return catalogue, catalogue.number_of(name)


def _write(reader: FileReader, task: Task, conversion: Conversion, target: Target, suffix: str) -> Product:
    def write(sink: BinaryIO) -> None:
        written.notes.extend(write_decoded(reader, sink, suffix, conversion.region, conversion.page))

    origin, header = reader.file.origin, reader.file.header
    fate = origin.fate if origin and _is_restored(reader, suffix, conversion) else None
    description = f"{header.dtype.name}, shape {header.shape}" if header and not conversion.is_partial else ""
    written = Written(target.path, fate, description, [])
    if _decoded_size(reader.file) >= STREAMED_FROM:
        store(target, write, task.stamp)
        return Product(written)
    write(buffer := io.BytesIO())
    return Product(written, (target, buffer.getvalue()))


def _is_restored(reader: FileReader, suffix: str, conversion: Conversion) -> bool:
    return not conversion.is_partial and is_restored_as(reader.file, suffix)


def was_made_from(file: Container, source: Path) -> bool:
    with source.open("rb") as content:
        return file.origin is not None and source_digest(content) == file.origin.digest


def _decoded_size(file: Container) -> int:
    size = _JPEG_RATIO * len(file.data) if file.part(Role.JPEG) else 0
    for part in file.parts:
        size += math.prod(part.header.shape) * part.header.dtype.itemsize if part.header else part.size
    return size
