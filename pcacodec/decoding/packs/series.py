"""Reading a pack's images that lean on the image before, without going back to the start of a series for each."""

from collections.abc import Callable

from pcacodec.decoding.packs.catalogue import Catalogue
from pcacodec.decoding.reader import FileReader
from pcacodec.errors import DamagedFileError
from pcacodec.format.fields import damaged
from pcacodec.format.header import GROUP_PAGES
from pcacodec.layers.guide import EarlierImage

Opener = Callable[[bytes], FileReader]


class SeriesReader:
    """Remembers the last image of a series that it decoded. Safe in threads, though they make it forget."""

    def __init__(self) -> None:
        self._latest: EarlierImage | None = None

    def lead(self, reader: FileReader, find_before: Callable[[], tuple[Catalogue, int]], open_entry: Opener) -> None:
        """Decode a reader's main image, if it leans on another. `find_before` finds that one's number in the pack."""
        if not (wanted := reader.file.header and reader.file.header.follows):
            return
        latest = self._latest
        if latest is None or latest.checksum != wanted:
            latest = self._reach(*find_before(), wanted, open_entry)
        self._latest = reader.hold_image(latest)

    def _reach(self, catalogue: Catalogue, number: int, wanted: bytes | None, open_entry: Opener) -> EarlierImage:
        latest, waiting = self._latest, list[tuple[str, FileReader]]()
        name = None
        try:
            while wanted and not (latest and latest.checksum == wanted):
                if number < 0 or len(waiting) == GROUP_PAGES - 1:
                    raise damaged("its series has no start")
                table, row = catalogue.image(number)
                name, number = table.names[row], number - 1
                reader = open_entry(catalogue.content(table, row))
                if reader.file.checksum != wanted:
                    raise damaged("it is not the file that the next was coded after")
                waiting.append((name, reader))
                wanted = reader.file.header and reader.file.header.follows
            while waiting:
                name, reader = waiting.pop()
                latest = reader.hold_image(latest)
        except DamagedFileError as error:
            raise (DamagedFileError(f"it leans on {name}: {error}") if name else error) from None
        assert latest is not None
        return latest
