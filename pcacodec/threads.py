"""Sharing tiles among our own threads, and keeping BLAS from adding its own."""

import contextlib
import functools
import numbers
import os
import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from pcacodec.errors import PcaCodecError

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_DEFAULT_THREADS = 16  # each holds a tile's working memory


def check_threads(threads: int | None) -> None:
    if threads is not None and not ((type(threads) is int or isinstance(threads, numbers.Integral)) and threads > 0):
        raise PcaCodecError(f"threads must be a whole number from 1 up, not {threads!r}")


def map_in_threads(function: Callable[[Item], Result], items: Sequence[Item], threads: int | None) -> list[Result]:
    """The results in order. The pool lives for one call only, as one that outlived a fork would hang the child."""
    threads = 1 if len(items) <= 1 else threads or default_threads()
    if threads == 1:
        return [function(item) for item in items]
    from concurrent.futures import ThreadPoolExecutor

    size = -(-len(items) // (64 * threads))  # a stack of small pages goes in batches
    batches = [items[start : start + size] for start in range(0, len(items), size)]
    run: Callable[[Sequence[Item]], list[Result]] = one_blas_thread.passed_on(lambda batch: list(map(function, batch)))
    pool = ThreadPoolExecutor(threads)
    try:
        return [result for batch in pool.map(run, batches) for result in batch]
    finally:
        pool.shutdown(cancel_futures=True)


def threads_each(tasks: int, threads: int | None) -> int | None:
    """How many threads each of so many tasks may use, while they share these."""
    return threads if tasks == 1 else max(1, (threads or default_threads()) // tasks)


def default_threads() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MOST_DEFAULT_THREADS)


class _OneBlasThread(contextlib.ContextDecorator):
    """BLAS's threads spin between our small products, which on a busy machine costs ten times the work itself.

    The first caller in lowers the setting and the last one out puts it back: of the process, or of each thread where
    the library keeps a setting for each.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._callers: list[int] = []  # a thread's id, once for each call that it is in
        self._users_settings: dict[tuple[Any, int | None], int] = {}  # by library, and by thread if each has its own

    def __enter__(self) -> None:
        libraries, thread = _blas_libraries(), threading.get_ident()
        with self._lock:
            for library in libraries:
                if (count := library.get_num_threads()) != 1:
                    is_per_thread = library.internal_api == "mkl" or getattr(library, "threading_layer", "") == "openmp"
                    self._users_settings[library, thread if is_per_thread else None] = count
                    _set_threads(library, 1)
            self._callers.append(thread)

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._callers.remove(threading.get_ident())
            if self._users_settings:
                self._restore()

    def passed_on(self, function: Callable[[Item], Result]) -> Callable[[Item], Result]:
        """The function for another thread to run, under the limit if this thread is."""
        return self(function) if threading.get_ident() in self._callers else function

    def forget_other_threads(self) -> None:
        """A forked child has only the thread that forked."""
        self._lock = threading.Lock()
        self._callers = [caller for caller in self._callers if caller == threading.get_ident()]
        self._restore()

    def _restore(self) -> None:
        for library, thread in list(self._users_settings):
            if thread not in self._callers if thread else not self._callers:
                count = self._users_settings.pop((library, thread))
                if library.get_num_threads() == 1:  # else the user has chosen again meanwhile
                    _set_threads(library, count)


def _set_threads(library: Any, count: int) -> None:
    library.set_num_threads(count)
    if hasattr(library, "clear_controlling_thread"):  # or threadpoolctl would ignore every other thread from now on
        library.clear_controlling_thread()


@functools.cache
def _blas_libraries() -> list[Any]:
    """Looking takes milliseconds, and once is enough: the only BLAS that we call is loaded with numpy."""
    import numpy  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


one_blas_thread = _OneBlasThread()  # a decorator, and a context manager
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=one_blas_thread.forget_other_threads)
