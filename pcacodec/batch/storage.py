"""A job's output: a file, or standard output."""

import contextlib
import io
import os
import sys
import threading
import time
from collections.abc import Iterator

from pcacodec.atomic import Writer, write_atomically
from pcacodec.batch.plan import PIPE, Target
from pcacodec.errors import PcaCodecError

_writing: set[int] = set()  # the threads that have a partial file
_exiting = threading.Event()


def store(target: Target, content: bytes | Writer) -> None:
    """Finding the very same bytes already there is success: a cluster repeats the jobs of a worker that died."""
    if target.path == PIPE:
        remaining = memoryview(_as_bytes(content))
        while remaining:  # a pipe that closes part-way takes less than it is given, with no error until the next write
            remaining = remaining[sys.stdout.buffer.write(remaining) :]
        sys.stdout.buffer.flush()
        return
    try:
        with writing():
            write_atomically(target.path, content, target.replace)
    except PcaCodecError:
        if target.replace or not os.path.isfile(target.path) or target.path.read_bytes() != _as_bytes(content):  # noqa: PTH113
            raise


@contextlib.contextmanager
def writing() -> Iterator[None]:
    """Marks a write that `finish_writing` must wait for."""
    _writing.add(threading.get_ident())
    try:
        if _exiting.is_set():
            raise KeyboardInterrupt
        yield
    finally:
        _writing.discard(threading.get_ident())


def finish_writing() -> None:
    """Let writes under way end, and allow no more, so that the process can exit without leaving partial files."""
    _exiting.set()
    while _writing:
        time.sleep(0.01)


def _as_bytes(content: bytes | Writer) -> bytes:
    if not callable(content):
        return content
    content(buffer := io.BytesIO())
    return buffer.getvalue()
