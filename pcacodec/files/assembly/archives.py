"""The recipes of files that hold other files: gzip, and ZIP as in .npz."""

import bisect
import enum
import itertools
import zlib
from collections.abc import Callable, Sequence
from typing import BinaryIO, NamedTuple

from pcacodec.errors import PcaCodecError
from pcacodec.files.assembly.lazy_bytes import Excerpt, FileBytes, LazyBytes, blocks
from pcacodec.files.assembly.parts import Parts, Recipe, scratch_file
from pcacodec.format.fields import Reader, chunk, damaged, number

KIND = 4
STORED = 0  # as a level of compression


class Value(enum.IntEnum):
    """What a field in an archive's headers says."""

    CHECKSUM = 0  # of a member
    LENGTH = 1  # of a member, as it is stored
    OFFSET = 2  # in the file, of a place in the headers


class Field(NamedTuple):
    position: int  # in the headers
    width: int  # bytes, the lowest first
    value: Value
    of: int  # the member's number, or the place


class Member(NamedTuple):
    position: int  # in the headers: the member's data goes here
    level: int  # of deflate
    remainder_size: int
    rasters: Sequence[int]  # their numbers among the archive's
    recipe: Recipe


class ArchiveRecipe(NamedTuple):
    """The remainder is each member's own, and then the headers: all of the file but its members' data."""

    members: Sequence[Member]
    fields: Sequence[Field]

    def to_bytes(self) -> bytes:
        data = [number(KIND), number(len(self.members))]
        for member in self.members:
            numbers = (member.position, member.level, member.remainder_size, len(member.rasters), *member.rasters)
            data += [*map(number, numbers), chunk(member.recipe.to_bytes())]
        return b"".join(data + [number(value) for field in self.fields for value in field])

    @classmethod
    def parse(cls, reader: Reader, parts: Parts, parse_member: Callable[[bytes, Parts], Recipe]) -> "ArchiveRecipe":
        members, fields, start = list[Member](), list[Field](), 0
        for _ in range(reader.number()):
            position, level, size = reader.number(), reader.number(), reader.number()
            rasters = [reader.number() for _ in range(reader.number())]
            if level > 9 or start + size > len(parts.remainder) or max(rasters, default=-1) >= len(parts.rasters):
                raise damaged("a member in its recipe does not fit its parts")
            own = Parts(Excerpt(parts.remainder, start, start := start + size), [parts.rasters[i] for i in rasters])
            members.append(Member(position, level, size, rasters, parse_member(reader.chunk(), own)))
        headers = len(parts.remainder) - start
        while reader.position < reader.end:
            position, width, value, of = (reader.number() for _ in Field._fields)
            most = headers if value == Value.OFFSET else len(members) - 1
            if width not in (4, 8) or position + width > headers or value >= len(Value) or of > most:
                raise damaged("a field in its recipe lies outside the file")
            fields.append(Field(position, width, Value(value), of))
        positions, used = [member.position for member in members], [i for member in members for i in member.rasters]
        if not used or positions != sorted(positions) or positions[-1] > headers or len(set(used)) < len(used):
            raise damaged("the members in its recipe are out of order")
        return cls(members, fields)

    def _split(self, parts: Parts) -> tuple[list[Parts], LazyBytes]:
        """Each member's parts, and the headers."""
        own, start = [], 0
        for member in self.members:
            remainder = Excerpt(parts.remainder, start, start := start + member.remainder_size)
            own.append(Parts(remainder, [parts.rasters[i] for i in member.rasters]))
        return own, Excerpt(parts.remainder, start, len(parts.remainder))

    def largest_size(self, parts: Parts) -> int:
        own, headers = self._split(parts)
        return len(headers) + sum(
            member.recipe.largest_size(each) for member, each in zip(self.members, own, strict=True)
        )

    def write(self, parts: Parts, sink: BinaryIO, threads: int | None) -> None:
        def put(index: int, own: Parts) -> tuple[int, int]:
            with scratch_file(sink) as file:
                self.members[index].recipe.write(own, file, threads)
                return _deflate(FileBytes(file), self.members[index].level, sink)

        self.write_around(put, parts, sink)

    def write_around(self, put: Callable[[int, Parts], tuple[int, int]], parts: Parts, sink: BinaryIO) -> None:
        """Write the headers. Between them, `put` writes a member's data, and returns its checksum and length."""
        (own, headers), start, written = self._split(parts), 0, []
        for index, member in enumerate(self.members):
            sink.writelines(blocks(Excerpt(headers, start, start := member.position)))
            written.append(put(index, own[index]))
        sink.writelines(blocks(Excerpt(headers, start, len(headers))))

        positions = [member.position for member in self.members]
        data_before = [0, *itertools.accumulate(length for _, length in written)]

        def offset_of(position: int) -> int:
            return position + data_before[bisect.bisect(positions, position)]

        for field in self.fields:
            value = offset_of(field.of) if field.value == Value.OFFSET else written[field.of][field.value]
            if value >> 8 * field.width:
                raise PcaCodecError("compressed afresh, this archive outgrows its headers; decode to another format")
            sink.seek(offset_of(field.position))
            sink.write(value.to_bytes(field.width, "little"))

    def hollow(self, parts: Parts) -> LazyBytes:
        """The member that holds the first raster stands for the archive."""
        own, _ = self._split(parts)
        first = min(range(len(own)), key=lambda i: min(self.members[i].rasters, default=len(parts.rasters)))
        return self.members[first].recipe.hollow(own[first])


def _deflate(data: LazyBytes, level: int, sink: BinaryIO) -> tuple[int, int]:
    """Returns the data's checksum, and the length that was written."""
    compressor, checksum, start = zlib.compressobj(level, wbits=-zlib.MAX_WBITS), 0, sink.tell()
    for block in blocks(data):
        checksum = zlib.crc32(block, checksum)
        sink.write(block if level == STORED else compressor.compress(block))
    sink.write(b"" if level == STORED else compressor.flush())
    return checksum, sink.tell() - start
