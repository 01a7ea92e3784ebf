"""Which of a TIFF's samples leave it, and proving that those to be compressed afresh come back."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pcacodec.files.assembly.compression import FAX_3, Compression
from pcacodec.files.assembly.lazy_bytes import LazyBytes
from pcacodec.files.assembly.spans import Spans
from pcacodec.files.assembly.stored import FRAME, Compressed, Entries, Extents, Plain, Segment, Stored
from pcacodec.files.contents import Array, Contents, Dissection, KeptAsBytesError, reading
from pcacodec.files.readers.locating import dissect_spans, limited
from pcacodec.files.readers.rasters import PlainRaster
from pcacodec.files.readers.tiff.directories import STRIPS, DirectoryChain
from pcacodec.files.readers.tiff.storage import Storage
from pcacodec.files.readers.tiff.tags import JPEG_COMPRESSIONS
from pcacodec.format.parts import Role

FAX_3_OPTIONS = 292
GDAL_FRAMES = b"BLOCK_LEADER=SIZE_AS_UINT4\nBLOCK_TRAILER=LAST_4_BYTES_REPEATED"  # in the text after a COG's header
LARGEST_BLOB = 1 << 26  # bytes: JPEG data is coded in memory, and Hamamatsu's slides are one strip
SMALL_SHARE = 50  # compressed extras under this share of a file stay in it, so that it comes back byte for byte
MOST_GROWTH = 1.5  # of data that LZW cannot compress


class _Taken(NamedTuple):
    array: Array
    storage: Storage
    stored: Stored


def dissect_tiff(chain: DirectoryChain, storages: Sequence[Storage], is_all: bool, contents: Contents) -> Dissection:
    """Other pages may be unreadable, or overlap. They then stay in the remainder, if no byte is to change."""
    pairs = list(zip(contents.arrays, storages, strict=True))
    try:
        dissection = _dissect(chain, pairs)
    except KeptAsBytesError:
        dissection, is_all = _dissect(chain, pairs[:1]), False
    if not (is_all or dissection.identical):
        raise KeptAsBytesError("some of its pages cannot be followed, and might share their data with the others")
    return dissection


def _dissect(chain: DirectoryChain, pairs: list[tuple[Array, Storage]]) -> Dissection:
    source, taken, jpegs = chain.source, list[_Taken](), list[tuple[bytes, Extents]]()
    for array, storage in pairs:
        try:
            if all(key.compression in JPEG_COMPRESSIONS for key in storage.keys):
                jpegs += list(_jpegs(storage))
            else:
                taken.append(_Taken(array, storage, _stored(array, storage)))
        except KeptAsBytesError:
            if array.role == Role.IMAGE:
                raise
    compressed = [each for each in taken if isinstance(each.stored, Compressed)]
    has_main = any(each.array.role == Role.IMAGE for each in compressed)
    is_small = sum(int(each.storage.lengths.sum()) for each in compressed) * SMALL_SHARE < len(source)
    # A COG's segments must stay in order and together, so they can change size only if they all may move.
    is_pinned = any(each.stored.framed for each in compressed) and len(compressed) < len(pairs)
    if has_main and is_pinned:
        raise KeptAsBytesError("it is a cloud-optimised GeoTIFF with parts that cannot move")
    if is_pinned or (is_small and not has_main):
        taken, compressed = [each for each in taken if isinstance(each.stored, Plain)], []
    _refuse_tags_within([each.stored.extents() for each in compressed], chain)

    def store(parsed: Spans) -> _Prover:
        return _Prover(source, dict(zip(parsed.compressed, (each.storage for each in compressed), strict=True)))

    return dissect_spans(source, [each.array for each in taken], [each.stored for each in taken], jpegs, store)


def _refuse_tags_within(extents: list[Extents], chain: DirectoryChain) -> None:
    """A decompressor stops at the end of its data, so a length that is too great would go unnoticed."""
    tag_starts = np.sort(np.array(chain.tag_starts).astype(np.int64))
    for offsets, lengths in extents:
        if np.any(tag_starts.searchsorted(offsets) != tag_starts.searchsorted(offsets + lengths)):
            raise KeptAsBytesError("its strips or tiles run into its tags")


def _jpegs(storage: Storage) -> Iterator[tuple[bytes, Extents]]:
    """For each run of pages with the same tables. A tile that is used again is taken once."""
    for tables, run in itertools.groupby(storage.pages, lambda page: page.key.jpegtables or b""):
        spans = dict[int, int]()
        for page in run:
            places = [page.offsets.tolist(), page.lengths.tolist()]
            if page.key.jpegheader:  # tifffile lists the restart intervals of NDPI's one strip as tiles
                places = [page.key.tags[code].value for code in STRIPS]
            spans.update((offset, length) for offset, length in zip(*places, strict=True) if offset and length)
        if max(spans.values(), default=LARGEST_BLOB) >= LARGEST_BLOB:
            raise KeptAsBytesError("its JPEG data is missing, or in strips that are too large")
        yield tables, (np.array([*spans]), np.array([*spans.values()]))


def _stored(array: Array, storage: Storage) -> Stored:
    key, framed = storage.key, _is_framed(storage)
    if isinstance(storage.raster, PlainRaster):
        return Plain(limited(storage.raster.layout, array.blank.nodata), framed)
    if not storage.is_uniform:
        raise KeptAsBytesError("its pages are not all stored alike")
    compression, layout = Compression(int(key.compression), int(key.predictor)), storage.layout
    has_options = key.compression == FAX_3 and key.tags.valueof(FAX_3_OPTIONS)
    if storage.packing is None or has_options or not compression.suits(layout.packing, layout.dtype, layout.sides[-1]):
        name = getattr(key.compression, "name", key.compression)
        raise KeptAsBytesError(f"there is no writer for its kind of samples under its compression ({name})")
    offsets, lengths = (_entries(storage, which) for which in range(2))
    stored = Compressed(
        limited(layout, array.blank.nodata), compression, storage.lengths, offsets, lengths, key.is_tiled, framed
    )
    largest_file = len(storage.source) * MOST_GROWTH + stored.plain_size * MOST_GROWTH * (offsets.widths.min() < 4)
    largest_segment = layout.segment_bytes * MOST_GROWTH + 1024
    if largest_file >= 256.0 ** offsets.widths.min() or largest_segment >= 256.0 ** lengths.widths.min():
        raise KeptAsBytesError("compressed afresh, it might outgrow the numbers in its directories")
    if not storage.lengths.any():
        raise KeptAsBytesError("all of its strips or tiles are left out")
    return stored


def _entries(storage: Storage, which: int) -> Entries:
    found = [entry for page in storage.pages if (entry := page.directory.lists[which]) and entry.width > 1]
    if len(found) < len(storage.pages):
        raise KeptAsBytesError("its directories do not list its strips")
    return Entries(np.array([entry.position for entry in found]), np.array([entry.width for entry in found]))


def _is_framed(storage: Storage) -> bool:
    """Editing a COG leaves its announcement, but adds segments without frames."""
    if not storage.is_uniform or GDAL_FRAMES not in storage.source[:512]:
        return False
    spans = zip(storage.layout.offsets.ravel().tolist(), storage.lengths.tolist(), strict=True)
    return all(int.from_bytes(storage.source[start - FRAME : start], "little") == size for start, size in spans if size)


class _Prover(NamedTuple):
    """Checks that the library reads the same samples from a fresh segment, and then hands over the source's own: the
    file that is laid out around those must be the source."""

    source: LazyBytes
    storages: dict[Compressed, Storage]

    def keep(self, array: Compressed, segment: Segment) -> tuple[int, int]:
        with reading("TIFF"):
            pixels = self.storages[array].segment(segment.number, next(array.attempts(segment.pixels, hasty=True)))
        if pixels is None or pixels.tobytes() != segment.pixels.tobytes():
            raise KeptAsBytesError("it would not come back the same")
        return int(array.layout.offsets.flat[segment.number]), int(array.lengths[segment.number])

    def content(self) -> LazyBytes:
        return self.source
