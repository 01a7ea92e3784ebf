"""The kinds of recipe, and what a decoder does with one. A recipe is untrusted until it is parsed."""

from typing import BinaryIO

from pcacodec.files.assembly import archives, png, spans
from pcacodec.files.assembly.lazy_bytes import LazyBytes, blocks
from pcacodec.files.assembly.parts import Parts, Recipe
from pcacodec.format.fields import Reader, damaged, number

_JPEG_KIND = 1


class Whole:
    """The remainder is the file."""

    def to_bytes(self) -> bytes:
        return b""

    def largest_size(self, parts: Parts) -> int:
        return len(parts.remainder)

    def write(self, parts: Parts, sink: BinaryIO, threads: int | None) -> None:
        sink.writelines(blocks(parts.remainder))

    def hollow(self, parts: Parts) -> LazyBytes:
        return parts.remainder


class JpegRecipe:
    """The one blob of the one group is the file."""

    def __init__(self, size: int) -> None:
        self.size = size

    def to_bytes(self) -> bytes:
        return number(_JPEG_KIND) + number(self.size)

    def largest_size(self, parts: Parts) -> int:
        return self.size

    def write(self, parts: Parts, sink: BinaryIO, threads: int | None) -> None:
        if sink.write(self.hollow(parts)) != self.size:
            raise damaged("its JPEG data does not fit its recipe")

    def hollow(self, parts: Parts) -> bytes:
        return b"".join(parts.jpegs(0))


def assemble(recipe: bytes, parts: Parts, sink: BinaryIO, threads: int | None = None) -> None:
    """Write the file into an empty sink that can seek and be read. Its position afterwards is anywhere."""
    parse(recipe, parts).write(parts, sink, threads)


def rehearse(recipe: bytes, parts: Parts, sink: BinaryIO, threads: int | None = None) -> None:
    """As `assemble`, for a file that nobody will keep: a PNG is spared deflating, which takes longer than decoding."""
    if isinstance(parsed := parse(recipe, parts), png.PngRecipe):
        parsed.write(parts, sink, threads, hasty=True)
    else:
        parsed.write(parts, sink, threads)


def largest_size(recipe: bytes, parts: Parts) -> int:
    """The size of the file that `assemble` writes, with whatever it compresses afresh counted as uncompressed."""
    return parse(recipe, parts).largest_size(parts)


def hollow(recipe: bytes, parts: Parts) -> LazyBytes:
    """The file without its rasters' samples, for the readers. Only the JPEG groups that they read are asked for, and
    skeletons will do where they read metadata alone."""
    return parse(recipe, parts).hollow(parts)


def parse(data: bytes, parts: Parts, is_member: bool = False) -> Recipe:
    if not data:
        return Whole()
    reader = Reader(data)
    kind = reader.number()
    recipe: Recipe
    if kind == _JPEG_KIND:
        recipe = JpegRecipe(reader.number())
    elif kind == png.KIND:
        recipe = png.PngRecipe.parse(reader, parts)
    elif kind == spans.KIND:
        recipe = spans.Spans.parse(reader, parts)
    elif kind == archives.KIND and not is_member:
        recipe = archives.ArchiveRecipe.parse(reader, parts, lambda data, parts: parse(data, parts, is_member=True))
    else:
        raise damaged("its recipe is of an unknown kind")
    if reader.rest():
        raise damaged("its recipe is too long")
    return recipe
