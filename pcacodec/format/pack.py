"""The records of a pack: a folder in one file (docs/format/pack.md)."""

import enum
import struct
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pcacodec.atomic import Stamp
from pcacodec.errors import DamagedFileError, PcaCodecError
from pcacodec.format.fields import Data, Reader, damaged, number
from pcacodec.format.signature import PACK

MOST_ENTRIES = 256  # in a group
LONGEST_NAME = 4095  # bytes: no system takes a longer path

_TABLE_MARK, _INDEX_MARK = b"\x9cTAB", b"\x9cIDX"
_RECORD = struct.Struct("<4sQI")  # mark, its own position, the body's length
_CHECKSUM = struct.Struct("<I")
_TRAILER = struct.Struct("<Q")  # the index's position
_ROW = np.dtype([("kind", "u1"), ("permissions", "<u2"), ("time", "<i8"), ("size", "<u8")])
_INDEX_ROW = np.dtype([("table", "<u8"), ("copy", "<u8"), ("images", "<u2")])
_LARGEST_TABLE = MOST_ENTRIES * (_ROW.itemsize + LONGEST_NAME + 1)
_LARGEST_ENTRY = 1 << 54  # so that a group's sizes add up within 63 bits
_LATEST_TIME = (1 << 63) - 1


class EntryKind(enum.IntEnum):
    IMAGE = 0  # a .pca file that holds an image
    FILE = 1  # a .pca file that holds any other file
    FOLDER = 2
    LINK = 3
    MODEL = 4


_LEANING_IMAGE = 5  # a row's kind for an image that leans on the image before


class Entry(NamedTuple):
    name: str  # with / between folders; empty for the model and for the packed folder itself
    kind: EntryKind
    stamp: Stamp
    start: int
    size: int
    leans: bool = False


class Group(NamedTuple):
    """A row of the index."""

    table: int  # the position of the table that its entries follow
    copy: int  # and of that table's copy
    images: int
    first_name: bytes


def name_bytes(name: str) -> bytes:
    """Entries are in the order of these. A name that is not UTF-8 keeps its bytes."""
    return name.encode("utf-8", "surrogateescape")


def name_text(name: bytes) -> str:
    return name.decode("utf-8", "surrogateescape")


def is_pack(data: Data) -> bool:
    """By its start or, as that may be damaged, by its end."""
    return data[: len(PACK)] == PACK or _index_body(data) is not None


def checksummed(content: bytes) -> bytes:
    return content + _CHECKSUM.pack(zlib.crc32(content))


def without_checksum(data: bytes) -> bytes | None:
    content = data[: -_CHECKSUM.size]
    return content if checksummed(content) == data else None


def _record(mark: bytes, position: int, body: bytes) -> bytes:
    return checksummed(_RECORD.pack(mark, position, len(body)) + body)


def _body(data: Data, mark: bytes, position: int) -> bytes | None:
    """Of a sound record. As each states its position, those of a pack within a pack are not taken for ours."""
    if not 0 <= position <= len(data) - _RECORD.size:
        return None
    found, stated, size = _RECORD.unpack(data[position : position + _RECORD.size])
    end = position + _RECORD.size + size + _CHECKSUM.size
    if (found, stated) != (mark, position) or end > len(data):
        return None
    record = without_checksum(data[position:end])
    return record and record[_RECORD.size :]


def table_body(position: int, entries: Sequence[Entry]) -> bytes:
    """For the group that starts at `position`. Each byte of the rows is a column of its own, as most are constant."""
    times = [max(-_LATEST_TIME, min(entry.stamp.modified_ns, _LATEST_TIME)) for entry in entries]
    kinds = [_LEANING_IMAGE if entry.leans else entry.kind for entry in entries]
    rows = np.array(
        [(kind, entry.stamp.permissions, 0, entry.size) for kind, entry in zip(kinds, entries, strict=True)], _ROW
    )
    rows["time"] = np.diff(np.array([0, *times], np.int64))
    names = b"\0".join(name_bytes(entry.name) for entry in entries)
    columns = rows.view(np.uint8).reshape(len(rows), -1).T.tobytes()
    return number(position) + number(len(rows)) + zlib.compress(columns + names, 9, -zlib.MAX_WBITS)


def table_record(position: int, body: bytes) -> bytes:
    return _record(_TABLE_MARK, position, body)


class EntryTable:
    """The entries of one group. They stay in arrays until they are asked for."""

    def __init__(self, body: bytes) -> None:
        reader = Reader(body)
        self.position, count = reader.number(), reader.number()
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        try:
            content = inflater.decompress(reader.rest(), _LARGEST_TABLE)
        except zlib.error:
            content = b""
        split = count * _ROW.itemsize
        self._names = content[split:]
        if not (inflater.eof and count <= MOST_ENTRIES and len(content) >= split and self._names.count(0) == count - 1):
            raise damaged("a table of its entries is invalid")
        self._rows = np.frombuffer(content, np.uint8, split).reshape(-1, count).T.copy().view(_ROW)[:, 0]
        if self._rows["size"].max() > _LARGEST_ENTRY:
            raise damaged("an entry is too long")
        if self._rows["kind"].max() > _LEANING_IMAGE:
            raise PcaCodecError("the pack needs a newer pcacodec: it has an unknown kind of entry")
        first = self.position + _RECORD.size + len(body) + _CHECKSUM.size
        self.starts = np.cumsum([first, *self._rows["size"].tolist()])  # and the last one's end
        self.kinds = np.where(self._rows["kind"] == _LEANING_IMAGE, EntryKind.IMAGE, self._rows["kind"])
        self.images = np.flatnonzero(self.kinds == EntryKind.IMAGE)

    @classmethod
    def at(cls, data: Data, position: int) -> "EntryTable | None":
        body = _body(data, _TABLE_MARK, position)
        try:
            return None if body is None else cls(body)
        except (DamagedFileError, OverflowError):
            return None

    @property
    def names(self) -> list[str]:
        return name_text(self._names).split("\0")

    def entries(self) -> list[Entry]:
        times = np.cumsum(self._rows["time"]).tolist()
        columns = zip(self.names, self.kinds.tolist(), self._rows.tolist(), times, self.starts.tolist(), strict=False)
        return [
            Entry(
                name,
                EntryKind(kind),
                Stamp.safe(time, permissions, kind == EntryKind.FOLDER),
                start,
                size,
                stored != kind,
            )
            for name, kind, (stored, permissions, _, size), time, start in columns
        ]

    def kind(self, row: int) -> int:
        return self.kinds.item(row)


def index_and_trailer(position: int, groups: Sequence[Group]) -> bytes:
    rows = np.array([group[:3] for group in groups], _INDEX_ROW)
    body = number(len(groups)) + rows.tobytes() + b"".join(group.first_name + b"\0" for group in groups)
    return _record(_INDEX_MARK, position, body) + _TRAILER.pack(position)


def _index_body(data: Data) -> bytes | None:
    end = len(data) - _TRAILER.size
    position = _TRAILER.unpack(data[end:])[0] if end > 0 else -1
    body = _body(data, _INDEX_MARK, position)
    return body if body and position + _RECORD.size + len(body) + _CHECKSUM.size == end else None


def read_index(data: Data) -> list[Group] | None:
    """None if it is damaged or cut off."""
    if (body := _index_body(data)) is None:
        return None
    reader = Reader(body)
    rows = np.frombuffer(reader.take(reader.number() * _INDEX_ROW.itemsize), _INDEX_ROW).tolist()
    names = reader.rest().split(b"\0")[:-1]
    if len(names) != len(rows):
        return None
    return [Group(*row, name) for row, name in zip(rows, names, strict=True)]  # type: ignore[call-arg]


def search_groups(data: Data) -> list[Group]:
    """Make the index anew from every sound table, the copies included."""
    groups = {
        table.position: Group(table.position, position, len(table.images), name_bytes(table.names[0]))
        for position, table in _tables(data)
    }
    return sorted(groups.values())


def _tables(data: Data) -> Iterator[tuple[int, EntryTable]]:
    position = 0
    while (position := data.find(_TABLE_MARK, position)) >= 0:
        if (table := EntryTable.at(data, position)) is not None:
            yield position, table
        position = min(int(table.starts[-1]), len(data)) if table and table.position == position else position + 1
