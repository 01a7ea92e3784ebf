"""What `pcacodec.open` gives for a pack."""

import contextlib
import io
import operator
import os
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pcacodec.decoding.decode import decode_image, verify_file
from pcacodec.decoding.packs.catalogue import Catalogue
from pcacodec.decoding.packs.series import SeriesReader
from pcacodec.decoding.reader import FileReader
from pcacodec.errors import DamagedFileError, DamagedModelError, PcaCodecError
from pcacodec.format.data import Source, as_data
from pcacodec.format.pack import EntryKind, EntryTable
from pcacodec.model import ModelSource
from pcacodec.model.finding import Places
from pcacodec.threads import check_threads


class NoSuchEntryError(PcaCodecError, KeyError, IndexError):
    """A pack has no such entry, by name or by number."""

    __str__ = Exception.__str__  # KeyError's would put the message in quotes


class Pack:
    """A folder's images as arrays, by number or by name. It pickles as its path, and is safe in threads and forks."""

    def __init__(
        self,
        source: Source,
        model: ModelSource | None = None,
        threads: int | None = None,
        search: Places = (),
        max_bytes: int | None = None,
    ) -> None:
        check_threads(threads)
        self._catalogue = Catalogue(as_data(source))
        self._path = Path(source).absolute() if isinstance(source, str | os.PathLike) else None
        self._given: dict[str, Any] = {"model": model, "threads": threads, "search": search, "max_bytes": max_bytes}
        # Not functools.cached_property, whose lock a fork could copy while it is held.
        self._options: dict[str, Any] | None = None
        self._names: list[str] | None = None
        self._series = SeriesReader()

    def __len__(self) -> int:
        return self._catalogue.images

    @property
    def names(self) -> list[str]:
        """Of the images, in the order of their numbers, with / between folders."""
        if self._names is None:
            self._names = self._catalogue.names(EntryKind.IMAGE)
        return self._names

    @property
    def other_names(self) -> list[str]:
        """Of the files that are not images, such as a table of labels. `read` gives them."""
        return self._catalogue.names(EntryKind.FILE)

    def __getitem__(self, key: int | str) -> np.ndarray:
        table, row = self._find(key)
        if table.kind(row) != EntryKind.IMAGE:
            raise NoSuchEntryError(f"{key!r} is not an image: the pack's read method gives its bytes")
        try:
            return decode_image(self._open(table, row))
        except PcaCodecError as error:
            raise type(error)(f"{table.names[row]}: {error}") from error

    def read(self, key: int | str) -> bytes:
        """The file that was packed, image or not, as the `decode` command would write it."""
        table, row = self._find(key)
        try:
            reader = self._open(table, row)
            if not reader.file.is_restorable:
                raise PcaCodecError("only its image was kept, which indexing the pack gives")
            reader.kept().restore(sink := io.BytesIO())
        except PcaCodecError as error:
            raise type(error)(f"{table.names[row]}: {error}") from error
        return sink.getvalue()

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, name: object) -> bool:
        found = self._catalogue.find(name) if isinstance(name, str) else None
        return found is not None and found[0].kind(found[1]) == EntryKind.IMAGE

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopened, (self._path or self._catalogue.data[:], self._given, self._catalogue.signature)

    def __repr__(self) -> str:
        return f"<pcacodec pack of {len(self):,} images>"

    def warn_if_incomplete(self) -> "Pack":
        if not self._catalogue.has_index:
            found = f"{len(self):,} images were found, and more may be missing"
            warnings.warn(f"{self._path or 'the pack'} is cut short or its index is damaged: {found}", stacklevel=3)
        return self

    def info(self) -> dict[str, Any]:
        """As `pcacodec.info` gives it."""
        counts, model = Counter[EntryKind](), self._catalogue.model()
        for table in self._catalogue.tables():
            counts.update(table.kinds.tolist())
        described = {"kind": "pack", "format": 2, "bytes": len(self._catalogue.data), "images": len(self)}
        described |= {"other_files": counts[EntryKind.FILE], "links": counts[EntryKind.LINK]}
        return described | {"model": model and model.id, "damage": list(self._catalogue.damage())}

    def verify(self) -> None:
        """Raise for the first damage, even if it costs no entry."""
        for damage in self._catalogue.damage():
            raise DamagedFileError(f"the pack is damaged: {damage}")
        self._catalogue.model()
        for table in self._catalogue.tables():
            for row, entry in enumerate(table.entries()):
                try:
                    if entry.kind == EntryKind.LINK:
                        self._catalogue.link_target(entry)
                    elif entry.kind in (EntryKind.IMAGE, EntryKind.FILE):
                        verify_file(self._open(table, row))
                except PcaCodecError as error:
                    raise type(error)(f"{entry.name}: {error}") from error

    def _open(self, table: EntryTable, row: int) -> FileReader:
        def open_entry(data: bytes) -> FileReader:
            return FileReader(data, **self._decoding_options())

        reader = open_entry(self._catalogue.content(table, row))
        self._series.lead(
            reader, lambda: (self._catalogue, self._catalogue.number_of(table.names[row]) - 1), open_entry
        )
        return reader

    def _find(self, key: int | str) -> tuple[EntryTable, int]:
        if isinstance(key, str | os.PathLike):
            name = key if isinstance(key, str) else Path(key).as_posix()
            if (found := self._catalogue.find(name)) and found[0].kind(found[1]) in (EntryKind.IMAGE, EntryKind.FILE):
                return found
            raise NoSuchEntryError(f"the pack has no file named {name!r}")
        if not -len(self) <= (index := operator.index(key)) < len(self):
            raise NoSuchEntryError(f"the pack has no image {index}: it holds {len(self):,}")
        return self._catalogue.image(index % len(self))

    def _decoding_options(self) -> dict[str, Any]:
        """With the pack's own model. If that is damaged, the entries that need it look for a copy as any file does."""
        if self._options is None:
            own = None
            with contextlib.suppress(DamagedModelError, DamagedFileError):
                own = self._catalogue.model()
            self._options = self._given | {"model": own or self._given["model"]}
        return self._options


def _reopened(source: Path | bytes, options: dict[str, Any], signature: tuple[int, bytes]) -> Pack:
    pack = Pack(source, **options)
    if pack._catalogue.signature != signature:
        raise PcaCodecError(f"{source!s} has changed since it was opened")
    return pack
