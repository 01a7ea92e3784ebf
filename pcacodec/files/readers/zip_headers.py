"""What Python's zipfile does not tell: where a member's data starts, and where the headers depend on that data."""

import struct
import zipfile
from collections.abc import Iterator, Sequence

from pcacodec.files.assembly.archives import Field, Value
from pcacodec.files.assembly.lazy_bytes import LazyBytes

# Offsets within each kind of record.
LOCAL_CHECKSUM, LOCAL_LENGTH, LOCAL_TEXTS, LOCAL_END = 14, 18, 26, 30
CENTRAL_CHECKSUM, CENTRAL_LENGTH, CENTRAL_SIZE, CENTRAL_TEXTS, CENTRAL_OFFSET, CENTRAL_END = 16, 20, 24, 28, 42, 46
END_OFFSET, END64_OFFSET, LOCATOR_OFFSET, LOCATOR_END = 16, 48, 8, 20
END64 = b"PK\6\6"
IN_ZIP64 = b"\xff" * 4  # in place of a number that a ZIP64 record holds
LOCAL_ZIP64 = b"\1\0\x10\0"  # starts a local header's ZIP64 record, which has both sizes


def data_start(source: LazyBytes, entry: zipfile.ZipInfo) -> int:
    return entry.header_offset + LOCAL_END + sum(_numbers(source, entry.header_offset + LOCAL_TEXTS, "<HH"))


def fields_of(source: LazyBytes, entries: Sequence[zipfile.ZipInfo], directory: int) -> Iterator[Field]:
    """Every checksum, stored length and offset in the headers. Positions are in the file."""
    position = directory
    for index, entry in enumerate(entries):
        yield from _local_fields(source, entry.header_offset, index)
        yield from _central_fields(source, position, index, entry.header_offset)
        position += CENTRAL_END + sum(_numbers(source, position + CENTRAL_TEXTS, "<HHH"))
    if source[position : position + 4] == END64:
        locator = position + 12 + _numbers(source, position + 4, "<Q")[0]  # the size of the rest of the record
        yield Field(position + END64_OFFSET, 8, Value.OFFSET, directory)
        yield Field(locator + LOCATOR_OFFSET, 8, Value.OFFSET, position)
        position = locator + LOCATOR_END
    if not _is_wide(source, position + END_OFFSET):
        yield Field(position + END_OFFSET, 4, Value.OFFSET, directory)


def _local_fields(source: LazyBytes, header: int, index: int) -> Iterator[Field]:
    yield Field(header + LOCAL_CHECKSUM, 4, Value.CHECKSUM, index)
    if not _is_wide(source, header + LOCAL_LENGTH):
        yield Field(header + LOCAL_LENGTH, 4, Value.LENGTH, index)
    name, extra = _numbers(source, header + LOCAL_TEXTS, "<HH")
    if extra and source[(record := header + LOCAL_END + name) : record + 4] == LOCAL_ZIP64:
        yield Field(record + 12, 8, Value.LENGTH, index)


def _central_fields(source: LazyBytes, header: int, index: int, local: int) -> Iterator[Field]:
    """The ZIP64 record starts the extra data, and has only the numbers that did not fit."""
    yield Field(header + CENTRAL_CHECKSUM, 4, Value.CHECKSUM, index)
    (name,) = _numbers(source, header + CENTRAL_TEXTS, "<H")
    wide = header + CENTRAL_END + name + 4 + 8 * _is_wide(source, header + CENTRAL_SIZE)
    for place, value, of in ((CENTRAL_LENGTH, Value.LENGTH, index), (CENTRAL_OFFSET, Value.OFFSET, local)):
        is_wide = _is_wide(source, header + place)
        yield Field(wide, 8, value, of) if is_wide else Field(header + place, 4, value, of)
        wide += 8 * is_wide


def _is_wide(source: LazyBytes, position: int) -> bool:
    return source[position : position + 4] == IN_ZIP64


def _numbers(source: LazyBytes, position: int, layout: str) -> tuple[int, ...]:
    return struct.unpack(layout, source[position : position + struct.calcsize(layout)])
