"""Writing a pack from start to end, in bounded memory and without seeking."""

import io
import shutil
from typing import BinaryIO

from pcacodec.atomic import Stamp
from pcacodec.errors import PcaCodecError
from pcacodec.format import pack
from pcacodec.format.container import CHECKSUM_BYTES
from pcacodec.format.pack import Entry, EntryKind, Group
from pcacodec.format.signature import PACK
from pcacodec.model import Model

GROUP_BYTES = 1 << 22  # a group waits in memory, as its table goes before it
_COPY_BYTES = 1 << 20


class PackWriter:
    """Takes entries in the order of their names' bytes, which is what lets a reader find one by bisection."""

    def __init__(self, sink: BinaryIO, model: Model | None = None) -> None:
        self._sink, self.size = sink, 0
        self._entries: list[Entry] = []
        self._waiting = bytearray()
        self._groups: list[tuple[Group, bytes]] = []  # each with its table's body, for the copy
        self._last_name: bytes | None = None
        self._last_checksum = b""  # of the last image
        self._write(PACK)
        if model is not None:
            self._append("", EntryKind.MODEL, Stamp(0, 0), io.BytesIO(model.to_bytes()))

    def add_file(self, name: str, stamp: Stamp, pca: BinaryIO, is_image: bool, follows: bytes | None = None) -> None:
        """`follows` is the checksum of the image that this one leans on, which must be the last that was added."""
        if follows and follows != self._last_checksum:
            raise PcaCodecError("it was coded after a file that is not in the pack")
        self._add(name, EntryKind.IMAGE if is_image else EntryKind.FILE, stamp, pca, bool(follows))
        if is_image:
            pca.seek(max(pca.seek(0, io.SEEK_END) - CHECKSUM_BYTES, 0))
            self._last_checksum = pca.read()

    def add_folder(self, name: str, stamp: Stamp) -> None:
        self._add(name, EntryKind.FOLDER, stamp, io.BytesIO())

    def add_link(self, name: str, stamp: Stamp, target: str) -> None:
        self._add(name, EntryKind.LINK, stamp, io.BytesIO(pack.checksummed(pack.name_bytes(target))))

    def finish(self) -> None:
        self._end_group()
        groups = []
        for group, body in self._groups:
            groups.append(group._replace(copy=self.size))
            self._write(pack.table_record(self.size, body))
        self._write(pack.index_and_trailer(self.size, groups))

    def _add(self, name: str, kind: EntryKind, stamp: Stamp, content: BinaryIO, leans: bool = False) -> None:
        key = pack.name_bytes(name)
        if len(key) > pack.LONGEST_NAME or 0 in key:
            raise PcaCodecError(f"a pack cannot hold the name {name!r}")
        if self._last_name is not None and key <= self._last_name:
            raise PcaCodecError(f"a pack's names must be distinct and in order, and {name!r} is not")
        self._last_name = key
        self._append(name, kind, stamp, content, leans)

    def _append(self, name: str, kind: EntryKind, stamp: Stamp, content: BinaryIO, leans: bool = False) -> None:
        size = content.seek(0, io.SEEK_END)
        content.seek(0)
        self._entries.append(Entry(name, kind, stamp, 0, size, leans))
        if len(self._entries) < pack.MOST_ENTRIES and len(self._waiting) + size < GROUP_BYTES:
            self._waiting += content.read()
        else:  # a group's last entry need not wait, however large it is
            self._end_group()
            shutil.copyfileobj(content, self._sink, _COPY_BYTES)
            self.size += size

    def _end_group(self) -> None:
        if not self._entries:
            return
        body = pack.table_body(self.size, self._entries)
        images = sum(entry.kind == EntryKind.IMAGE for entry in self._entries)
        self._groups.append((Group(self.size, 0, images, pack.name_bytes(self._entries[0].name)), body))
        self._write(pack.table_record(self.size, body) + self._waiting)
        self._entries, self._waiting = [], bytearray()

    def _write(self, data: bytes) -> None:
        self._sink.write(data)
        self.size += len(data)
