"""Sharing tiles among threads."""

import numbers
import os
from collections.abc import Callable, Sequence
from typing import TypeVar

from pcacodec.errors import PcaCodecError

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_DEFAULT_THREADS = 16  # each holds a tile's working memory


def check_threads(threads: int | None) -> None:
    if threads is not None and not ((type(threads) is int or isinstance(threads, numbers.Integral)) and threads > 0):
        raise PcaCodecError(f"threads must be a whole number from 1 up, not {threads!r}")


def map_in_threads(function: Callable[[Item], Result], items: Sequence[Item], threads: int | None) -> list[Result]:
    """The results in order. The pool lives for one call only, as one that outlived a fork would hang the child."""
    threads = 1 if len(items) == 1 else threads or default_threads()
    if threads == 1:
        return [function(item) for item in items]
    from concurrent.futures import ThreadPoolExecutor

    size = -(-len(items) // (64 * threads))  # a stack of small pages goes in batches
    batches = [items[start : start + size] for start in range(0, len(items), size)]
    pool = ThreadPoolExecutor(threads)
    try:
        return [result for batch in pool.map(lambda batch: list(map(function, batch)), batches) for result in batch]
    finally:
        pool.shutdown(cancel_futures=True)


def default_threads() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MOST_DEFAULT_THREADS)
