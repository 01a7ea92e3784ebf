"""Writing a file so that its final name holds all of it or nothing."""

import contextlib
import os
import re
import stat
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from pcacodec.errors import PcaCodecError

Writer = Callable[[BinaryIO], object]
PARTIAL_NAME = re.compile(r"\.[0-9a-f]{16}\.partial")
_COMPARED_AT_ONCE = 1 << 20
_PATIENCE_SECONDS = 2  # with a drive that does not answer, when the process is to end

_partials: set[Path] = set()
_making = threading.Lock()  # held while a partial file is made, so that none appears after the last look for them


class Stamp(NamedTuple):
    """What an output takes from its source besides the content."""

    modified_ns: int
    permissions: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Stamp":
        return cls.safe(status.st_mtime_ns, status.st_mode, stat.S_ISDIR(status.st_mode))

    @classmethod
    def safe(cls, modified_ns: int, mode: int, is_folder: bool) -> "Stamp":
        """Without set-user-id and the like on a file, whose copy may have another owner."""
        return cls(modified_ns, mode & (0o3777 if is_folder else 0o777))

    def apply(self, path: Path) -> None:
        """As far as the drive allows: FAT and many network shares refuse, and the content matters more."""
        with contextlib.suppress(OSError):
            os.utime(path, ns=(self.modified_ns, self.modified_ns))
        with contextlib.suppress(OSError):
            path.chmod(self.permissions)


def write_atomically(
    path: str | os.PathLike[str],
    data: bytes | memoryview | Writer,
    replace: bool,
    stamp: Stamp | None = None,
    *,
    repeatable: bool = False,
) -> None:
    """Write `data`, or call it with an open file, under a hidden name; then give the finished file its own.

    Missing folders are made. An existing file is an error, unless `replace` is set, or the write is `repeatable` and
    the file already holds the same bytes.
    """
    path = Path(path)
    try:
        with _partial_file(path.parent, private=stamp is not None) as (partial, file):
            data(file) if callable(data) else file.write(data)
            file.flush()
            if stamp is not None:
                stamp.apply(partial)
            os.fsync(file.fileno())  # or a power cut could leave an empty file under the final name
            file.close()
            if not _publish(partial, path, replace) and not (repeatable and same_content(partial, path)):
                raise PcaCodecError(f"{path} already exists")
    except OSError as error:
        raise PcaCodecError(f"cannot write {path}: {error.strerror or error}") from error


def same_content(first: Path, second: Path) -> bool:
    """Not filecmp's, which trusts an earlier answer while the files' lengths and times stay the same."""
    if not (first.is_file() and second.is_file()) or first.stat().st_size != second.stat().st_size:
        return False
    with first.open("rb") as one, second.open("rb") as other:
        return all(piece == other.read(len(piece)) for piece in iter(lambda: one.read(_COMPARED_AT_ONCE), b""))


def partial_name() -> str:
    return f".{os.urandom(8).hex()}.partial"


@contextlib.contextmanager
def _partial_file(folder: Path, private: bool = False) -> Iterator[tuple[Path, BinaryIO]]:
    """A new hidden file, whose name is removed afterwards."""

    def make(name: str, flags: int) -> int:
        with _making:
            return os.open(name, flags, 0o600 if private else 0o666)

    partial = folder / partial_name()
    _partials.add(partial)
    try:
        if not folder.is_dir():
            folder.mkdir(parents=True, exist_ok=True)
        with open(partial, "x+b", opener=make) as file:
            try:
                yield partial, file
            finally:
                with contextlib.suppress(OSError):  # a full disk refuses the buffer once more
                    file.close()
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()
        _partials.discard(partial)


def abandon_writes() -> None:
    """Remove the files that are being written, and allow no more, so that the process can end at once."""
    _making.acquire(timeout=_PATIENCE_SECONDS)
    for partial in list(_partials):
        with contextlib.suppress(OSError):
            partial.unlink()


def _publish(partial: Path, path: Path, replace: bool) -> bool:
    """False if the name is taken."""
    if not replace:
        try:
            os.link(partial, path)  # unlike a rename, this fails if another process has just taken the name
            return True
        except OSError:  # the name is taken, or the file system has no links
            if os.path.lexists(path):
                return False
    partial.replace(path)
    return True


def _start_afresh() -> None:
    """The partial files are the parent's to finish or remove, and one of its threads may have held the lock."""
    global _making
    _making = threading.Lock()
    _partials.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
