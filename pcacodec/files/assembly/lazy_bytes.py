"""Bytes that are read a slice at a time, so that they need not fit in memory."""

import io
import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, BinaryIO, Protocol, cast

import numpy as np

from pcacodec.errors import PcaCodecError

BLOCK = 1 << 22  # bytes copied at a time


class LazyBytes(Protocol):
    """`bytes` and `mmap` are such. A slice has no step, and is cut off at the end."""

    def __len__(self) -> int: ...

    def __getitem__(self, span: slice, /) -> bytes: ...


class FileBytes:
    """The content of a seekable file. Threads may share it."""

    def __init__(self, file: BinaryIO) -> None:
        self.file, self.size, self.lock = file, file.seek(0, io.SEEK_END), threading.RLock()

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, span: slice) -> bytes:
        start, stop, _ = span.indices(self.size)
        with self.lock:
            self.file.seek(start)
            data = self.file.read(max(stop - start, 0))
        if len(data) < stop - start:
            raise PcaCodecError("the file grew shorter while it was being read")
        return data


class Excerpt:
    def __init__(self, data: LazyBytes, start: int, stop: int) -> None:
        self.data, self.start, self.size = data, start, stop - start

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, span: slice) -> bytes:
        start, stop, _ = span.indices(self.size)
        return self.data[self.start + start : self.start + stop]


class Patchwork:
    """Pieces of these lengths, end to end. `read(piece, start, stop)` gives part of one."""

    def __init__(self, lengths: Sequence[int] | np.ndarray, read: Callable[[int, int, int], bytes]) -> None:
        self.edges, self.read = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]), read

    def __len__(self) -> int:
        return int(self.edges[-1])

    def __getitem__(self, span: slice) -> bytes:
        start, stop, _ = span.indices(len(self))
        first, last = int(self.edges.searchsorted(start, "right")) - 1, int(self.edges.searchsorted(stop))
        edges = self.edges[first : last + 1].tolist()
        return b"".join(
            self.read(piece, max(start, low) - low, min(stop, high) - low)
            for piece, (low, high) in enumerate(itertools.pairwise(edges), first)
            if max(start, low) < min(stop, high)
        )


def joined(pieces: Sequence[LazyBytes]) -> LazyBytes:
    return Patchwork([len(piece) for piece in pieces], lambda piece, start, stop: pieces[piece][start:stop])


def blocks(data: LazyBytes) -> Iterator[bytes]:
    return (data[start : start + BLOCK] for start in range(0, len(data), BLOCK))


class _View(io.RawIOBase):
    def __init__(self, data: LazyBytes) -> None:
        self.data, self.position = data, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self.position, len(self.data))[whence]
        if position < 0:
            raise OSError("cannot seek to before the file's start")
        self.position = position
        return position

    def read(self, size: int | None = -1) -> bytes:
        content = self.data[self.position : None if size is None or size < 0 else self.position + size]
        self.position += len(content)
        return content

    def readinto(self, buffer: Any) -> int:
        target = memoryview(buffer).cast("B")
        content = self.read(len(target))
        target[: len(content)] = content
        return len(content)


def as_file(data: LazyBytes, read_ahead: int = 0) -> BinaryIO:
    """A read-only file. It reads nothing ahead unasked, as the next bytes may be costly."""
    if isinstance(data, bytes):
        return io.BytesIO(data)
    return cast(BinaryIO, io.BufferedReader(_View(data), read_ahead) if read_ahead else _View(data))
