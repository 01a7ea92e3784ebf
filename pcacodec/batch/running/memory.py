"""Keeping a batch's memory that of its largest file, however many files there are."""

import ctypes
import gc
import sys

_COLLECTED_FROM = 1 << 26  # decoded bytes: coding so many takes ten times as long as a collection
_M_ARENA_MAX = -8  # glibc's

_uncollected = 0


def share_one_heap() -> None:
    """glibc gives each thread a heap, and each heap keeps up to 64 MB that has been freed."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        libc.mallopt(_M_ARENA_MAX, 1)


def free_earlier_files(next_size: int) -> None:
    """Readers leave samples in reference cycles, and Python's collector counts objects, not bytes."""
    global _uncollected
    if _uncollected >= _COLLECTED_FROM:
        _uncollected = 0
        gc.collect()
    _uncollected += next_size
