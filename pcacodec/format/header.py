"""The header of an array (docs/format/container.md)."""

import functools
import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pcacodec.format import tiling
from pcacodec.format.fields import Reader, chunk, damaged, little_endian, number
from pcacodec.image.axes import ORDER, shape_in
from pcacodec.model.file import ID_BYTES

TYPES = ("b1", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8", "c8", "c16")
AXES = tuple(
    sorted("".join(names) for n in (2, 3, 4) for names in itertools.permutations(ORDER, n) if {*"YX"} <= {*names})
)

# The bits of the form byte. The first three spare common images the fields that GENERAL brings.
SQUARE, COLOUR, DEEP, GENERAL, TILED, HAS_MODEL, HAS_METADATA, HAS_EXTRAS = (1 << bit for bit in range(8))
# The bits of the extras byte.
ALPHA, HAS_EXACT_CHANNELS, HAS_NODATA, EMBEDS_MODEL, HAS_LAG, FOLLOWS = (1 << bit for bit in range(6))
_CHECKSUM_BYTES = 4
GROUP_PAGES = 16  # the most that are decoded to reach one page
_BIG_ENDIAN = 128
_UINT8, _UINT16 = np.dtype(np.uint8), np.dtype(np.uint16)


class Header(NamedTuple):
    dtype: np.dtype
    axes: str
    pages: int
    height: int
    width: int
    channels: int
    tile_rows: int = 1
    tile_columns: int = 1
    model_id: str | None = None
    metadata_sizes: tuple[tuple[str, int], ...] = ()
    packed_metadata_size: int = 0
    alpha: bool = False
    exact_channels: tuple[int, ...] = ()  # those in each tile's second layer
    nodata: int | float | None = None
    embedded_model_size: int = 0
    lag: int = 0  # how many pages back "the page before" is; 0 if no page leans on another
    follows: bytes | None = None  # the checksum of the file before it in a pack, if it leans on that one

    @property
    def shape(self) -> tuple[int, ...]:
        return shape_in(self.axes, (self.pages, self.height, self.width, self.channels))

    @property
    def tiles(self) -> int:
        return self.pages * self.tile_rows * self.tile_columns

    @property
    def kind(self) -> tuple[object, ...]:
        """What a page must share with a guide from outside its array."""
        return self.height, self.width, self.channels, self.dtype.newbyteorder("=")

    @property
    def lag_tiles(self) -> int:
        return self.lag * self.tile_rows * self.tile_columns

    @property
    def is_one_picture(self) -> bool:
        """Whether it is a single tile that stands alone, with its axes in the usual order."""
        return self.axes in ("YX", "YXC") and self.tile_rows * self.tile_columns == 1 and not self.follows

    @property
    def chains(self) -> int:
        """About how many runs of tiles can be coded at once."""
        return max(self.lag_tiles, self.tiles // GROUP_PAGES) if self.lag else self.tiles

    @property
    def pixels(self) -> int:
        return self.pages * self.height * self.width

    @property
    def longest_tile(self) -> tuple[int, int]:
        return tiling.longest_span(self.tile_rows, self.height), tiling.longest_span(self.tile_columns, self.width)

    @property
    def layers(self) -> list[list[int]]:
        """The channels in each layer of a tile."""
        exact = set(self.exact_channels)
        first = [channel for channel in range(self.channels) if channel not in exact]
        return [first, list(self.exact_channels)] if exact else [first]

    def main_channels(self, samples: np.ndarray) -> np.ndarray:
        """The part of (H, W, C) samples that the first of `layers` holds, contiguous."""
        return samples.take(self.layers[0], axis=2) if self.exact_channels else np.ascontiguousarray(samples)

    def tile(self, index: int) -> tuple[int, slice, slice]:
        """The page, rows and columns that a tile covers."""
        page, place = divmod(index, self.tile_rows * self.tile_columns)
        row, column = divmod(place, self.tile_columns)
        return page, tiling.span(row, self.tile_rows, self.height), tiling.span(column, self.tile_columns, self.width)

    def tile_before(self, index: int) -> int | None:
        """The tile that this one may lean on, unless its page begins a group."""
        return index - self.lag_tiles if self.chain_of(index) != index else None

    def is_leaned_on(self, index: int) -> bool:
        """Whether a later tile may lean on this one."""
        return (later := index + self.lag_tiles) < self.tiles and self.tile_before(later) is not None

    def chain_of(self, index: int) -> int:
        """Names a tile's chain, the tiles at its place in the pages of its group, by the first of them."""
        return index - index // self.lag_tiles % GROUP_PAGES * self.lag_tiles if self.lag else index

    def in_chains(self, indices: Iterable[int]) -> list[list[int]]:
        """Rising tiles, sorted into lists that do not lean on each other."""
        chains: dict[int, list[int]] = {}
        for index in indices:
            chains.setdefault(self.chain_of(index), []).append(index)
        return list(chains.values())

    def tile_sides(self, index: int) -> tuple[int, int]:
        _, rows, columns = self.tile(index)
        return rows.stop - rows.start, columns.stop - columns.start


@functools.lru_cache(16)  # the files of a collection share one
def write_header(header: Header) -> bytes:
    form, fields = 0, number(header.width)
    if header.width == header.height:
        form |= SQUARE
    else:
        fields += number(header.height)
    if header.dtype in (_UINT8, _UINT16) and (header.axes, header.channels) in (("YX", 1), ("YXC", 3)):
        form |= COLOUR * (header.channels == 3) | DEEP * (header.dtype == _UINT16)
    else:
        form |= GENERAL
        order, name = header.dtype.str[0], header.dtype.str[1:]
        fields += bytes([TYPES.index(name) | _BIG_ENDIAN * (order == ">"), AXES.index(header.axes)])
        fields += number(header.pages) * ("P" in header.axes) + number(header.channels) * ("C" in header.axes)
    if header.tile_rows * header.tile_columns > 1:
        form |= TILED
        fields += number(header.tile_rows) + number(header.tile_columns)
    if header.model_id:
        form |= HAS_MODEL
        fields += bytes.fromhex(header.model_id)
    if header.metadata_sizes:
        form |= HAS_METADATA
        fields += write_metadata_sizes(header.metadata_sizes) + number(header.packed_metadata_size)
    has_guides = header.lag or header.follows
    if header.alpha or header.exact_channels or header.nodata is not None or header.embedded_model_size or has_guides:
        form |= HAS_EXTRAS
        fields += _write_extras(header)
    return bytes([form]) + fields


def write_metadata_sizes(sizes: tuple[tuple[str, int], ...]) -> bytes:
    return number(len(sizes)) + b"".join(chunk(name.encode()) + number(size) for name, size in sizes)


def _write_extras(header: Header) -> bytes:
    extras, fields = ALPHA * header.alpha, b""
    if header.exact_channels:
        extras |= HAS_EXACT_CHANNELS
        fields += b"".join(map(number, (len(header.exact_channels), *header.exact_channels)))
    if header.nodata is not None:
        extras |= HAS_NODATA
        fields += little_endian(header.nodata, header.dtype)
    if header.embedded_model_size:
        extras |= EMBEDS_MODEL
        fields += number(header.embedded_model_size)
    if header.lag:
        extras |= HAS_LAG
        fields += number(header.lag)
    if header.follows:
        extras |= FOLLOWS
        fields += header.follows
    return bytes([extras]) + fields


def read_header(reader: Reader) -> Header:
    """No checksum has vouched for it yet."""
    form, width = reader.byte(), reader.number()
    height = width if form & SQUARE else reader.number()
    if form & GENERAL:
        dtype, axes, pages, channels = _read_general(reader, form)
    else:
        dtype, pages = _UINT16 if form & DEEP else _UINT8, 1
        axes, channels = ("YXC", 3) if form & COLOUR else ("YX", 1)
    rows, columns = (reader.number(), reader.number()) if form & TILED else (1, 1)
    if not (pages and tiling.is_valid(height, width, channels, rows, columns)):
        raise damaged("its shape or its tiling is invalid")
    model_id = reader.take(ID_BYTES).hex() if form & HAS_MODEL else None
    header = Header(dtype, axes, pages, height, width, channels, rows, columns, model_id)
    if form & HAS_METADATA:
        header = header._replace(metadata_sizes=read_metadata_sizes(reader), packed_metadata_size=reader.number())
    if form & HAS_EXTRAS:
        header = _read_extras(reader, header)
    return header


def _read_general(reader: Reader, form: int) -> tuple[np.dtype, str, int, int]:
    (big_endian, type_code), axes_code = divmod(reader.byte(), _BIG_ENDIAN), reader.byte()
    if form & (COLOUR | DEEP) or type_code >= len(TYPES) or axes_code >= len(AXES):
        raise damaged("its sample type or its axes are unknown")
    axes = AXES[axes_code]
    dtype = np.dtype("<>"[big_endian] + TYPES[type_code])
    return dtype, axes, reader.number() if "P" in axes else 1, reader.number() if "C" in axes else 1


def read_metadata_sizes(reader: Reader) -> tuple[tuple[str, int], ...]:
    sizes: dict[str, int] = {}
    for _ in range(reader.number()):
        try:
            name = reader.chunk().decode()
        except UnicodeDecodeError:
            raise damaged("a metadata name is not UTF-8") from None
        if name in sizes:
            raise damaged("a metadata name is repeated")
        sizes[name] = reader.number()
    return tuple(sizes.items())


def _read_extras(reader: Reader, header: Header) -> Header:
    extras = reader.byte()
    count = reader.number() if extras & HAS_EXACT_CHANNELS else 0
    if (
        extras >= 2 * FOLLOWS
        or (extras & FOLLOWS and header.pages > 1)
        or count >= header.channels
        or (count and header.dtype.kind == "c")
        or (extras & HAS_NODATA and header.dtype.kind not in "uif")
        or (extras & EMBEDS_MODEL and not header.model_id)
    ):
        raise damaged("its header is invalid")
    exact = tuple(reader.number() for _ in range(count))
    if any(a >= b for a, b in itertools.pairwise((*exact, header.channels))):
        raise damaged("its list of exact channels is invalid")
    nodata = reader.value(header.dtype) if extras & HAS_NODATA else None
    if nodata is not None and not np.isfinite(float(nodata)):
        raise damaged("its nodata value is not finite")
    size = reader.number() if extras & EMBEDS_MODEL else 0
    if not bool(extras & HAS_LAG) <= (lag := reader.number() if extras & HAS_LAG else 0) < header.pages:
        raise damaged("its lag is invalid")
    follows = reader.take(_CHECKSUM_BYTES) if extras & FOLLOWS else None
    return header._replace(
        alpha=bool(extras & ALPHA),
        exact_channels=exact,
        nodata=nodata,
        embedded_model_size=size,
        lag=lag,
        follows=follows,
    )
