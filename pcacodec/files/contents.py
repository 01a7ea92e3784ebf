"""What a reader finds in a file, before any sample is read."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from pcacodec.errors import PcaCodecError, describe_error
from pcacodec.files.assembly.lazy_bytes import LazyBytes
from pcacodec.files.assembly.parts import Parts, Recipe
from pcacodec.files.assembly.recipes import parse
from pcacodec.files.picture import Picture
from pcacodec.format.parts import Role
from pcacodec.image.axes import checked_axes, in_axes
from pcacodec.image.raster import Raster


class AxesError(PcaCodecError):
    """The axes that the user gave do not fit the file. The file itself is sound."""


class KeptAsBytesError(PcaCodecError):
    """A file's samples could not be written back, so they stay in it. The message says why."""


class Array(NamedTuple):
    blank: Picture  # with the array's shape, type and meaning, and zeros that take no memory for samples
    raster: Raster
    role: Role = Role.IMAGE

    def samples(self) -> np.ndarray:
        """All of them, with the axes of `blank`."""
        pages, height, width, _ = self.raster.shape
        samples = in_axes(self.raster[0:pages, 0:height, 0:width], self.blank.axes)
        return samples if samples.flags.writeable else samples.copy()


class JpegGroup(NamedTuple):
    tables: bytes  # a TIFF's JPEGTables
    blobs: Callable[[], list[bytes]]


@dataclass(frozen=True)
class Dissection:
    """A file taken apart: `assembly.assemble` makes it again from the recipe and these parts."""

    steps: Recipe
    remainder: LazyBytes
    check: Callable[[Any, Parts], None] | None = None  # raises unless the parsed recipe makes the file of these parts
    arrays: Sequence[Array] = ()
    jpegs: Sequence[JpegGroup] = ()
    identical: bool = True  # it comes back byte for byte, rather than compressed afresh
    reason: str = ""  # why the main image is in the remainder, if it is
    can_take_loss: bool = True

    @property
    def recipe(self) -> bytes:
        return self.steps.to_bytes()

    @property
    def parts(self) -> Parts:
        return Parts(self.remainder, [array.raster for array in self.arrays], lambda group: self.jpegs[group].blobs())

    @property
    def takes_loss(self) -> bool:
        """Whether lossy samples of the main image can go back into the file."""
        return self.can_take_loss and bool(self.arrays) and self.arrays[0].role == Role.IMAGE

    def prove(self) -> bool:
        """Whether the file comes back as promised from its own samples, which are all read."""
        parts = self.parts
        try:
            with reading("image"):
                if self.check:
                    self.check(parse(self.recipe, parts), parts)
        except PcaCodecError:
            return False
        return True


@dataclass(frozen=True)
class Contents:
    arrays: Sequence[Array]  # the main image, its levels from the largest down, and then the rest
    dissect: Callable[["Contents"], Dissection]  # may raise KeptAsBytesError
    full_metadata: Callable[[], dict[str, bytes]] | None = None  # if the main image's `blank` has only what is quick
    left_out: Sequence[str] = ()  # notes on what the main image alone does not hold

    @classmethod
    def of_picture(cls, picture: Picture, reason: str) -> "Contents":
        """For a file that is read whole, and that keeps its samples for this reason."""
        return cls([Array(picture, picture.pages)], kept_as_bytes(reason))

    @property
    def main(self) -> Array:
        return self.arrays[0]

    def metadata(self) -> dict[str, bytes]:
        """The main image's."""
        with reading("image"):
            return self.full_metadata() if self.full_metadata else self.main.blank.metadata

    def picture(self) -> Picture:
        """The main image, read whole."""
        blank = self.main.blank
        notes = (*blank.notes, *self.left_out)
        return replace(blank, samples=self.main.samples(), metadata=self.metadata(), notes=notes)


def kept_as_bytes(reason: str) -> Callable[[Contents], Dissection]:
    def refuse(contents: Contents) -> Dissection:
        raise KeptAsBytesError(reason)

    return refuse


def no_samples(shape: Sequence[int], dtype: np.dtype | str) -> np.ndarray:
    """Stands for the samples in a blank picture."""
    return np.ndarray(shape, dtype, bytes(np.dtype(dtype).itemsize), strides=[0] * len(shape))


def given_axes(axes: str, dimensions: int) -> str:
    try:
        return checked_axes(axes, dimensions)
    except PcaCodecError as error:
        raise AxesError(error) from None


@contextlib.contextmanager
def reading(format: str) -> Iterator[None]:
    """Each library has its own errors for damaged files, and lets others through."""
    try:
        yield
    except PcaCodecError:
        raise
    except Exception as error:
        raise PcaCodecError(f"cannot read this {format} file: {describe_error(error)}") from error
