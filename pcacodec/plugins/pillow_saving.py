"""Pillow's images as .pca files."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image, ImageSequence

import pcacodec
from pcacodec.encoding.options import RATES
from pcacodec.errors import PcaCodecError
from pcacodec.files import exif
from pcacodec.files.calibration import is_calibrated_text, private_tags
from pcacodec.files.picture import Picture, to_json
from pcacodec.files.readers.everyday.pillow import read_metadata, samples_of
from pcacodec.files.tiff.entries import ASCII, EXIF_IFD, INTEROP_IFD, Tags
from pcacodec.files.tiff.layout import DESCRIPTION
from pcacodec.format.container import Container
from pcacodec.model.finding import as_model, leave_copy_unless_found

SAVE_OPTIONS = (*RATES, "lossless", "model", "embed_model", "effort", "tune", "threads", "nodata", "peak")
MODES = {"1", "L", "LA", "P", "PA", "RGB", "RGBA", "CMYK", "I", "I;16", "I;16L", "I;16B", "I;16N", "F"}


def encode(image: Image.Image, options: Mapping[str, Any], every_frame: bool, name: str | bytes) -> bytes:
    """Metadata comes from `options`, or else from the image: Pillow's habit of dropping it loses the orientation."""
    frames = [image]
    if every_frame:
        sources = [image, *options.get("append_images", ())]
        frames = [frame.copy() for source in sources for frame in ImageSequence.Iterator(source)]
    info = image.info | dict(options.items())
    if "exif" not in info:
        info["exif"] = _exif_elsewhere(image)
    timing, frames = _timing(frames, options), _alike(frames)
    metadata = _metadata(frames[0], info) | {"frames": timing}
    pages = np.stack([samples_of(frame) for frame in frames])
    tags = getattr(image, "tag_v2", {})  # a TIFF's, which are not carried, but may show it to be a map or a measurement
    measured = private_tags(map(str, tags)) - set(exif.DIRECTORIES) or is_calibrated_text(
        str(tags.get(int(DESCRIPTION)))
    )
    picture = Picture.from_pages(pages, metadata, exact="palette" in metadata, measured=bool(measured))
    keywords = picture.encode_options() | {key: options[key] for key in SAVE_OPTIONS if key in options}
    data = pcacodec.encode(picture.samples, metadata=picture.metadata, **keywords)
    if name and keywords.get("model") is not None and (file := Container(data)).model_id and not file.embeds_model:
        leave_copy_unless_found(as_model(keywords["model"]), os.fsdecode(name))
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


def _exif_elsewhere(image: Image.Image) -> bytes:
    """What only `getexif` gives: a TIFF's tags, and a block in a PNG's text."""
    image.load()  # which turns a TIFF upright, and takes away its orientation
    found = image.getexif()
    values: dict[int, Any] = {code: found[code] for code in map(int, exif.MAIN_TAGS) if code in found}
    values |= {code: dict(below) for code in map(int, exif.DIRECTORIES) if (below := found.get_ifd(code))}
    if int(INTEROP_IFD) in values.get(int(EXIF_IFD), ()):
        values[int(EXIF_IFD)][int(INTEROP_IFD)] = found.get_ifd(int(INTEROP_IFD))
    copy = Image.Exif()
    copy.endian = order = found.endian or ">"
    copy.update(values)
    return exif.build(_with_own_text(exif.parse(copy.tobytes().removeprefix(b"Exif\0\0")), values), order)


def _with_own_text(tags: Tags, values: Mapping[int, Any]) -> Tags:
    """Pillow reads text as Latin-1, and writes all but ASCII as question marks."""
    for code, tag in tags.items():
        value = values.get(int(code))
        if isinstance(tag[1], dict) and value:
            _with_own_text(tag[1], value)
        elif isinstance(value, str) and tag[0] == ASCII:
            tag[1] = value if max(value, default="") <= "\xff" else value.encode().decode("latin-1")
    return tags


def _timing(frames: list[Image.Image], options: Mapping[str, Any]) -> bytes:
    durations = options.get("duration", [frame.info.get("duration") for frame in frames])
    durations = list(durations) if isinstance(durations, list | tuple) else [durations] * len(frames)
    if len(frames) == 1 or None in durations:
        return b""
    if len(durations) != len(frames):
        raise PcaCodecError(f"there are {len(frames)} frames, and {len(durations)} durations")
    return to_json(
        {"durations": list(map(float, durations)), "loop": int(options.get("loop", frames[0].info.get("loop", 1)))}
    )
