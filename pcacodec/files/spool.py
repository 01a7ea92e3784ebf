"""A scratch file that stays in memory while it is small."""

import io
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

_MOST_IN_MEMORY = 1 << 24


class Spool(tempfile.SpooledTemporaryFile[bytes]):
    """Once it is large it is a file with no name, in `folder` if one is given. It pickles as its content."""

    def __init__(self, folder: Path | str | None = None) -> None:
        super().__init__(_MOST_IN_MEMORY, dir=None if folder is None else str(folder))

    def writelines(self, pieces: Iterable[Any]) -> None:
        """Python's own looks at the size only after the last piece."""
        for piece in pieces:
            self.write(piece)

    def __reduce__(self) -> tuple[Any, ...]:
        self.seek(0)
        return io.BytesIO, (self.read(),)
