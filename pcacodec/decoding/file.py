"""A .pca file to the file that it was made from, or to an image file in another format."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from pcacodec.atomic import Stamp, write_atomically
from pcacodec.decoding.reader import FileReader
from pcacodec.errors import PcaCodecError
from pcacodec.files.formats import FORMATS
from pcacodec.format.container import Container
from pcacodec.model import ModelSource
from pcacodec.model.finding import Places


def decode_file(
    source: str | os.PathLike[str],
    target: str | os.PathLike[str],
    *,
    model: ModelSource | None = None,
    region: Sequence[int] | None = None,
    page: int | None = None,
    threads: int | None = None,
    search: Places = (),
    max_bytes: int | None = None,
    replace: bool = False,
) -> list[str]:
    """Give back the file that `source` was made from, or convert its image if `target` names another format.

    The keywords are those of `decode`. An existing target is an error unless `replace` is set.
    Returns what the user should be told, such as metadata for which the format has no place.
    """
    reader, notes = FileReader(Path(source), model, threads, search, max_bytes), list[str]()
    check_target(source, target, replace)

    def write(sink: BinaryIO) -> None:
        notes.extend(write_decoded(reader, sink, Path(target).suffix, region, page))

    write_atomically(target, write, replace, Stamp.of(Path(source).stat()))
    return notes


def check_target(source: str | os.PathLike[str] | None, target: str | os.PathLike[str], replace: bool) -> None:
    """Before any work is done."""
    if os.path.lexists(target) and not replace:
        raise PcaCodecError(f"{os.fspath(target)} already exists (pass replace=True)")
    if source and Path(target).exists() and Path(source).exists() and Path(target).samefile(source):
        raise PcaCodecError(f"{os.fspath(target)} is the input, and is never replaced")


def is_restored_as(file: Container, suffix: str) -> bool:
    """Whether a name with this suffix gets the source itself: it does unless it asks for another image format."""
    if not (file.origin and file.is_restorable):
        return False
    suffix, own = suffix.lower(), file.origin.suffix
    wanted = next((format for format in FORMATS if suffix in format.all_suffixes), None)
    # PNM's suffixes stand for different kinds of image.
    return wanted is None or own in ("", suffix) or (own in wanted.all_suffixes and wanted.name != "PNM")


def write_decoded(
    reader: FileReader, sink: BinaryIO, suffix: str, region: Sequence[int] | None = None, page: int | None = None
) -> list[str]:
    """As `decode_file`, into an empty sink that can seek and be read."""
    if region is None and page is None and is_restored_as(reader.file, suffix):
        reader.kept().restore(sink)
        return []
    from pcacodec.decoding.convert import convert

    return convert(reader, sink, suffix, region, page)
