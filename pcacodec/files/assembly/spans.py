"""The recipe of a file whose samples and JPEG data lie at known offsets: every other byte is the remainder."""

import functools
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import BinaryIO, Protocol

import numpy as np

from pcacodec.files.assembly.lazy_bytes import BLOCK, FileBytes, LazyBytes, Patchwork, as_file
from pcacodec.files.assembly.parts import Parts, scratch_file
from pcacodec.files.assembly.placing import place
from pcacodec.files.assembly.stored import FRAME, Compressed, Extents, Plain, Segment, Stored, parse_stored
from pcacodec.files.assembly.tables import LARGEST, MOST_ROWS, offset_table, read_offset_table, read_table, table
from pcacodec.format.fields import Reader, damaged, number
from pcacodec.threads import map_in_threads

KIND = 3
_GROUPS_KEPT = 16  # decoded, in a hollow file: enough for the rows of tiles that a region meets


class Store(Protocol):
    """Holds compressed segments until all their lengths, and so their places, are known."""

    def keep(self, array: Compressed, segment: Segment) -> tuple[int, int]:
        """Compress a segment, in any thread. Returns its offset and length in `content`."""

    def content(self) -> LazyBytes: ...


class _Spool:
    def __init__(self, file: BinaryIO) -> None:
        self.file, self.lock = file, threading.Lock()

    def keep(self, array: Compressed, segment: Segment) -> tuple[int, int]:
        data = array.compress(segment)
        with self.lock:
            offset = self.file.tell()
            return offset, self.file.write(data)

    def content(self) -> LazyBytes:
        return FileBytes(self.file)


@dataclass(frozen=True, eq=False)
class Spans:
    arrays: Sequence[Stored]
    groups: Sequence[Extents] = field(default_factory=list)  # of JPEG blobs

    def to_bytes(self) -> bytes:
        fields = [number(KIND), *(array.to_bytes() for array in self.arrays)]
        if self.groups:
            offsets, lengths = _together(self.groups)
            counts = np.array([len(group[0]) for group in self.groups])
            fields += [number(len(counts)), table(counts), table(lengths), offset_table(offsets, lengths)]
        return b"".join(fields)

    @classmethod
    def parse(cls, reader: Reader, parts: Parts) -> "Spans":
        arrays, groups = [parse_stored(reader, raster) for raster in parts.rasters], []
        if reader.position < reader.end:
            counts = read_table(reader, reader.number())
            if not len(counts) or counts.min() < 1 or counts.sum(dtype=float) > MOST_ROWS:
                raise damaged("its recipe has an empty group of JPEG data, or too large a one")
            lengths, edges = read_table(reader, int(counts.sum())), np.cumsum(counts)[:-1]
            offsets = read_offset_table(reader, len(lengths), lengths)
            groups = list(zip(np.split(offsets, edges), np.split(lengths, edges), strict=True))
        spans = cls(arrays, groups)
        if spans.extents[1].sum(dtype=float) >= LARGEST or not spans.fit(spans.source_size(parts)):
            raise damaged("its recipe's spans overlap, or lie outside the file")
        return spans

    @property
    def compressed(self) -> list[Compressed]:
        return [array for array in self.arrays if isinstance(array, Compressed)]

    @functools.cached_property
    def extents(self) -> Extents:
        """All that is not remainder: the JPEG blobs, the lists of compressed segments, and the samples."""
        lists = [each.extents(len(array.lengths)) for array in self.compressed for each in array.entries]
        return _together([*self.groups, *lists, *(array.extents() for array in self.arrays)])

    def source_size(self, parts: Parts) -> int:
        return len(parts.remainder) + int(self.extents[1].sum())

    def gaps(self, size: int) -> Extents:
        """Before each extent in the file's order, and after the last. Many are empty."""
        offsets, lengths = self.extents
        starts = np.append(0, np.sort(offsets + lengths))
        return starts, np.append(np.sort(offsets), size) - starts

    def fit(self, size: int) -> bool:
        """Whether the extents lie apart, in a file of this size."""
        return bool(self.gaps(size)[1].min() >= 0 and self.extents[1].min(initial=1) > 0)

    def remainder_of(self, source: LazyBytes) -> LazyBytes:
        starts, lengths = self.gaps(len(source))
        starts, lengths = starts[lengths > 0], lengths[lengths > 0]
        return Patchwork(lengths, lambda gap, start, stop: source[int(starts[gap]) + start : int(starts[gap]) + stop])

    def largest_size(self, parts: Parts) -> int:
        return self.source_size(parts) + sum(array.plain_size for array in self.compressed)

    def write(self, parts: Parts, sink: BinaryIO, threads: int | None, store: Store | None = None) -> None:
        size = self.source_size(parts)
        _scatter(parts.remainder, self.gaps(size), sink)
        for group, (offsets, lengths) in enumerate(self.groups):
            blobs = parts.jpegs(group)
            if [len(blob) for blob in blobs] != lengths.tolist():
                raise damaged("its JPEG data does not fit its recipe")
            _scatter(b"".join(blobs), (offsets, lengths), sink)
        for array, raster in zip(self.arrays, parts.rasters, strict=True):
            if isinstance(array, Plain):
                array.write(raster, sink)
        if self.compressed:
            with scratch_file(sink) as spool:
                store = store or _Spool(spool)
                kept = list(self._compress(parts, store, threads))
                self._lay_out(kept, store.content(), size, sink)

    def _compress(self, parts: Parts, store: Store, threads: int | None) -> Iterator[np.ndarray]:
        """For each compressed array, the offset and length in the store of each segment that is there."""
        for array, raster in zip(self.arrays, parts.rasters, strict=True):
            if isinstance(array, Compressed):
                kept = np.zeros((len(array.lengths), 2), np.int64)
                for box in array.layout.boxes(whole_segments=True):
                    if segments := array.segments(raster, box):
                        places = map_in_threads(functools.partial(store.keep, array), segments, threads)
                        kept[[segment.number for segment in segments]] = places
                yield kept[array.lengths > 0]

    def _lay_out(self, kept: list[np.ndarray], content: LazyBytes, size: int, sink: BinaryIO) -> None:
        arrays = self.compressed
        framed_lengths = [each[:, 1] + 2 * FRAME * array.framed for array, each in zip(arrays, kept, strict=True)]
        starts = place(*_together([array.extents() for array in arrays]), np.concatenate(framed_lengths), size)
        for array, each, own in zip(arrays, kept, np.split(starts, np.cumsum([*map(len, kept)])), strict=False):
            for start, (offset, length) in zip(own.tolist(), each.tolist(), strict=True):
                data = content[offset : offset + length]
                sink.seek(start)
                sink.write(
                    length.to_bytes(FRAME, "little") + data + data[-FRAME:].rjust(FRAME) if array.framed else data
                )
            offsets, lengths, there = array.layout.offsets.flatten(), array.lengths.copy(), array.lengths > 0
            offsets[there], lengths[there] = own + FRAME * array.framed, each[:, 1]
            for position, data in _lists(array, offsets, lengths):
                sink.seek(position)
                sink.write(data)

    def hollow(self, parts: Parts) -> LazyBytes:
        (offsets, lengths), gap_lengths = self.extents, self.gaps(self.source_size(parts))[1]
        order, gap_starts = np.argsort(offsets), np.cumsum(gap_lengths) - gap_lengths
        firsts = np.cumsum([0, *(len(group[0]) for group in self.groups)])
        blobs = functools.lru_cache(_GROUPS_KEPT)(parts.jpegs)
        lists = [data for each in self.compressed for _, data in _lists(each, each.layout.offsets, each.lengths)]

        def read(piece: int, start: int, stop: int) -> bytes:
            if piece % 2 == 0:
                return parts.remainder[int(gap_starts[piece // 2]) + start : int(gap_starts[piece // 2]) + stop]
            if (extent := int(order[piece // 2])) < firsts[-1]:
                group = int(firsts.searchsorted(extent, "right")) - 1
                known = blobs(group)[extent - firsts[group] :][:1]
            else:
                known = lists[extent - firsts[-1] : extent - firsts[-1] + 1]
            return b"".join(known)[start:stop].ljust(stop - start, b"\0")

        return Patchwork(np.column_stack([gap_lengths, np.append(lengths[order], 0)]).ravel(), read)


def _together(extents: Sequence[Extents]) -> Extents:
    none = np.zeros(0, np.int64)
    return np.concatenate([none, *(each[0] for each in extents)]), np.concatenate(
        [none, *(each[1] for each in extents)]
    )


def _lists(array: Compressed, offsets: np.ndarray, lengths: np.ndarray) -> Iterator[tuple[int, bytes]]:
    """The directories' lists of these segments, and where they go."""
    for entries, values in zip(array.entries, (offsets, lengths), strict=True):
        yield from zip(entries.offsets.tolist(), entries.filled(values, array.layout.packing.big_endian), strict=True)


def _scatter(data: LazyBytes, extents: Extents, sink: BinaryIO) -> None:
    offsets, lengths = (each[extents[1] > 0] for each in extents)
    source = as_file(data, read_ahead=min(len(data), BLOCK))
    for offset, length in zip(offsets, lengths, strict=True):
        sink.seek(offset)
        for start in range(0, length, BLOCK):
            sink.write(source.read(min(BLOCK, length - start)))
