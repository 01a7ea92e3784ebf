"""A source file into a .pca file. Its samples are taken out, and all else is kept so that it comes back as it was."""

import io
import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from pcacodec.decoding.kept import source_digest
from pcacodec.encoding.array import ArrayEncoder, Loss, array_header, looks_ordinary
from pcacodec.encoding.options import LOSSLESS, Options, Rate, Succession, checked_options
from pcacodec.errors import PcaCodecError
from pcacodec.files.assembly.lazy_bytes import LazyBytes
from pcacodec.files.calibration import has_georeference_beside
from pcacodec.files.contents import Array, Dissection, JpegGroup
from pcacodec.files.edit import stripped
from pcacodec.files.formats import GZIP, IMAGE_SUFFIXES
from pcacodec.files.source import SourceFile
from pcacodec.format import fields
from pcacodec.format.parts import BLOCK_BYTES, Fate, Origin, Role
from pcacodec.format.writer import PartsWriter
from pcacodec.threads import default_threads, map_in_threads, one_blas_thread

_FRAME_BYTES = 40  # what a file that is kept as bytes grows by, at most, beside 8 bytes a block


class SourceReport(NamedTuple):
    fate: Fate
    size: int  # of the .pca file
    pixels: int  # of the main image, or 0 if there is none that could be read
    loss: Loss  # of the main image
    why_bytes: str  # why the main image's samples were not taken out, if they were not
    notes: list[str]


@one_blas_thread
def write_source(
    file: BinaryIO,
    sink: BinaryIO,
    path: Path | None = None,
    *,
    as_bytes: bool = False,
    succession: Succession | None = None,
    strip: bool = False,
    grey: bool = False,
    axes: str | None = None,
    nodata: float | None = None,
    alpha: bool | None = None,
    exact_channels: Sequence[int] = (),
    ordinary: bool = True,
    metadata: Mapping[str, bytes] | None = None,
    **keywords: Any,
) -> SourceReport:
    """Both files can seek, and the sink is empty. `path` is where the source lies; `as_bytes` asks no reader."""
    options, before = checked_options(**keywords)._replace(succession=succession), _version_of(file)
    source = SourceFile.of(file, axes=axes, nodata=nodata)
    origin = Origin(source_digest(file), Fate.BYTE_FOR_BYTE, _suffix(source, path))
    coder = _SourceCoder(
        source,
        sink,
        origin,
        options,
        alpha,
        exact_channels,
        metadata or {},
        lambda: ordinary and _is_for_viewing(source, path),
    )
    if as_bytes:
        report = coder.keep(source.as_bytes(""))
    else:
        rate = options.rate_for(not options.rate.option and ordinary and _is_ordinary(source, path))
        write = coder.write_without_colour if grey and source.make_grey() else coder.write
        report = write(LOSSLESS if source.never_lossy else rate, strip)
        if source.never_lossy and rate != LOSSLESS:
            report = report._replace(loss=report.loss._replace(kept_exact=("medical image",)))
    if _version_of(file) != before:
        raise PcaCodecError("the file changed while it was being read")
    return report


class _SourceCoder(NamedTuple):
    source: SourceFile
    sink: BinaryIO
    origin: Origin
    options: Options
    alpha: bool | None  # this and the next are the caller's word on the main image
    exact_channels: Sequence[int]
    metadata: Mapping[str, bytes]
    is_for_viewing: Callable[[], bool]

    def write(self, rate: Rate, strip: bool) -> SourceReport:
        """Each way that would give a larger file than the source yields to one that keeps more of it."""
        if strip:
            return self._convert(rate, strip=True)
        dissection = self.source.dissect()
        is_sound = dissection.prove()
        if rate != LOSSLESS and (is_sound or self.options.rate.option):
            report = self._at_rate(dissection if is_sound else None, rate)
            if report and (self.options.is_classic or not self._has_grown(report)):
                return report
        if not is_sound:
            return self.keep(self.source.as_bytes("it could not be made again from its samples"))
        report = self.keep(dissection)
        if self._has_grown(report) and (dissection.arrays or dissection.jpegs):
            return self.keep(self.source.as_bytes("coding its samples would make it larger"))
        return report

    def write_without_colour(self, rate: Rate, strip: bool) -> SourceReport:
        """At any rate it is lossy, so that nothing vouches for a source whose colours are gone."""
        return self._convert(rate, strip, Fate.LOSSY)

    def _at_rate(self, proved: Dissection | None, rate: Rate) -> SourceReport | None:
        """None if the file is better kept whole, with no loss."""
        contents = self.source.contents  # a lossy rate on what is no image is an error
        if proved and proved.takes_loss:
            return self.keep(proved, rate)
        # The samples cannot go back. Alone they would be no smaller if they are exact, and would lose their pyramid.
        if proved and not rate.is_size and (contents.main.blank.exact or len(contents.arrays) > 1):
            return None
        return self._convert(rate, strip=False)

    def keep(self, dissection: Dissection, rate: Rate = LOSSLESS) -> SourceReport:
        writer, (effort, threads) = self._new_writer(self.metadata), (self.options.effort, self.options.threads)
        writer.add_bytes(Role.RECIPE, dissection.recipe)
        for block in _packed(dissection.remainder, effort, threads):
            writer.add_block(block)
        writer.end_part(Role.REMAINDER, len(dissection.remainder))
        why_bytes = dissection.reason
        if dissection.jpegs and not self._write_jpegs(writer, dissection.jpegs):
            why_bytes = why_bytes or "its JPEG data is of a kind that is not repacked"
        loss, is_lossless = self._write_arrays(writer, dissection.arrays, rate)
        fate = Fate.LOSSY if not is_lossless else Fate.BYTE_FOR_BYTE if dissection.identical else Fate.AFRESH
        main = next((array for array in dissection.arrays if array.role == Role.IMAGE), None)
        if main is None and dissection.jpegs:
            main = self.source.contents.main
        return self._close(writer, fate, main, loss, why_bytes, list(main.blank.notes if main else ()))

    def _write_jpegs(self, writer: PartsWriter, groups: Sequence[JpegGroup]) -> bool:
        """Whether any of them could be coded as coefficients."""
        from pcacodec.coders.jpeg.encoder import encode_jpegs
        from pcacodec.coders.jpeg.payload import coded_sizes

        is_coded = False
        for group in groups:
            writer.add_block(
                payload := encode_jpegs(group.blobs(), self.options.effort, self.options.threads, group.tables)
            )
            is_coded = is_coded or any(coded_sizes(payload))
        writer.end_part(Role.JPEG, len(groups))
        return is_coded

    def _convert(self, rate: Rate, strip: bool, best_fate: Fate = Fate.CONVERTED) -> SourceReport:
        """The main image and its metadata, from which a file is written anew."""
        contents = self.source.contents
        picture = replace(contents.main.blank, metadata=contents.metadata())
        picture = stripped(picture) if strip else picture
        writer = self._new_writer({**picture.metadata, **self.metadata})
        loss, is_lossless = self._write_arrays(writer, [contents.main], rate)
        fate = best_fate if is_lossless else Fate.LOSSY
        return self._close(writer, fate, contents.main, loss, "", [*picture.notes, *contents.left_out])

    def _write_arrays(self, writer: PartsWriter, arrays: Sequence[Array], rate: Rate) -> tuple[Loss, bool]:
        """From the last to the first, so that the main image is given whatever is left of a size."""
        loss, model, is_lossless = Loss(), None, True
        waiting = sum(_pixels(array) for array in arrays if array.role <= Role.LEVEL)
        for array in reversed(arrays):
            meaning, own_rate = array.blank.encode_options(), LOSSLESS
            if array.role <= Role.LEVEL:
                meaning["alpha"] = meaning["alpha"] if self.alpha is None else self.alpha
                meaning["exact_channels"] = [*meaning["exact_channels"], *self.exact_channels]
                own_rate = rate
            if array.role == Role.LEVEL and rate.is_size:
                spare = rate.bytes_for(_pixels(arrays[0])) - (so_far := self.sink.tell())
                own_rate = rate._replace(budget=so_far + max(1, spare * _pixels(array) // waiting))
                waiting -= _pixels(array)
            header = array_header(
                array.raster, *(meaning[key] for key in ("axes", "alpha", "nodata", "exact_channels"))
            )
            options = self.options if array.role == Role.IMAGE else self.options._replace(succession=None)
            # A thumbnail need not pay for the question unless the answer could matter.
            matters = own_rate != LOSSLESS and (self.options.for_eye or header.tiles > 1)
            for_viewing = matters and looks_ordinary(header) and self.is_for_viewing()
            encoder = ArrayEncoder(array.raster, header, options, own_rate, writer, for_viewing)
            written = encoder.write(array.role, reconstruct=array.role == Role.IMAGE)
            model, is_lossless = model or written.model, is_lossless and written.lossless
            if array.role == Role.IMAGE:
                loss = encoder.loss(written)
                if array.blank.exact and rate != LOSSLESS:
                    loss = loss._replace(kept_exact=("few-valued image" if array.blank.palette is None else "palette",))
        return loss._replace(model=model), is_lossless

    def _new_writer(self, metadata: Mapping[str, bytes]) -> PartsWriter:
        self.sink.seek(0)
        self.sink.truncate()
        return PartsWriter(self.sink, metadata, self.options.embedded, self.origin)

    def _close(
        self, writer: PartsWriter, fate: Fate, main: Array | None, loss: Loss, why_bytes: str, notes: list[str]
    ) -> SourceReport:
        writer.close(self.origin._replace(fate=fate))
        return SourceReport(fate, self.sink.tell(), _pixels(main) if main else 0, loss, why_bytes, notes)

    def _has_grown(self, report: SourceReport) -> bool:
        asked_for = sum(map(len, self.metadata.values()))
        if report.loss.model and self.options.embedded:
            asked_for += self.options.embedded.size
        return report.size - asked_for > len(self.source.content) + _FRAME_BYTES


def _is_ordinary(source: SourceFile, path: Path | None) -> bool:
    return source.ordinary and not _may_measure(path)


def _is_for_viewing(source: SourceFile, path: Path | None) -> bool:
    """An ordinary picture, or one that would be if it were not lossy already."""
    return source.contents.main.blank.for_viewing and not _may_measure(path)


def _may_measure(path: Path | None) -> bool:
    """A camera's raw file may look like an ordinary TIFF, and a map may have its position in a file beside it."""
    return path is not None and (path.suffix.lower() not in ("", *IMAGE_SUFFIXES) or has_georeference_beside(path))


def _pixels(array: Array) -> int:
    return math.prod(array.raster.shape[:3])


def _suffix(source: SourceFile, path: Path | None) -> str:
    """The name's own if it stands for a format, even a wrong one; else that of the content's format."""
    if path and (own := path.suffix.lower()) in IMAGE_SUFFIXES:
        return own
    return source.format.all_suffixes[0] + ".gz" * (source.content[: len(GZIP)] == GZIP) if source.format else ""


def _version_of(file: BinaryIO) -> tuple[int, int] | None:
    try:
        status = os.fstat(file.fileno())
    except io.UnsupportedOperation:  # it is in memory
        return None
    return status.st_size, status.st_mtime_ns


def _packed(data: LazyBytes, effort: str, threads: int | None) -> Iterator[bytes]:
    def pack(start: int) -> bytes:
        return fields.pack_unless_dense(data[start : start + BLOCK_BYTES], effort)

    starts, count = range(0, len(data), BLOCK_BYTES), 2 * (threads or default_threads())
    for first in range(0, len(starts), count):
        yield from map_in_threads(pack, starts[first : first + count], threads)
