"""Finding the frames in a blob, by their marker segments. Nothing here looks at entropy-coded data but to skip it."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

_START = b"\xff\xd8\xff"
_SEGMENT = re.compile(rb"[^\xff]*+\xff++([\xc0-\xcf\xda-\xfe])(..)", re.DOTALL)  # decoders skip stray bytes
_END_OF_SCAN = re.compile(rb"\xff[^\x00\xd0-\xd7]")
_SEQUENTIAL, _PROGRESSIVE, _APPLICATION = (0xC0, 0xC1), 0xC2, range(0xE0, 0xF0)
_HUFFMAN, _SCAN, _QUANTIZATION, _RESTARTS = 0xC4, 0xDA, 0xDB, 0xDD
_AC = 0x10  # added to the number of a Huffman table
_MOST_SCANS = 64  # each is a pass over the blocks, however few bytes it has
_DEEPEST = 2  # a thumbnail in a preview in a file


class Component(NamedTuple):
    across: int  # blocks in a unit, which T.81 calls an MCU
    down: int
    steps: tuple[int, ...]  # of the quantizer, in zigzag order


class Scan(NamedTuple):
    start: int  # of its entropy-coded data in the blob
    end: int
    components: tuple[int, ...]
    codes: tuple[bytes, ...]  # the DC and the AC table of each component, as a DHT segment gives them
    first: int  # coefficient, in zigzag order
    last: int
    refines: bool  # adds one bit to what earlier scans gave
    shift: int  # low bits that are left to later scans
    interval: int  # units between restart markers, or 0


class Frame(NamedTuple):
    """One image."""

    height: int
    width: int
    components: tuple[Component, ...]
    scans: tuple[Scan, ...]

    def extent(self, down: int = 1, across: int = 1) -> tuple[int, int]:
        """Rows and columns of units or, given a component's sampling, of its blocks that hold any of the image."""
        tallest, widest = max(each.down for each in self.components), max(each.across for each in self.components)
        return -(-self.height * down // (8 * tallest)), -(-self.width * across // (8 * widest))

    @property
    def blocks(self) -> int:
        rows, columns = self.extent()
        return rows * columns * sum(each.down * each.across for each in self.components)


@dataclass
class Tables:
    """The tables in force, by number."""

    codes: dict[int, bytes] = field(default_factory=dict)
    steps: dict[int, tuple[int, ...]] = field(default_factory=dict)

    def define(self, marker: int, body: bytes) -> None:
        """Take every whole table from a segment."""
        position = 0
        while marker in (_HUFFMAN, _QUANTIZATION) and position < len(body):
            name, start = body[position], position + 1
            position = start + (16 + sum(body[start : start + 16]) if marker == _HUFFMAN else 128 if name > 15 else 64)
            if position > len(body):
                return
            if marker == _HUFFMAN:
                self.codes[name] = body[start:position]
            else:
                self.steps[name & 15] = struct.unpack_from(">64H" if name > 15 else "64B", body, start)


def read_tables(*streams: bytes) -> Tables:
    """The tables that abbreviated streams define, the later overriding the earlier."""
    tables = Tables()
    for stream in streams:
        for marker, start, stop, _ in _segments(stream, 2, len(stream)):
            tables.define(marker, stream[start:stop])
    return tables


def find_frames(
    blob: bytes, tables: Tables, position: int = 0, end: int | None = None, depth: int = 0
) -> Iterator[Frame]:
    """Every Huffman-coded DCT image, with those inside application segments. The time is linear in the blob's size."""
    end = len(blob) if end is None else end
    while (position := blob.find(_START, position, end)) >= 0:
        position += 2
        image = _FrameReader(Tables(dict(tables.codes), dict(tables.steps)))
        for marker, start, stop, following in _segments(blob, position, end):
            if marker not in _APPLICATION:
                image.read(marker, blob[start:stop], stop, following)
            elif depth < _DEEPEST:
                yield from find_frames(blob, tables, start, stop, depth + 1)
            position = following
        if image.scans:
            yield Frame(*image.size, image.components, tuple(image.scans))


def _segments(blob: bytes, position: int, end: int) -> Iterator[tuple[int, int, int, int]]:
    """Each segment's marker, where its body starts and stops, and where any entropy-coded data after it stops."""
    while found := _SEGMENT.match(blob, position, end):
        marker, start = found[1][0], found.end()
        position = stop = start - 2 + int.from_bytes(found[2])
        if not start <= stop <= end:
            return
        if marker == _SCAN:
            position = following.start() if (following := _END_OF_SCAN.search(blob, stop, end)) else end
        yield marker, start, stop, position


class _FrameReader:
    """Gathers one frame from its segments, passing over any that it cannot use."""

    def __init__(self, tables: Tables) -> None:
        self.size = 0, 0
        self.components: tuple[Component, ...] = ()
        self.scans: list[Scan] = []
        self._tables, self._interval, self._progressive = tables, 0, False
        self._described = b""  # three bytes to a component: its name, sampling and quantization table

    def read(self, marker: int, body: bytes, stop: int, following: int) -> None:
        self._tables.define(marker, body)
        if marker == _RESTARTS:
            self._interval = int.from_bytes(body[:2])
        elif marker in (*_SEQUENTIAL, _PROGRESSIVE) and not self._described:
            self._read_frame_header(body, marker == _PROGRESSIVE)
        elif marker == _SCAN and self._described and len(self.scans) < _MOST_SCANS:
            self._read_scan_header(body, stop, following)

    def _read_frame_header(self, body: bytes, progressive: bool) -> None:
        size = int.from_bytes(body[1:3]), int.from_bytes(body[3:5])
        factors = [factor for sampling in body[7::3] for factor in divmod(sampling, 16)]
        if len(body) in (9, 12, 15, 18) and min(size) > 0 and all(1 <= factor <= 4 for factor in factors):
            self.size, self._described, self._progressive = size, body[6:], progressive

    def _read_scan_header(self, body: bytes, start: int, end: int) -> None:
        if len(body) not in (6, 8, 10, 12):
            return
        components = tuple(self._described[::3].find(name) for name in body[1:-3:2])
        first, last, bits = body[-3:] if self._progressive else (0, 63, 0)
        allowed = not self._progressive or first == last == 0 or (0 < first <= last < 64 and len(components) == 1)
        if not allowed or min(components) < 0:
            return
        names = [name for both in body[2:-3:2] for name in (both >> 4, _AC + (both & 15))]
        codes = tuple(self._tables.codes.get(name, b"") for name in names)
        self.scans.append(Scan(start, end, components, codes, first, last, bits > 15, bits & 15, self._interval))
        self.components = self.components or tuple(
            Component(sampling >> 4, sampling & 15, self._tables.steps.get(table, (1,) * 64))
            for sampling, table in zip(self._described[1::3], self._described[2::3], strict=True)
        )
