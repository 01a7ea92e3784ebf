"""Files that hold files: gzip around one, and the ZIP of arrays that NumPy calls .npz."""

import bisect
import contextlib
import functools
import gzip
import itertools
import struct
import weakref
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import IO, NamedTuple

from pcacodec.errors import PcaCodecError
from pcacodec.files.assembly.archives import STORED, ArchiveRecipe, Field, Member, Value
from pcacodec.files.assembly.lazy_bytes import BLOCK, Excerpt, FileBytes, LazyBytes, as_file, blocks, joined
from pcacodec.files.assembly.parts import Parts, scratch_file
from pcacodec.files.assembly.recipes import Whole
from pcacodec.files.contents import Array, Contents, Dissection, KeptAsBytesError
from pcacodec.files.readers import ReadContents, zip_headers
from pcacodec.files.readers.locating import Comparer, dissect_plain
from pcacodec.files.readers.npy import find_array, likelier_axes
from pcacodec.format.parts import Role

USUAL_LEVEL = 6
GZIP_LEVELS = {b"\2": 9, b"\4": 1}  # by the byte of a gzip header that says how hard its writer tried
_EXTRA, _NAME, _COMMENT, _HEADER_CHECKSUM = 4, 8, 16, 2  # in a gzip header
_SIZES_FOLLOW = 8  # among a ZIP member's flags


class _Packed(NamedTuple):
    """A member of an archive."""

    start: int  # of its data, as the archive holds it
    stop: int
    level: int
    content: LazyBytes


def read_gzip(source: LazyBytes, axes: str | None, read: ReadContents) -> Contents:
    (content,) = _inflated([gzip.GzipFile(fileobj=as_file(source))])
    inner = read(content, axes)

    def dissect(contents: Contents) -> Dissection:
        if source[-8:] != struct.pack("<II", _checksum(content), len(content) % 2**32):
            raise KeptAsBytesError("it is a gzip file of several parts, which an index may point into")
        start, member = _gzip_header_size(source[:BLOCK]), inner.dissect(contents)
        if member.jpegs or not member.identical or member.reason:
            raise KeptAsBytesError("the image inside this gzip file is compressed too")
        level = GZIP_LEVELS.get(source[8:9], USUAL_LEVEL)
        packed = _Packed(start, len(source) - 8, level, content)
        return _dissect(source, [packed], [member], member.arrays, [Field(packed.stop, 4, Value.CHECKSUM, 0)])

    return replace(inner, dissect=dissect)


def _gzip_header_size(start: bytes) -> int:
    flags, size = start[3], 10
    if flags & _EXTRA:
        size += 2 + int.from_bytes(start[10:12], "little")
    for text in (_NAME, _COMMENT):
        size = start.index(0, size) + 1 if flags & text else size
    return size + 2 * bool(flags & _HEADER_CHECKSUM)


def _inflated(streams: Iterable[IO[bytes] | gzip.GzipFile]) -> list[LazyBytes]:
    """All of each stream. If they are long, they are held in a temporary file for as long as they are used."""
    edges = [0]
    with contextlib.ExitStack() as on_failure:
        file = on_failure.enter_context(scratch_file())
        for stream in streams:
            with stream:
                while block := stream.read(BLOCK):
                    file.write(block)
            edges.append(file.tell())
        content = FileBytes(file)
        weakref.finalize(content, on_failure.pop_all().close)
    return [Excerpt(content, start, stop) for start, stop in itertools.pairwise(edges)]


def _checksum(content: LazyBytes) -> int:
    return functools.reduce(lambda checksum, block: zlib.crc32(block, checksum), blocks(content), 0)


def read_npz(source: LazyBytes, axes: str | None) -> Contents:
    """The first of the arrays with the most samples is the main one. The others, such as labels, always stay exact."""
    with zipfile.ZipFile(as_file(source)) as archive:
        entries, directory, members = archive.infolist(), archive.start_dir, list(_members(source, archive))
    found = {index: array for index, member in enumerate(members) if (array := _image_in(member.content))}
    if not found:
        raise PcaCodecError("this .npz file holds no array of 2 to 4 axes of numbers")
    order = sorted(found, key=lambda index: -found[index].blank.samples.size)
    main = find_array(members[order[0]].content, axes) if axes else found[order[0]]
    if len(members) > 1:
        main = main._replace(blank=replace(main.blank, measured=True))

    def dissect(contents: Contents) -> Dissection:
        if any(entry.flag_bits & _SIZES_FOLLOW or entry.compress_type > zipfile.ZIP_DEFLATED for entry in entries):
            raise KeptAsBytesError("it is not laid out as NumPy writes a file")
        arrays = dict(zip(order, contents.arrays, strict=True))
        inner = [
            dissect_plain(member.content, replace(contents, arrays=[arrays[index]]))
            if index in arrays
            else Dissection(Whole(), member.content)
            for index, member in enumerate(members)
        ]
        return _dissect(
            source, members, inner, contents.arrays, list(zip_headers.fields_of(source, entries, directory))
        )

    left_out = [f"only its array {entries[order[0]].filename.removesuffix('.npy')} was read"] * (len(members) > 1)
    return Contents([main, *(found[index]._replace(role=Role.OTHER) for index in order[1:])], dissect, None, left_out)


def _image_in(content: LazyBytes) -> Array | None:
    """One option cannot name the axes of several arrays, so each takes the likeliest."""
    try:
        array = find_array(content, None)
    except (PcaCodecError, ValueError):
        return None
    others = likelier_axes(array.blank)
    return find_array(content, others[0] if array.blank.samples.shape[0] <= 4 else others[-1]) if others else array


def _members(source: LazyBytes, archive: zipfile.ZipFile) -> Iterator[_Packed]:
    entries = archive.infolist()
    inflated = iter(_inflated(archive.open(entry) for entry in entries if entry.compress_type != zipfile.ZIP_STORED))
    for entry in entries:
        stop = (start := zip_headers.data_start(source, entry)) + entry.compress_size
        if entry.compress_type == zipfile.ZIP_STORED:
            yield _Packed(start, stop, STORED, Excerpt(source, start, stop))
        else:
            yield _Packed(start, stop, USUAL_LEVEL, next(inflated))


def _dissect(
    source: LazyBytes,
    packed: Sequence[_Packed],
    inner: Sequence[Dissection],
    arrays: Sequence[Array],
    fields: list[Field],
) -> Dissection:
    """`fields` have positions in the file, and are given positions in the headers alone."""
    edges = [0, *(edge for member in packed for edge in (member.start, member.stop)), len(source)]
    if edges != sorted(edges):
        raise KeptAsBytesError("its members are out of order")
    numbers = {id(array.raster): number for number, array in enumerate(arrays)}
    stops, before = edges[2:-1:2], [0, *itertools.accumulate(member.stop - member.start for member in packed)]

    def in_headers(position: int) -> int:
        return position - before[bisect.bisect(stops, position)]

    def numbers_of(own: Dissection) -> list[int]:
        return [numbers[id(array.raster)] for array in own.arrays]

    members = [
        Member(in_headers(member.stop), member.level, len(own.remainder), numbers_of(own), own.steps)
        for member, own in zip(packed, inner, strict=True)
    ]
    fields = [
        Field(in_headers(position), width, value, in_headers(of) if value == Value.OFFSET else of)
        for position, width, value, of in fields
    ]

    def check(parsed: ArchiveRecipe, parts: Parts) -> None:
        def put(index: int, own: Parts) -> tuple[int, int]:
            member = packed[index]
            with Comparer(member.content) as content:
                parsed.members[index].recipe.write(own, content, 1)
            sink.writelines(blocks(Excerpt(source, member.start, member.stop)))
            return _checksum(member.content), member.stop - member.start

        with Comparer(source) as sink:
            parsed.write_around(put, parts, sink)

    headers = [Excerpt(source, start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]
    remainder = joined([*(own.remainder for own in inner), *headers])
    identical = all(member.level == STORED for member in packed)
    return Dissection(ArchiveRecipe(members, fields), remainder, check, arrays, identical=identical)
