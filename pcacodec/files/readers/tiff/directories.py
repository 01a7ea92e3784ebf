"""A TIFF's directories. They are walked here, as tifffile only logs damage, may loop for ever, and takes long over a
tall stack; it then interprets one directory of each kind."""

import json
import math
import operator
import re
import struct
from array import array
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np
import tifffile

from pcacodec.errors import PcaCodecError
from pcacodec.files.assembly.lazy_bytes import LazyBytes
from pcacodec.files.readers.claims import check_claim

STK_PLANES = 33629  # MetaMorph's tag with an entry for each plane
MOST_TAGS = 4096  # in a directory: tifffile and libtiff both stop at more
DESCRIPTION, STRIPS, TILES, SUB_DIRECTORIES = 270, (273, 279), (324, 325), 330
# Without these, samples would be misread: size, depth, compression, colour, strips, tiles, palette and format.
VITAL_TAGS = {256, 257, 258, 259, 262, 266, 273, 277, 278, 279, 284, 317, 320, 322, 323, 324, 325, 338, 339, 347}
# Directories that agree in these are of one kind, and differ only in where their samples lie.
KIND_TAGS = VITAL_TAGS - {*STRIPS, *TILES, 320} | {254, 255, 292, 293, 530, 32997, 32998, STK_PLANES}
# Sizes, which are multiplied together: a list or a text in the place of one would be repeated until memory ran out.
SIZE_TAGS, INTEGER_TYPES = {256, 257, 277, 322, 323, 32997, 32998}, {1, 3, 4, 6, 8, 9, 16, 17}
TELLING_TEXT = re.compile(rb'(?im)^(?:label|macro)\b|\A.*"truncated": true')
TYPE_SIZES = {3: 2, 8: 2} | dict.fromkeys((4, 9, 11, 13), 4) | dict.fromkeys((5, 10, 12, 16, 17, 18), 8)  # else 1
_TEXT_START = 512


class TagValues(NamedTuple):
    """Where a tag's values lie."""

    position: int
    width: int
    length: int  # the number of values


class TiffDirectory(NamedTuple):
    offset: int
    kind: Hashable
    lists: tuple[TagValues | None, TagValues | None]  # of its segments' offsets and lengths


class Page(NamedTuple):
    key: tifffile.TiffPage  # the first directory of its kind
    directory: TiffDirectory
    offsets: np.ndarray  # of its strips or tiles
    lengths: np.ndarray


class DirectoryChain:
    """Every directory, each followed by its sub-directories. A chain that leaves the file or loops is refused."""

    def __init__(self, source: LazyBytes) -> None:
        self.source, self.size, start = source, len(source), source[:16]
        self.order, is_big = "<" if start[:2] == b"II" else ">", b"+" in start[2:4]
        self.count_size, self.link_size = (8, 8) if is_big else (2, 4)
        self.entry = struct.Struct(self.order + ("HHQ8s" if is_big else "HHI4s"))
        self.seen, self.kinds = set[int](), dict[Hashable, Hashable]()
        self.tag_starts = array("Q")  # of each directory, and of each value that lies outside one
        self.directories = list(self._follow(self._number(self._read(self.link_size, self.link_size)), depth=0))
        if not self.directories:
            raise PcaCodecError("this TIFF file has no pages")

    def values(self, entry: TagValues, most: int) -> np.ndarray:
        content = self._read(entry.position, min(entry.length, most) * entry.width)
        return np.frombuffer(content, f"{self.order}u{entry.width}")

    def _read(self, position: int, size: int) -> bytes:
        if position + size > self.size:
            raise PcaCodecError(f"this TIFF file is damaged or cut short, at page {len(self.seen) or 1}")
        return self.source[position : position + size]

    def _number(self, data: bytes) -> int:
        return int.from_bytes(data, "little" if self.order == "<" else "big")

    def _follow(self, offset: int, depth: int) -> Iterator[TiffDirectory]:
        while offset and not (depth and offset in self.seen):  # sub-directories are often both listed and chained
            if offset in self.seen:
                raise PcaCodecError(f"this TIFF file is damaged: after page {len(self.seen)}, its pages form a loop")
            self.seen.add(offset)
            if (tags := self._number(self._read(offset, self.count_size))) > MOST_TAGS:
                raise PcaCodecError(f"this TIFF file is damaged: page {len(self.seen)} claims {tags} tags")
            data = self._read(offset + self.count_size, tags * self.entry.size + self.link_size)
            directory, below = self._parse(offset, data[: -self.link_size])
            yield directory
            for sub_directory in self.values(below, MOST_TAGS).tolist() if below and depth < 2 else ():
                yield from self._follow(sub_directory, depth + 1)
            offset = self._number(data[-self.link_size :])

    def _parse(self, offset: int, data: bytes) -> tuple[TiffDirectory, TagValues | None]:
        kind, entries, room = list[Hashable](), dict[int, TagValues](), self.link_size
        self.tag_starts.append(offset)
        for index, (code, type, count, value) in enumerate(self.entry.iter_unpack(data), 1):
            size = count * (width := TYPE_SIZES.get(type, 1))
            if size > room:
                self.tag_starts.append(self._number(value))
            if code in SIZE_TAGS and (count != 1 or type not in INTEGER_TYPES):
                raise PcaCodecError(f"this TIFF file is damaged, in tag {code} of page {len(self.seen)}")
            if code in KIND_TAGS:
                kind.append((code, type, value[:size] if size <= room else self._read(self._number(value), size)))
            elif code in (*STRIPS, *TILES, SUB_DIRECTORIES):
                inline = offset + self.count_size + index * self.entry.size - room
                entries.setdefault(code, TagValues(inline if size <= room else self._number(value), width, count))
            elif code == DESCRIPTION and size > room:
                start = self._number(value)
                kind += TELLING_TEXT.findall(self.source[start : start + min(size, _TEXT_START)])
        offsets, lengths = (entries.get(tile) or entries.get(strip) for tile, strip in zip(TILES, STRIPS, strict=True))
        known = (*kind, *entries) if offsets and lengths else offset
        return TiffDirectory(offset, self.kinds.setdefault(known, known), (offsets, lengths)), entries.get(
            SUB_DIRECTORIES
        )


def pages_of(chain: DirectoryChain, tiff: tifffile.TiffFile) -> Iterator[Page]:
    if tiff.is_lsm:  # whose offsets wrap around, and whose lengths are those before compression
        for directory, page in zip(chain.directories, tiff.pages, strict=True):
            yield Page(page.keyframe or page.aspage(), directory, *_listed(page))
        return
    keys = dict[Hashable, tifffile.TiffPage]()
    for index, directory in enumerate(chain.directories):
        key, (offsets, lengths) = keys.get(directory.kind), directory.lists
        if key is None or key.jpegheader or not (offsets and lengths):
            key = keys[directory.kind] = interpret(tiff, directory, index)
            yield Page(key, directory, *_listed(key))
        else:
            count = len(key.dataoffsets)
            yield Page(key, directory, chain.values(offsets, count), chain.values(lengths, count))


def _listed(page: tifffile.TiffPage | tifffile.TiffFrame) -> tuple[np.ndarray, np.ndarray]:
    return np.array(page.dataoffsets, np.uint64), np.array(page.databytecounts, np.uint64)


def interpret(tiff: tifffile.TiffFile, directory: TiffDirectory, index: int) -> tifffile.TiffPage:
    if directory.offset == tiff.pages.first.offset:
        return tiff.pages.first
    tiff.filehandle.seek(directory.offset)
    return tifffile.TiffPage(tiff, index=index)


def checked(pages: list[Page]) -> list[Page]:
    """One for each plane, with just the segments that it needs. Refuses those that are not all in the file."""
    planes, facts, size = list[Page](), dict[int, tuple[int, int]](), pages[0].key.parent.filehandle.size
    for number, page in enumerate(pages, 1):
        if id(page.key) not in facts:
            _check_kind(page.key, number)
            facts[id(page.key)] = math.prod(page.key.chunked), _planes_from(page.key)
        needed, count = facts[id(page.key)]
        if (listed := min(len(page.offsets), len(page.lengths))) < needed:
            raise PcaCodecError(
                f"this TIFF file is damaged: page {number} has {listed} of its {needed} strips or tiles"
            )
        page = Page(page.key, page.directory, page.offsets[:needed], page.lengths[:needed])
        if max(map(operator.add, page.offsets.tolist(), page.lengths.tolist())) > size:
            raise PcaCodecError(f"this TIFF file is cut short, in page {number}")
        if count > 1 and int(page.offsets[0]) + count * page.key.nbytes > size:
            raise PcaCodecError(f"this TIFF file is cut short, and does not hold the {count} planes that it describes")
        planes.append(page)
        for plane in range(1, count):
            planes.append(page._replace(offsets=page.offsets.astype(np.int64) + plane * page.key.nbytes))
    check_claim(len(planes) * planes[0].key.nbytes, size)
    return planes


def _check_kind(page: tifffile.TiffPage, number: int) -> None:
    if lost := unreadable_tags(page) & VITAL_TAGS:
        raise PcaCodecError(f"this TIFF file is damaged or cut short, in tag {min(lost)} of page {number}")
    if page.dtype is None or not page.size:
        raise PcaCodecError(f"page {number} of this TIFF file is empty, or has samples of an unknown kind")
    if page.imagedepth > 1:
        raise PcaCodecError("volumetric TIFF (the ImageDepth tag) is not supported; save its slices as pages")


def _planes_from(page: tifffile.TiffPage) -> int:
    """How many planes lie in a row from a page's own on: ImageJ, MetaMorph and tifffile may list only the first."""
    count, images = 1, re.search(r"^images=(\d+)", page.description, re.MULTILINE)
    if page.is_imagej and images and page.is_final and not page.parent.pages.is_multipage:
        count = int(images[1])
    elif page.is_stk and STK_PLANES in page.tags:
        count = page.tags[STK_PLANES].count
    elif page.is_shaped and '"truncated": true' in page.description:
        count = math.prod(json.loads(page.description)["shape"]) // page.size
    if count > 1 and not page.is_final:
        raise PcaCodecError(f"this TIFF file does not hold the {count} plain planes that it describes")
    return max(count, 1)


def unreadable_tags(page: tifffile.TiffPage) -> set[int]:
    """Those in a page's directory that tifffile has passed over, as their values lie outside the file."""
    form, handle = page.parent.tiff, page.parent.filehandle
    handle.seek(page.offset)
    (count,) = struct.unpack(form.tagnoformat, handle.read(form.tagnosize))
    entries = struct.iter_unpack(f"{form.byteorder}H{form.tagsize - 2}x", handle.read(count * form.tagsize))
    return {code for (code,) in entries if code not in page.tags}
