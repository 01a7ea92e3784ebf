"""Pillow's images to and from .pca files, for the plug-in."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import Image, ImagePalette, ImageSequence

import pcacodec
from pcacodec.errors import PcaCodecError
from pcacodec.files.picture import Picture
from pcacodec.files.readers.everyday.pillow import read_metadata, samples_of
from pcacodec.format.container import Container
from pcacodec.format.header import Header
from pcacodec.model.finding import as_model, find_model, folders_above, leave_copy
from pcacodec.plugins.chunks import RATES

SAVE_OPTIONS = (*RATES, "model", "embed_model", "effort", "threads", "nodata", "peak")
GREY_MODES = {"bool": "1", "uint8": "L", "uint16": "I;16", "int8": "I", "int16": "I", "int32": "I"}
GREY_MODES |= {"float16": "F", "float32": "F"}
MODES = {"1", "L", "LA", "P", "PA", "RGB", "RGBA", "CMYK", "I", "I;16", "I;16L", "I;16B", "I;16N", "F"}


def read_front(file: IO[bytes]) -> tuple[Header, dict[str, bytes]]:
    container = Container(file.read())
    assert container.header is not None
    return container.header, container.metadata(None)


def mode_of(header: Header, metadata: Mapping[str, bytes]) -> str:
    """The mode that holds every sample. Where there is none, nothing is dropped to make the image fit."""
    colour = set(metadata.get("colour", b"").split()) - {b"alpha", b"inverted"}
    modes = {1: GREY_MODES.get(header.dtype.name)}
    if "palette" in metadata:
        modes = {1: "P", 2: "PA"} if header.dtype == np.uint8 and len(metadata["palette"]) <= 4 * 256 else {}
    elif header.dtype == np.uint8 and colour == {b"cmyk"}:
        modes = {4: "CMYK"}
    elif header.dtype == np.uint8 and not colour:
        modes |= {3: "RGB", **({2: "LA", 4: "RGBA"} if header.alpha else {})}
    if (mode := modes.get(header.channels)) is None:
        raise PcaCodecError(
            f"Pillow has no mode for this image's {header.channels} x {header.dtype.name} channels: use pcacodec.decode"
        )
    return mode


def palette_of(metadata: Mapping[str, bytes]) -> ImagePalette.ImagePalette:
    colours = np.frombuffer(metadata["palette"], np.uint8).reshape(-1, 4)
    mode = "RGB" if colours[:, 3].min() == 255 else "RGBA"
    return ImagePalette.ImagePalette(mode, colours[:, : len(mode)].tobytes())


def places_around(name: str | bytes) -> list[Path]:
    return folders_above(os.fsdecode(name)) if name else []


def decode(data: bytes, mode: str, metadata: dict[str, bytes], model: Any, search: list[Path]) -> list[Image.Image]:
    picture = Picture(pcacodec.decode(data, model=model, search=search), pcacodec.info(data)["axes"], metadata)
    pages = (picture if "palette" in metadata else picture.within_maxval().shown()).pages
    dtype = {"I": "=i4", "F": "=f4", "I;16": "<u2"}.get(mode, "u1")
    size, layout = (pages.shape[2], pages.shape[1]), "1;8" if mode == "1" else mode
    return [Image.frombytes(mode, size, np.ascontiguousarray(page, dtype).data, "raw", layout) for page in pages]


def encode(image: Image.Image, options: Mapping[str, Any], every_frame: bool, name: str | bytes) -> bytes:
    """Metadata comes from `options`, or else from the image: Pillow's habit of dropping it loses the orientation."""
    frames = [image]
    if every_frame:
        sources = [image, *options.get("append_images", ())]
        frames = [frame.copy() for source in sources for frame in ImageSequence.Iterator(source)]
    frames = _alike(frames)
    metadata = _metadata(frames[0], image.info | dict(options.items()))
    pages = np.stack([samples_of(frame) for frame in frames])
    picture = Picture.from_pages(pages, metadata, exact="palette" in metadata)
    keywords = picture.encode_options() | {key: options[key] for key in SAVE_OPTIONS if key in options}
    data = pcacodec.encode(picture.samples, metadata=picture.metadata, **keywords)
    if name and keywords.get("model") is not None:
        _leave_model(data, keywords["model"], places_around(name))
    return data


def _alike(frames: list[Image.Image]) -> list[Image.Image]:
    """Frames of one size and mode. Transparency by colour key becomes alpha, which lossy coding keeps."""
    first = frames[0]
    if any(frame.size != first.size for frame in frames):
        raise PcaCodecError("the frames of a .pca file must all have one size")
    if unknown := {frame.mode for frame in frames} - MODES:
        raise PcaCodecError(f"cannot write mode {min(unknown)} as a .pca file: convert it to RGB or RGBA")
    if len({(frame.mode, str(frame.getpalette(None)), str(frame.info.get("transparency"))) for frame in frames}) > 1:
        if not {frame.mode for frame in frames} <= {"1", "L", "LA", "P", "PA", "RGB", "RGBA"}:
            raise PcaCodecError("the frames of a .pca file must all have one mode")
        return [frame.convert("RGBA") for frame in frames]
    if "transparency" not in first.info or first.mode in ("P", "LA", "RGBA"):
        return frames
    if first.mode not in ("1", "L", "RGB"):
        raise PcaCodecError(f"cannot keep the transparency of mode {first.mode}: use `pcacodec encode` on its file")
    return [frame.convert("RGBA" if first.mode == "RGB" else "LA") for frame in frames]


def _metadata(frame: Image.Image, info: dict[Any, Any]) -> dict[str, bytes]:
    sample = frame.crop((0, 0, 1, 1))
    sample.apply_transparency()
    if isinstance(info.get("exif"), Image.Exif):
        info["exif"] = info["exif"].tobytes()
    texts = {name: value.encode() for name in ("xmp", "comment") if isinstance(value := info.get(name), str)}
    sample.info = {name: value for name, value in (info | texts).items() if value is not None}
    metadata = read_metadata(sample)
    if frame.mode in ("P", "PA"):
        colours = bytes(sample.getpalette("RGBA") or ())
        missing = int(np.asarray(frame.getchannel(0)).max()) + 1 - len(colours) // 4
        metadata["palette"] = colours + b"\0\0\0\xff" * missing
    return metadata


def _leave_model(data: bytes, source: Any, places: list[Path]) -> None:
    """Unless `decode` would find it already, as with a model that lies above the folders being filled."""
    file = Container(data)
    if file.model_id and not file.embeds_model:
        try:
            find_model(file.model_id, search=places)
        except PcaCodecError:
            leave_copy(as_model(source), places[0])
