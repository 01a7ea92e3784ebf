"""The dictionary coder, for flat, few-valued or repeated content: a raw LZMA2 stream, as inside an .xz file."""

import lzma

from pcacodec.errors import DamagedFileError

_PRESETS = {"fast": 1, "default": 3, "best": 6}
_SMALLEST_WINDOW, _LARGEST_WINDOW = 1 << 12, 1 << 23


def pack(data: bytes | bytearray | memoryview, effort: str = "default") -> bytes:
    """Compress a contiguous buffer. The payload does not record its size."""
    # Matches of any length, no assumed alignment: a pixel may have any number of bytes.
    options = {"preset": _PRESETS[effort], "nice_len": 273, "pb": 0}
    return lzma.compress(data, lzma.FORMAT_RAW, filters=[_filter(memoryview(data).nbytes) | options])


def pack_numbers(data: bytes) -> bytes:
    """As `pack`, for few bytes, each of which says little about the next."""
    options = {"preset": 6, "nice_len": 273, "lc": 1, "pb": 0}
    return lzma.compress(data, lzma.FORMAT_RAW, filters=[_filter(len(data)) | options])


def unpack(payload: bytes | bytearray | memoryview, size: int) -> bytes:
    """Return exactly `size` bytes or raise DamagedFileError. No payload can make it produce more than `size` + 1."""
    decompressor = lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=[_filter(size)])
    try:
        data = decompressor.decompress(payload, size + 1)
    except lzma.LZMAError:
        raise DamagedFileError("the file is damaged: its dictionary-coded data is invalid") from None
    if len(data) != size or not decompressor.eof or decompressor.unused_data:
        raise DamagedFileError("the file is damaged: its dictionary-coded data has the wrong length")
    return data


def _filter(size: int) -> dict[str, int]:
    return {"id": lzma.FILTER_LZMA2, "dict_size": min(max(size, _SMALLEST_WINDOW), _LARGEST_WINDOW)}
