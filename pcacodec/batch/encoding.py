"""A source file to a .pca file, or to an entry for a pack."""

import contextlib
import io
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

from pcacodec.atomic import same_content
from pcacodec.batch.running.attempt import STREAMED_FROM, Product, Room
from pcacodec.batch.succession import leave_for_next, succession_for
from pcacodec.batch.tasks import PIPE, Action, Task
from pcacodec.batch.writing import store
from pcacodec.encoding.array import Loss
from pcacodec.encoding.options import Succession
from pcacodec.encoding.source import write_source
from pcacodec.errors import DamagedFileError, PcaCodecError
from pcacodec.files.readers import READ_WHOLE
from pcacodec.files.source import SourceFile, open_source
from pcacodec.files.spool import Spool
from pcacodec.format.container import Container
from pcacodec.format.parts import Fate
from pcacodec.image.raster import byte_count
from pcacodec.model import Model
from pcacodec.model.finding import is_builtin, leave_copy

_MAY_BE_LARGE_FROM = 1 << 12  # bytes: deflate gains at most a thousandfold, so a thumbnail's header is read only once


class Report(NamedTuple):
    source_size: int
    size: int
    pixels: int
    fate: Fate
    loss: Loss  # without its model, which is too large to send back with every file
    needs_model: bool
    is_image: bool
    why_bytes: str
    notes: list[str]
    entry: BinaryIO | None = None  # for a pack: the .pca file itself
    follows: bytes | None = None  # and the checksum of the entry that it leans on


@dataclass(frozen=True)
class Encoder:
    options: dict[str, Any]  # for `write_source`
    model: Model | None = None
    force: bool = False
    pack_folder: Path | None = None  # where a large entry may wait, if the output is a pack
    _roots_with_model: set[Path] = field(default_factory=set)

    def __call__(self, task: Task, room: Room) -> Product:
        if task.action is Action.RECOGNISE:
            return self._recognise(task)
        with open_source(task.source) as file:
            is_small = (size := file.seek(0, io.SEEK_END)) < STREAMED_FROM
            if size >= _MAY_BE_LARGE_FROM:
                room.claim(max(size, decoded_size(file) if task.action is Action.CODE else 0))
            if self.pack_folder:
                entry = io.BytesIO() if is_small else cast(BinaryIO, Spool(self.pack_folder))
                succession = succession_for(task)
                report = self._write(task, file, size, entry, room, succession)
                follows = leave_for_next(task, succession, entry, self.model) if succession else None
                return Product(report._replace(entry=entry, follows=follows))
            if is_small:
                report = self._write(task, file, size, buffer := io.BytesIO(), room)
                return Product(report, (task.targets[0], buffer.getvalue()))
            reports: list[Report] = []
            store(task.targets[0], lambda sink: reports.append(self._write(task, file, size, sink, room)), task.stamp)
            return Product(reports[0])

    def _write(
        self, task: Task, file: BinaryIO, size: int, sink: BinaryIO, room: Room, succession: Succession | None = None
    ) -> Report:
        path, is_image = None if task.source == PIPE else task.source, task.action is Action.CODE
        options = self.options | {"model": self.model} if is_image else {"as_bytes": True}
        made = write_source(file, sink, path, threads=room.threads, succession=succession, **options)
        if needs_model := made.loss.model is not None:
            self._leave_model(task.root)  # before the file has its name, so that it is never without its model
        is_image = is_image and (made.pixels > 0 or SourceFile.of(file).format is not None)
        loss = made.loss._replace(model=None)
        return Report(size, made.size, made.pixels, made.fate, loss, needs_model, is_image, made.why_bytes, made.notes)

    def _recognise(self, task: Task) -> Product:
        """The result is whether the output could vouch for its source, which one of format 1 cannot."""
        from pcacodec.batch.decoding import was_made_from

        output, is_copy = task.targets[0].path, task.output_names == (task.name,)
        if is_copy:
            is_same = same_content(task.source, output)
        else:
            try:
                file = Container(output)
            except DamagedFileError as error:
                raise PcaCodecError(f"{output} is in the way, and --force replaces it: {error}") from None
            if self.model is not None and file.model_id == self.model.id:
                self._leave_model(task.root)
            if file.origin is None or task.stamp is None:
                return Product(False)
            if file.origin.fate is Fate.LOSSY and self.options.get("lossless"):
                raise PcaCodecError(f"{output} exists, but is lossy (--force replaces it)")
            is_same = was_made_from(file, task.source)
        if not is_same:
            raise PcaCodecError(f"it has changed since {output} was made, or is another file (--force replaces that)")
        return Product(True)

    @property
    def copies_model(self) -> bool:
        is_inside = self.options.get("embed_model") or self.pack_folder
        return self.model is not None and not is_inside and not is_builtin(self.model)

    def _leave_model(self, root: Path | None) -> None:
        if self.model is not None and root is not None and root not in self._roots_with_model and self.copies_model:
            leave_copy(self.model, root, self.force)
            self._roots_with_model.add(root)


def decoded_size(file: BinaryIO) -> int:
    source = SourceFile.of(file)
    if source.format and source.format.name not in READ_WHOLE:
        with contextlib.suppress(PcaCodecError):  # it will be kept as bytes, or fail
            return sum(byte_count(array.raster) for array in source.contents.arrays)
    return 0
