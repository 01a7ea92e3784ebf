"""What a .pca file says of itself."""

from typing import Any


def info(data: bytes) -> dict[str, Any]:
    """Keys: format, bytes, bpp, shape, axes, dtype, pages, height, width, channels, coder, lossless, step, max_error,
    model (an id or None), model_embedded, tile, tiles, nodata, exact_channels, alpha, peak, metadata ({name: bytes}),
    and, for the classic coder, classic (what coders.classic_layout.describe gives).

    A file starts with stream.header.MAGIC; stream.header.is_pca(first two bytes) tests for it.
    """
    raise NotImplementedError


def metadata(data: bytes, *, max_bytes: int | None = None) -> dict[str, bytes]:
    raise NotImplementedError
