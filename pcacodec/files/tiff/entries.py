"""A TIFF or EXIF directory's entries, to and from bytes, with every value's type and text just as they are."""

import struct
from collections.abc import Collection
from typing import Any, BinaryIO, NamedTuple

import numpy as np

BYTE, ASCII, SHORT, LONG, RATIONAL, UNDEFINED, SIGNED_RATIONAL, LONG8, UTF8 = 1, 2, 3, 4, 5, 7, 10, 16, 129
TEXT_TYPES = (BYTE, ASCII, UNDEFINED, UTF8)
NUMBER_TYPES = {3: "u2", 4: "u4", 5: "u4", 6: "i1", 8: "i2", 9: "i4", 10: "i4", 11: "f4", 12: "f8", 16: "u8", 17: "i8"}
NUMBER_TYPES |= {13: "u4", 18: "u8"}  # pointers to directories
EXIF_IFD, GPS_IFD, INTEROP_IFD = "34665", "34853", "40965"
BELOW = {"": (EXIF_IFD, GPS_IFD), EXIF_IFD: (INTEROP_IFD,)}  # the directories that each may point to

# By code: [type, value]. A value is bytes as Latin-1 text, a list of numbers (two to a rational), or a directory.
Tags = dict[str, list[Any]]


class Dialect(NamedTuple):
    order: str  # "<" or ">"
    big: bool = False

    @classmethod
    def of(cls, start: bytes) -> "Dialect":
        return cls("<" if start[:2] == b"II" else ">", b"+" in start[2:4])

    @property
    def entry_count(self) -> struct.Struct:
        return struct.Struct(self.order + ("Q" if self.big else "H"))

    @property
    def entry(self) -> struct.Struct:
        """The code, type, count, and the value or its offset."""
        return struct.Struct(self.order + ("HHQ8s" if self.big else "HHI4s"))

    @property
    def offset(self) -> struct.Struct:
        return struct.Struct(self.order + ("Q" if self.big else "I"))

    def header(self, first_directory: int) -> bytes:
        version = struct.pack(self.order + "HHH", 43, 8, 0) if self.big else struct.pack(self.order + "H", 42)
        return (b"II" if self.order == "<" else b"MM") + version + self.offset.pack(first_directory)


def unpack_value(kind: int, content: bytes, order: str) -> str | list[float]:
    if kind in TEXT_TYPES:
        return (content.rstrip(b"\0") if kind in (ASCII, UTF8) else content).decode("latin-1")
    return np.frombuffer(content, order + NUMBER_TYPES[kind]).tolist()


def read_directory(
    file: BinaryIO, offset: int, dialect: Dialect, wanted: Collection[str] | None = None, name: str = ""
) -> Tags:
    """The `wanted` codes, or all, with EXIF's directories below. What lies outside the file is passed over."""
    room = size = file.seek(0, 2)
    if offset + dialect.entry_count.size > size:
        return {}
    file.seek(offset)
    (count,) = dialect.entry_count.unpack(file.read(dialect.entry_count.size))
    count = min(count, (size - file.tell()) // dialect.entry.size)
    tags: Tags = {}
    for number, kind, items, field in dialect.entry.iter_unpack(file.read(count * dialect.entry.size)):
        code, length = str(number), items * _item_size(kind)
        if not length or (wanted is not None and code not in wanted):
            continue
        if length > len(field):
            (start,) = dialect.offset.unpack(field)
            if start + length > size or length > room:  # values that overlap could add up to far more than the file
                continue
            file.seek(start)
            field, room = file.read(length), room - length
        value = unpack_value(kind, field[:length], dialect.order)
        if code not in (EXIF_IFD, GPS_IFD, INTEROP_IFD):
            tags[code] = [kind, value]
        elif code in BELOW.get(name, ()) and isinstance(value, list):
            tags |= {code: [LONG, below]} if (below := read_directory(file, int(value[0]), dialect, name=code)) else {}
    return tags


def pack_directory(tags: Tags, offset: int, dialect: Dialect, is_last: bool = True) -> bytes:
    """A directory to lie at an even `offset`, with its values. Unless it is the last, the next must follow it."""
    start = offset + dialect.entry_count.size + len(tags) * dialect.entry.size + dialect.offset.size
    entries, values = [], bytearray()
    for code in sorted(tags, key=int):
        kind, value = tags[code]
        if isinstance(value, dict):
            kind, content = LONG8 if dialect.big else LONG, dialect.offset.pack(start + len(values))
            values += pack_directory(value, start + len(values), dialect)
        elif isinstance(value, str):
            content = value.encode("latin-1") + b"\0" * (kind in (ASCII, UTF8))
        else:
            content = np.asarray(value, dialect.order + NUMBER_TYPES[kind]).tobytes()
        field = content
        if len(content) > dialect.offset.size:
            field = dialect.offset.pack(start + len(values))
            values += content + bytes(len(content) % 2)
        entries.append(dialect.entry.pack(int(code), kind, len(content) // _item_size(kind), field))
    link = dialect.offset.pack(0 if is_last else start + len(values))
    return b"".join([dialect.entry_count.pack(len(tags)), *entries, link, values])


def _item_size(kind: int) -> int:
    """0 for an unknown type."""
    if kind not in NUMBER_TYPES:
        return int(kind in TEXT_TYPES)
    return int(NUMBER_TYPES[kind][1]) * (2 if kind in (RATIONAL, SIGNED_RATIONAL) else 1)
