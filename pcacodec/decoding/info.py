"""What a .pca file says of itself, without decoding it."""

from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from pcacodec.coders import Coder
from pcacodec.coders.classic import layout as classic_layout
from pcacodec.errors import DamagedFileError, LimitError, PcaCodecError
from pcacodec.format.container import Container
from pcacodec.format.data import Source, as_data
from pcacodec.format.header import Header
from pcacodec.format.pack import is_pack
from pcacodec.format.parts import Part, Role
from pcacodec.image.samples import working_type
from pcacodec.layers.corrections import promised_bound
from pcacodec.layers.layer import STEP_UNIT, Layer, read_layer, split_tile, step_of
from pcacodec.layers.viewing import Viewing
from pcacodec.model.finding import builtin_ids

if TYPE_CHECKING:
    from pcacodec.decoding.kept import KeptSource
    from pcacodec.files.contents import Contents

Found = TypeVar("Found")

_ARRAY_KEYS = ("bpp", "shape", "axes", "dtype", "pages", "height", "width", "channels", "nodata", "alpha")


def info(data: Source) -> dict[str, Any]:
    """A description, fit for JSON, of a .pca file as bytes or a path. docs/reference/python.md lists the keys."""
    if is_pack(data := as_data(data)):
        from pcacodec.decoding.packs.pack import Pack

        return Pack(data).info()
    file = Container(data)
    contents, part, origin = (
        _from_source(file, None, lambda kept: kept.description()),
        file.part(Role.IMAGE),
        file.origin,
    )
    entries = (contents.metadata() if contents else {}) | file.metadata(None)
    builtin = builtin_ids().get(file.model_id) if file.model_id else None
    header = file.header or (contents and _header_of(contents))
    levels = [part.header.shape for part in file.parts if part.header and part.role == Role.LEVEL]
    levels += [array.blank.samples.shape for array in (contents.arrays if contents else ()) if array.role == Role.LEVEL]
    return {
        "format": file.version,
        "bytes": len(file.data),
        **(_describe_array(header, len(file.data)) if header else dict.fromkeys(_ARRAY_KEYS)),
        **(_describe_tiles(file, part) if part else _describe_untiled(file)),
        "model": file.model_id,
        "builtin_model": builtin.stem if builtin else None,
        "model_embedded": file.embeds_model,
        "metadata": {name: len(value) for name, value in entries.items()},
        "levels": sorted(map(list, set(levels)), reverse=True),
        "source": origin and origin.suffix,
        "fate": origin and origin.fate.name.lower().replace("_", " "),
        "restorable": file.is_restorable,
        **_date_and_camera(entries.get("exif")),
    }


def metadata(data: Source, *, max_bytes: int | None = None) -> dict[str, bytes]:
    """The metadata that `encode` was given, or that the source file holds."""
    return metadata_of(Container(data), max_bytes)


def metadata_of(file: Container, max_bytes: int | None) -> dict[str, bytes]:
    return (_from_source(file, max_bytes, lambda kept: kept.metadata()) or {}) | file.metadata(max_bytes)


def _from_source(file: Container, max_bytes: int | None, read: Callable[["KeptSource"], Found]) -> Found | None:
    """None unless the file keeps a source that a reader can follow."""
    if not file.is_restorable:
        return None
    from pcacodec.decoding.kept import KeptSource

    try:
        return read(KeptSource(file, max_bytes))
    except (DamagedFileError, LimitError):
        raise
    except PcaCodecError:
        if file.header:  # its samples were read, so this is a missing library, and metadata would be lost unsaid
            raise
        return None


def _header_of(contents: "Contents") -> Header:
    blank, (pages, height, width, channels) = contents.main.blank, contents.main.raster.shape
    return Header(
        blank.samples.dtype, blank.axes, pages, height, width, channels, alpha=blank.alpha, nodata=blank.nodata
    )


def _describe_array(header: Header, size: int) -> dict[str, Any]:
    described = {"bpp": 8 * size / header.pixels, "shape": list(header.shape), "dtype": header.dtype.name}
    return {key: described[key] if key in described else getattr(header, key) for key in _ARRAY_KEYS}


def _describe_untiled(file: Container) -> dict[str, Any]:
    coder = "jpeg" if file.part(Role.JPEG) else "bytes"
    exactness = {"lossless": True, "step": None, "tune": None, "max_error": 0}
    return {"coder": coder, "coders": {}, **exactness, "tile": None, "tiles": 0, "lag": 0, "exact_channels": []}


def _describe_tiles(file: Container, part: Part) -> dict[str, Any]:
    assert part.header is not None
    header = part.header
    layers = [main_layer(file, part, index).emptied() for index in range(header.tiles)]
    coders = Counter(str(layer.coder) for layer in layers)
    adaptive = [layer for layer in layers if layer.coder == Coder.ADAPTIVE]
    bounds = [promised_bound(layer, working_type(header.dtype)) for layer in layers]
    description = {
        "coder": coders.most_common(1)[0][0],
        "coders": dict(coders),
        "lossless": all(layer.lossless for layer in layers),
        "step": max((step_of(layer.parameter) / STEP_UNIT * layer.mapping.scale for layer in adaptive), default=None),
        "tune": None if not adaptive else "eye" if Viewing.EYE in adaptive[0].viewing else "psnr",
        "max_error": None if None in bounds else max(bound or 0 for bound in bounds),
        "tile": list(header.longest_tile),
        "tiles": header.tiles,
        "lag": header.lag,
        "exact_channels": list(header.exact_channels),
    }
    if classic := [index for index, layer in enumerate(layers) if layer.coder == Coder.CLASSIC]:
        description["classic"] = classic_layout.describe(main_layer(file, part, classic[0], with_payload=True).payload)
    return description


def _date_and_camera(block: bytes | None) -> dict[str, str | None]:
    if not block:
        return {"date": None, "camera": None}
    from pcacodec.files import exif

    return exif.date_and_camera(block)


def main_layer(file: Container, part: Part, index: int, with_payload: bool = False) -> Layer:
    assert part.header is not None
    reader = file.unchecked_block(part.first_block + index)
    if part.header.exact_channels:
        reader = split_tile(reader)[0]
    return read_layer(reader, working_type(part.header.dtype), with_payload)
