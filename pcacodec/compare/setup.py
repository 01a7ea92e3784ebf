"""What a comparison is asked to do, and the originals that it reads."""

import functools
import io
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from pcacodec.batch.tasks import PIPE
from pcacodec.compare.copies import Copies
from pcacodec.compare.peers import EYE_PEERS, PEERS, Peer
from pcacodec.errors import PcaCodecError
from pcacodec.files import Picture
from pcacodec.files.source import read_from
from pcacodec.model import Model


class Original(NamedTuple):
    path: Path
    data: bytes  # the whole file
    picture: Picture  # its main image


@dataclass(frozen=True)
class Setup:
    """What to compare, and how."""

    models: Mapping[str, Model]  # by the label that tables give them
    rate: Mapping[str, Any] = field(default_factory=dict)  # at most one keyword for `encode`
    peers: Sequence[str] = ()
    copies: Copies | None = None  # files to score, instead of coding with the models
    effort: str = "default"
    tune: str = "psnr"
    axes: str | None = None
    nodata: float | None = None
    peak: float | None = None
    strip: bool = False
    grey: bool = False
    threads: int | None = None

    @property
    def for_eye(self) -> bool:
        return self.tune == "eye"

    def peer(self, name: str) -> Peer:
        return (EYE_PEERS if self.for_eye else PEERS)[name]

    def read(self, path: Path) -> Original:
        try:
            data = self._piped if path == PIPE else path.read_bytes()
        except OSError as error:
            raise PcaCodecError(error.strerror) from error
        picture = read_from(io.BytesIO(data), axes=self.axes, nodata=self.nodata, grey=self.grey)
        if self.copies:  # another program's copy may have looked the palette up
            picture = replace(picture.shown(), nodata=picture.nodata)
        return Original(path, data, picture)

    @functools.cached_property
    def _piped(self) -> bytes:
        return sys.stdin.buffer.read()  # the report reads an image again
