"""What a file is put together from, and what each kind of recipe does with it."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple, Protocol, cast

from pcacodec.files.assembly.lazy_bytes import LazyBytes
from pcacodec.files.spool import Spool
from pcacodec.format.fields import damaged
from pcacodec.image.raster import Raster


def _no_jpegs(group: int) -> Sequence[bytes]:
    raise damaged("its recipe names JPEG data that it does not hold")


class Parts(NamedTuple):
    remainder: LazyBytes = b""
    rasters: Sequence[Raster] = ()
    jpegs: Callable[[int], Sequence[bytes]] = _no_jpegs  # the blobs of the group with this number


class Recipe(Protocol):
    """How one file is made of its parts. Parsing has checked it against their shapes and sizes."""

    def to_bytes(self) -> bytes: ...

    def largest_size(self, parts: Parts) -> int: ...

    def write(self, parts: Parts, sink: BinaryIO, threads: int | None) -> None: ...

    def hollow(self, parts: Parts) -> LazyBytes: ...


def scratch_file(beside: BinaryIO | None = None) -> BinaryIO:
    """In memory while it is small. Then beside a named file, as the folder for temporary files may be in memory too."""
    name = getattr(beside, "name", None)
    folder = str(Path(name).parent) if isinstance(name, str | os.PathLike) and Path(name).is_file() else None
    return cast(BinaryIO, Spool(folder))
