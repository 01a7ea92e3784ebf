"""`encode_file`: what the command does to one file."""

import os
from pathlib import Path
from typing import Any, BinaryIO

from pcacodec.atomic import Stamp, write_atomically
from pcacodec.decoding.file import check_target
from pcacodec.encoding.encode import write_array
from pcacodec.encoding.source import write_source
from pcacodec.errors import PcaCodecError
from pcacodec.files.source import open_source
from pcacodec.model.finding import leave_copy_unless_found


def encode_file(source: Any, target: str | os.PathLike[str], *, replace: bool = False, **options: Any) -> list[str]:
    """Compress the file at `source` so that `decode_file` gives it back; or an array, without holding the result.

    The options are those of `encode`, `strip` and `grey`. An existing target is an error without `replace`. A trained
    model that the file needs is left beside it. Returns what the user should be told.
    """
    path, notes = Path(source) if isinstance(source, str | os.PathLike) else None, list[str]()
    check_target(path, target, replace)

    def write(sink: BinaryIO) -> None:
        if path is None:
            model = write_array(sink, source, **options).model
        else:
            with open_source(path) as file:
                report = write_source(file, sink, path, **options)
            model = report.loss.model
            notes.extend([f"kept as bytes: {report.why_bytes}"] * bool(report.why_bytes) + report.notes)
        if model is not None and not options.get("embed_model"):
            leave_copy_unless_found(model, target)  # first, so that the file is never without it

    try:
        stamp = Stamp.of(path.stat()) if path else None
        if path and path.is_file():
            path.open("rb").close()  # or an error in reading it would be blamed on the target
    except OSError as error:
        raise PcaCodecError(f"cannot read {path}: {error.strerror}") from error
    write_atomically(target, write, replace, stamp)
    return notes
