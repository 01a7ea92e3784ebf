"""A guard against tiny files that claim huge images, to be asked before any samples are allocated."""

from pcacodec.errors import LimitError

ALWAYS_BELIEVED = 1 << 27  # bytes of samples: a blank photo of 44 megapixels
BEST_RATIO = 1 << 14  # twice what deflate can reach on a blank 1-bit image, whose samples take a byte each


def check_claim(claimed: int, size: int, ratio: int = BEST_RATIO) -> None:
    """Refuse `claimed` bytes of samples from `size` bytes of file. Some formats cannot pass a lower `ratio`."""
    if claimed > max(ALWAYS_BELIEVED, ratio * size):
        raise LimitError(f"this file claims {claimed / 1e6:,.0f} MB of samples, and has only {size:,} bytes")
