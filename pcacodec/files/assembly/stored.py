"""An array in a file: its layout, and what else must be known to write it back."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

import numpy as np

from pcacodec.errors import PcaCodecError
from pcacodec.files.assembly.compression import Compression
from pcacodec.files.assembly.packing import Packing
from pcacodec.files.assembly.sample_layout import COLUMNS, ROWS, SAMPLES, UNUSED, Box, SampleLayout, grid_of
from pcacodec.files.assembly.tables import LARGEST, MOST_ROWS, offset_table, read_offset_table, read_table, table
from pcacodec.format.fields import Reader, damaged, number
from pcacodec.image.axes import ORDER
from pcacodec.image.raster import Raster

FRAME = 4  # bytes: a cloud-optimised GeoTIFF puts a segment's length before it, and its last bytes again after it
LARGEST_PADDED_SEGMENT = 1 << 28  # bytes
_FEW_SEGMENTS = 32  # to a page: one that has to move would leave a large hole. Among more, each may grow a little.
_SLACK = 1.05
_CLOSE = 1.2  # about what the slowest compressors gain on the usual ones
_LETTERS = UNUSED + ORDER
_COMPRESSED, _TILED, _FRAMED = 1, 2, 4

Extents = tuple[np.ndarray, np.ndarray]  # offsets and lengths


class Entries(NamedTuple):
    """Where a TIFF's directories list one number for each segment."""

    offsets: np.ndarray  # of each directory's list. All the lists are equally long.
    widths: np.ndarray  # bytes to a number

    def extents(self, segments: int) -> Extents:
        return self.offsets, self.widths * (segments // len(self.offsets))

    def filled(self, values: np.ndarray, big_endian: int) -> Iterator[bytes]:
        for width, row in zip(self.widths.tolist(), values.reshape(len(self.offsets), -1), strict=True):
            if width < 8 and row.max() >> 8 * width:
                raise PcaCodecError("compressed afresh, this TIFF outgrows its directories; decode to another format")
            yield row.astype(f"{'>' if big_endian else '<'}u{width}").tobytes()


class Segment(NamedTuple):
    number: int  # in the flat order of `SampleLayout.offsets`
    pixels: np.ndarray  # (rows, columns, samples), without padding


@dataclass(frozen=True, eq=False)
class Plain:
    """Uncompressed samples, which come back byte for byte."""

    layout: SampleLayout
    framed: bool = False

    def to_bytes(self) -> bytes:
        layout = self.layout
        offsets = offset_table(layout.offsets, layout.segment_bytes)
        return _describe(layout, _FRAMED * self.framed) + offsets

    def extents(self) -> Extents:
        return self.layout.extents()

    def write(self, raster: Raster, sink: BinaryIO) -> None:
        layout = self.layout
        for box in layout.boxes(whole_segments=False):
            stored = layout.read(raster, box)
            for across, columns, part in layout.cut(box[COLUMNS], COLUMNS):
                data = layout.packing.pack(stored[:, :, :, part]).data.cast("B")
                for offset, start, stop in layout.runs(box, across, columns):
                    sink.seek(offset)
                    sink.write(data[start:stop])
        if self.framed:
            for end in (layout.offsets[layout.offsets > 0] + layout.segment_bytes).tolist():
                sink.seek(end - FRAME)
                sink.write(sink.read(FRAME))


@dataclass(frozen=True, eq=False)
class Compressed:
    """A TIFF's segments, which come back compressed afresh."""

    layout: SampleLayout
    compression: Compression
    lengths: np.ndarray  # of the source's segments, flat. One of 0 is left out.
    offset_entries: Entries
    length_entries: Entries
    tiled: bool  # the last rows are padded too
    framed: bool = False

    def to_bytes(self) -> bytes:
        flags = _COMPRESSED | _TILED * self.tiled | _FRAMED * self.framed
        numbers = b"".join(map(number, (*self.compression, len(self.offset_entries.offsets))))
        entries = [offset_table(offsets) + table(widths) for offsets, widths in self.entries]
        segments = table(self.lengths) + offset_table(self.layout.offsets, self.lengths)
        return b"".join([_describe(self.layout, flags), numbers, segments, *entries])

    @property
    def entries(self) -> tuple[Entries, Entries]:
        return self.offset_entries, self.length_entries

    @property
    def plain_size(self) -> int:
        """Of the segments that are there, before compression."""
        return int(np.count_nonzero(self.lengths)) * self.layout.segment_bytes

    def extents(self) -> Extents:
        """The segments with their frames."""
        there, margin = self.lengths > 0, FRAME * self.framed
        return self.layout.offsets.ravel()[there] - margin, self.lengths[there] + 2 * margin

    def segments(self, raster: Raster, box: Box) -> list[Segment]:
        layout = self.layout
        stored, (_, high, wide) = layout.read(raster, box), layout.offsets.shape
        places = itertools.product(layout.cut(box[ROWS], ROWS), layout.cut(box[COLUMNS], COLUMNS))
        found = [
            Segment((int(sheet) * high + down) * wide + across, stored[where][rows, columns])
            for (down, _, rows), (across, _, columns) in places
            for where, sheet in np.ndenumerate(layout.sheets(box))
        ]
        return [segment for segment in found if self.lengths[segment.number]]

    def compress(self, segment: Segment) -> bytes:
        """Other compressors are tried on a segment that has outgrown its place: one always, and more if it is close."""
        is_few = len(self.lengths) <= _FEW_SEGMENTS * len(self.offset_entries.offsets)
        attempts, room = self.attempts(segment.pixels), self.lengths[segment.number] * (1 if is_few else _SLACK)
        data = next(attempts)
        while len(data) > room and (other := next(attempts, None)):
            if len(data := min(data, other, key=len)) > room * _CLOSE:
                break
        return data

    def attempts(self, pixels: np.ndarray, hasty: bool = False) -> Iterator[bytes]:
        rows, columns = self.layout.tile[0] if self.tiled else len(pixels), self.layout.tile[1]
        if pixels.shape[:2] != (rows, columns):
            pixels = np.pad(pixels, [(0, rows - len(pixels)), (0, columns - pixels.shape[1]), (0, 0)])
        return self.compression.attempts(pixels, self.layout.packing, hasty)


Stored = Plain | Compressed


def _describe(layout: SampleLayout, flags: int) -> bytes:
    letters = sum(_LETTERS.index(letter) * len(_LETTERS) ** place for place, letter in enumerate(layout.letters))
    tile = [side * (side != whole) for side, whole in zip(layout.tile, layout.sides[ROWS:SAMPLES], strict=True)]
    return b"".join(map(number, (flags, letters, *tile))) + layout.packing.to_bytes()


def parse_stored(reader: Reader, raster: Raster) -> Stored:
    flags, code = reader.number(), reader.number()
    letters = "".join(_LETTERS[code // len(_LETTERS) ** place % len(_LETTERS)] for place in range(5))
    sizes = dict(zip(ORDER, raster.shape, strict=True))
    if flags >> 3 or any(letters.count(a) not in ((1,) if a in "YX" or sizes[a] > 1 else (0, 1)) for a in ORDER):
        raise damaged("its recipe does not fit its array")
    sides = tuple(sizes.get(letter, 1) for letter in letters)
    tile = (reader.number() or sides[ROWS], reader.number() or sides[COLUMNS])
    packing, grid = Packing.parse(reader, raster.dtype), grid_of(sides, tile)
    size, count = tile[0] * packing.row_bytes(tile[1], sides[SAMPLES], raster.dtype), math.prod(grid)
    if not can_lay_out(sides, tile, size):
        raise damaged("its recipe has too many segments, or too large ones")
    if not flags & _COMPRESSED:
        offsets = read_offset_table(reader, count, size).reshape(grid)
        return Plain(SampleLayout(letters, sides, raster.dtype, packing, tile, offsets), bool(flags & _FRAMED))
    compression, lists = Compression(reader.number(), reader.number()), reader.number()
    if not (compression.suits(packing, raster.dtype, sides[SAMPLES]) and lists and count % lists == 0):
        raise damaged("its recipe compresses samples in a way that is not known")
    lengths = read_table(reader, count)
    layout = SampleLayout(
        letters, sides, raster.dtype, packing, tile, read_offset_table(reader, count, lengths).reshape(grid)
    )
    entries = [Entries(read_offset_table(reader, lists), read_table(reader, lists)) for _ in range(2)]
    if not all(np.isin(each.widths, (2, 4, 8)).all() for each in entries):
        raise damaged("its recipe lists segments in numbers of an unknown size")
    return Compressed(layout, compression, lengths, entries[0], entries[1], bool(flags & _TILED), bool(flags & _FRAMED))


def can_lay_out(sides: tuple[int, ...], tile: tuple[int, int], segment_bytes: int) -> bool:
    """Whether a recipe may describe this grid: its tables and its padding must take bounded memory."""
    grid = grid_of(sides, tile)
    is_padded = tile[0] > sides[ROWS] or tile[1] > sides[COLUMNS]
    short_rows = grid[0] * sides[ROWS] if sides[COLUMNS] % tile[1] else 0
    largest = LARGEST_PADDED_SEGMENT if is_padded else LARGEST
    return math.prod(grid) <= MOST_ROWS and short_rows <= 4 * MOST_ROWS and segment_bytes < largest
