"""Writing a file so that its final name holds all of it or nothing."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from pcacodec.errors import PcaCodecError

Writer = Callable[[BinaryIO], object]
PARTIAL_SUFFIX = ".partial"


def write_atomically(path: str | os.PathLike[str], data: bytes | memoryview | Writer, replace: bool) -> None:
    """Write `data`, or call it with an open file, under a hidden name; then give the finished file its own.

    Missing folders are made. An existing file is an error unless `replace` is set.
    """
    path = Path(path)
    partial = path.parent / f".{os.urandom(8).hex()}{PARTIAL_SUFFIX}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("x+b") as file:
                data(file) if callable(data) else file.write(data)
                file.flush()
                os.fsync(file.fileno())  # or a power cut could leave an empty file under the final name
            _publish(partial, path, replace)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise PcaCodecError(f"cannot write {path}: {error.strerror or error}") from error


def _publish(partial: Path, path: Path, replace: bool) -> None:
    if not replace:
        try:
            os.link(partial, path)  # unlike a rename, this fails if another process has just taken the name
            return
        except OSError:  # the name is taken, or the file system has no links
            if os.path.lexists(path):
                raise PcaCodecError(f"{path} already exists") from None
    partial.replace(path)
