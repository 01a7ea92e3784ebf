"""Writing a picture as a TIFF, with the tags that it came with."""

import json
import struct
from dataclasses import replace
from fractions import Fraction
from typing import Any, BinaryIO

import numpy as np
import tifffile

from pcacodec.files.picture import Picture
from pcacodec.files.tiff import layout
from pcacodec.files.tiff.layout import Tags

CLASSIC_LIMIT = 2**32 - 2**27  # bytes of samples that leave room for tags, and for data that deflate enlarges


def write_tiff(file: BinaryIO, picture: Picture, suffix: str) -> None:
    carried = picture.json("tiff", {})
    if carried and carried["axes"] != picture.axes:  # --axes changed how the array was coded, not how it is stored
        picture = _as_stored(picture, carried["axes"])
    elif (palette := picture.palette) is not None and palette[:, 3].min() < 255:  # a TIFF's palette has no opacity
        picture = picture.shown()
    pages, described = picture.pages, carried.get("pages", [{}])
    planar = pages.shape[3] > 1 and picture.axes.index("C") < picture.axes.index("Y")
    shared, directories = _shared_tags(picture)
    is_big = pages.nbytes > CLASSIC_LIMIT
    pointers = dict.fromkeys(directories, 16 if is_big else 8)  # to the first directory, until theirs are written
    big_endian = carried.get("big_endian")  # ImageJ's binary tags are in the byte order of their file
    with tifffile.TiffWriter(file, bigtiff=is_big, byteorder=">" if big_endian else "<", ome=False) as tiff:
        for index, samples in enumerate(pages):
            page = layout.usual_page(picture) | described[min(index, len(described) - 1)]
            tags = {code: tag for code, tag in shared.items() if index == 0 or code in layout.NEEDED}
            if index == 0 and "stack" in carried:
                tags[layout.DESCRIPTION] = [layout.ASCII, _stack_description(picture, carried["stack"])]
            tags |= page.get("tags", {})
            tiff.write(
                samples[..., 0] if samples.shape[2] == 1 else np.moveaxis(samples, 2, 0) if planar else samples,
                photometric=page["photometric"],
                planarconfig=None if samples.shape[2] == 1 else "separate" if planar else "contig",
                extrasamples=page["extrasamples"] or None,
                metadata=None,
                maxworkers=1,
                **_storage(picture),
                **_tag_options(tags, samples.dtype, pointers if index == 0 else {}),
            )
    if directories:
        _append_directories(file, directories)


def _as_stored(picture: Picture, axes: str) -> Picture:
    page_shape = picture.samples.shape[-len(axes.removeprefix("P")) :]
    return replace(picture, samples=picture.samples.reshape((-1,) * axes.count("P") + page_shape), axes=axes)


def _storage(picture: Picture) -> dict[str, Any]:
    dtype, maxval = picture.samples.dtype, picture.json("maxval")
    if maxval and "tiff" in picture.metadata and "palette" not in picture.metadata:
        return {"bitspersample": maxval.bit_length()}  # tifffile packs bits only without compression
    if "ImageJ=" in picture.metadata.get("tiff", b"").decode():
        return {}  # ImageJ reads a stack as one run of plain samples
    predictor = dtype.kind in "iu" and dtype.itemsize <= 4
    return {"compression": "zlib", "compressionargs": {"level": 3}, "predictor": predictor}


def _stack_description(picture: Picture, stack: dict[str, Any]) -> str:
    """Keeps a hyperstack's shape when its own description is gone."""
    axes = picture.axes.removeprefix("P").replace("C", "S")
    shape = picture.samples.shape[-len(axes) :]
    return json.dumps({"shape": [*stack["shape"], *shape], "axes": stack["axes"] + axes})


def _shared_tags(picture: Picture) -> tuple[Tags, dict[int, dict[int, Any]]]:
    """Tags for the metadata that any format may have given, and EXIF's directories."""
    metadata, directories = picture.metadata, {}
    types = {"icc": layout.UNDEFINED, "xmp": layout.BYTE, "iptc": layout.BYTE}
    tags = {
        code: [types[name], metadata[name].decode("latin-1")]
        for name, code in layout.SHARED.items()
        if name in metadata
    }
    if "exif" in metadata:
        from pcacodec.files import exif

        block = exif.parse(metadata["exif"])
        directories = exif.directories(block)
        for number in exif.MAIN_TAGS if "tiff" not in metadata else ():
            if isinstance(value := block.get(number), str | int):
                tags[str(number)] = [layout.ASCII, value] if isinstance(value, str) else [layout.SHORT, [value]]
    if "comment" in metadata:
        tags.setdefault(layout.DESCRIPTION, [layout.ASCII, metadata["comment"].decode("latin-1")])
    if "dpi" in metadata and "tiff" not in metadata:
        for code, dots in zip((layout.X_RESOLUTION, layout.Y_RESOLUTION), picture.json("dpi"), strict=True):
            tags[code] = [layout.RATIONAL, Fraction(dots).limit_denominator(10_000).as_integer_ratio()]
    if (palette := picture.palette) is not None:
        tags[layout.COLOUR_MAP] = [layout.SHORT, palette[:, :3].T.ravel() * np.uint16(257)]
    return tags, directories


def _tag_options(tags: Tags, dtype: np.dtype, pointers: dict[int, int]) -> dict[str, Any]:
    """tifffile takes some tags as keywords, and the rest as tuples."""
    values = {code: value.encode("latin-1") if isinstance(value, str) else value for code, (_, value) in tags.items()}
    options = {"description": values.pop(layout.DESCRIPTION, None), "software": values.pop(layout.SOFTWARE, False)}
    resolution = [values.pop(code, None) for code in (layout.X_RESOLUTION, layout.Y_RESOLUTION)]
    unit = values.pop(layout.RESOLUTION_UNIT, [2])[0]
    if all(ratio and len(ratio) == 2 and ratio[1] for ratio in resolution):
        options |= {"resolution": tuple(map(tuple, resolution)), "resolutionunit": unit if unit in range(1, 6) else 1}
    if (colours := values.pop(layout.COLOUR_MAP, None)) is not None and dtype.kind == "u":
        colours = np.array(colours, np.uint16).reshape(3, -1)
        options["colormap"] = np.pad(colours, [(0, 0), (0, 256**dtype.itemsize - colours.shape[1])])
    extratags: list[tuple[int | str, int, int, Any]] = [
        (int(code), tags[code][0], len(value) // (2 if tags[code][0] in (5, 10) else 1), value)
        for code, value in values.items()
        if len(value)
    ]
    # tifffile drops a pointer to a directory that is given by number, and writes one that is given by name.
    extratags += [(tifffile.TIFF.TAGS[code], layout.LONG, 1, offset) for code, offset in pointers.items()]
    return options | {"extratags": extratags}


def _append_directories(file: BinaryIO, directories: dict[int, dict[int, Any]]) -> None:
    """tifffile cannot write EXIF's directories, and Pillow can."""
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    file.seek(0)
    header = file.read(16)
    file.seek(0)
    with tifffile.TiffFile(file) as tiff:
        entries = {code: tiff.pages.first.tags[code].offset for code in directories}
        for code, tags in directories.items():
            directory = ImageFileDirectory_v2(header if tiff.is_bigtiff else header[:8], group=code)
            directory.update(tags)
            file.write(b"\0" * (file.seek(0, 2) % 2))  # a directory starts on a word boundary
            offset = file.tell()
            file.write(directory.tobytes(offset))
            # By hand, as TiffTag.overwrite on such a pointer damages the file in tifffile 2026.12.
            pointer = struct.pack(
                tiff.byteorder + ("HQQ" if tiff.is_bigtiff else "HII"), 16 if tiff.is_bigtiff else 4, 1, offset
            )
            file.seek(entries[code] + 2)  # past the tag's code: its type, count and value
            file.write(pointer)
