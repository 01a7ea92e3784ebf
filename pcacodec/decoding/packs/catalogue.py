"""Where a pack's entries lie, however much of it is damaged."""

import bisect
import contextlib
import functools
import itertools
import mmap
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pcacodec.errors import DamagedFileError, DamagedModelError
from pcacodec.format import pack
from pcacodec.format.data import FileMap
from pcacodec.format.fields import Data, damaged
from pcacodec.format.pack import Entry, EntryKind, EntryTable
from pcacodec.format.signature import PACK
from pcacodec.model import Model

_TABLES_KEPT = 4096  # about a million entries, in 60 MB
_SIGNATURE_BYTES = 12  # the index's checksum and position
_SMALLEST_MAPPED_ENTRY = 1 << 20


class Catalogue:
    """Reads the index at once, and a group's table when it is first needed."""

    def __init__(self, data: Data) -> None:
        if not pack.is_pack(data):
            raise DamagedFileError("not a pack, or both its start and its end are damaged")
        index = pack.read_index(data)
        self.data, self.has_index = data, index is not None
        self.groups = pack.search_groups(data) if index is None else index
        self._images_before = [0, *itertools.accumulate(group.images for group in self.groups)]
        self._first_names = [group.first_name for group in self.groups]
        self.images = self._images_before[-1]
        self.signature = len(data), data[max(0, len(data) - _SIGNATURE_BYTES) : len(data)]
        self.table = functools.lru_cache(_TABLES_KEPT)(self._read_table)

    def image(self, index: int) -> tuple[EntryTable, int]:
        """The table and the row of an image, by its number."""
        group = bisect.bisect_right(self._images_before, index) - 1
        table = self.table(group)
        return table, table.images.item(index - self._images_before[group])

    def find(self, name: str) -> tuple[EntryTable, int] | None:
        group = bisect.bisect_right(self._first_names, pack.name_bytes(name)) - 1
        if group < 0 or name not in (names := self.table(group).names):
            return None
        return self.table(group), names.index(name)

    def number_of(self, name: str) -> int:
        """How many images come before the entry of this name."""
        if (found := self.find(name)) is None:
            raise damaged("its names are out of order")
        group = bisect.bisect_right(self._first_names, pack.name_bytes(name)) - 1
        return self._images_before[group] + int(found[0].images.searchsorted(found[1]))

    def names(self, kind: EntryKind) -> list[str]:
        names: list[str] = []
        for table in map(self._read_table, range(len(self.groups))):
            names += itertools.compress(table.names, (table.kinds == kind).tolist())
        return names

    def content(self, table: EntryTable, row: int) -> bytes:
        return self._span(table.starts.item(row), table.starts.item(row + 1))

    def _span(self, start: int, stop: int) -> bytes:
        if stop > len(self.data):
            raise damaged("it is cut short")
        return self.data[start:stop]

    def link_target(self, entry: Entry) -> str:
        if (target := pack.without_checksum(self._span(entry.start, entry.start + entry.size))) is None:
            raise damaged("the link's checksum does not match")
        return pack.name_text(target)

    def model(self) -> Model | None:
        """The one that was given to `encode`, which is the first entry."""
        if self._first_names[:1] != [b""] or (table := self.table(0)).kind(0) != EntryKind.MODEL:
            return None
        try:
            return Model.from_bytes(self.content(table, 0))
        except DamagedModelError:
            raise DamagedModelError("the model in the pack is damaged") from None

    def tables(self) -> Iterator[EntryTable]:
        """All that are not lost."""
        for group in range(len(self.groups)):
            with contextlib.suppress(DamagedFileError):
                yield self._read_table(group)

    def damage(self) -> Iterator[str]:
        """What is wrong with the pack's own records, even where a spare makes up for it."""
        if self.data[: len(PACK)] != PACK:
            yield "its first bytes are damaged, which costs no entry"
        if not self.has_index:
            yield "it is cut short or its index is damaged, so entries may be missing"
            return
        for group in self.groups:
            lost = [position for position in (group.table, group.copy) if EntryTable.at(self.data, position) is None]
            if len(lost) == 2:
                yield f"the table of the entries from {pack.name_text(group.first_name)!r} on is lost, and they with it"
            elif lost:
                yield f"a table at byte {lost[0]:,} is damaged, which costs no entry as it has a spare"

    def _read_table(self, index: int) -> EntryTable:
        group = self.groups[index]
        table = EntryTable.at(self.data, group.table) or EntryTable.at(self.data, group.copy)
        if table is None or (table.position, len(table.images)) != (group.table, group.images):
            raise damaged("a table of its entries is lost, and so is the copy")
        return table


def entry_data(path: Path, start: int, size: int) -> Data:
    """One entry of the pack at this path. A large one is mapped, so that it is never all in memory."""
    with path.open("rb", buffering=0) as file:
        if start + size > os.fstat(file.fileno()).st_size:
            raise damaged("it is cut short")
        if size < _SMALLEST_MAPPED_ENTRY:
            file.seek(start)
            return file.read(size)
        skipped = start % mmap.ALLOCATIONGRANULARITY
        entry = _EntryMap(file.fileno(), skipped + size, access=mmap.ACCESS_READ, offset=start - skipped)
        entry.skipped = skipped
        return entry


class _EntryMap(FileMap):
    """A map must start on a page, so this one hides the bytes between there and the entry."""

    skipped = 0

    def __len__(self) -> int:
        return super().__len__() - self.skipped

    def __getitem__(self, key: Any) -> Any:
        places = range(self.skipped, super().__len__())[key]
        return super().__getitem__(places if isinstance(places, int) else slice(places.start, places.stop))
