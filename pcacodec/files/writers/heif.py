"""Adding a profile, EXIF and XMP to the still AVIF that libavif wrote, as imagecodecs passes it none."""

import struct
from collections.abc import Mapping

from pcacodec.files import exif

PRIMARY = 1  # libavif's number for the colour item
ESSENTIAL = 0x80  # marks a property that a viewer must apply
# Viewers ignore EXIF's orientation in an AVIF. For each of its values: quarter turns to the left, and then a mirror.
TURNS = {3: 2, 5: 1, 6: 3, 7: 3, 8: 1}
MIRRORS = {2: 1, 4: 0, 5: 0, 7: 0}
LOCATION = struct.Struct(">HHHII")  # an item's number, file, count of extents, offset and length
LOCATIONS_START = b"\0\0\0\0\x44\0"  # version 0, with offsets and lengths of four bytes


def with_metadata(data: bytes, metadata: Mapping[str, bytes]) -> bytes:
    top = _split(data)
    meta = _split(top[b"meta"][4:])  # past its version and flags, as below
    if not meta[b"iloc"].startswith(LOCATIONS_START):
        raise ValueError("this version of libavif lays out its files in an unknown way")
    locations = list(LOCATION.iter_unpack(meta[b"iloc"][8:]))
    meta[b"iprp"] = _with_properties(_split(meta[b"iprp"]), metadata)
    entries, references, end = meta[b"iinf"][6:], meta.get(b"iref", bytes(4)), len(data)
    # EXIF's content starts with the offset of its TIFF header.
    for name, kind, prefix in (("exif", b"Exif\0", bytes(4)), ("xmp", b"mime\0application/rdf+xml\0", b"")):
        if name in metadata:
            number, content = len(locations) + 1, prefix + metadata[name]
            locations.append((number, 0, 1, end, len(content)))
            entries += _box(b"infe", struct.pack(">B3xHH", 2, number, 0) + kind)
            references += _box(b"cdsc", struct.pack(">HHH", number, 1, PRIMARY))
            top[b"mdat"] += content
            end += len(content)
    meta[b"iinf"] = struct.pack(">4xH", len(locations)) + entries
    meta |= {b"iref": references} if references[4:] else {}

    def joined(shift: int) -> bytes:
        table = b"".join(LOCATION.pack(*item, offset + shift, length) for *item, offset, length in locations)
        meta[b"iloc"] = LOCATIONS_START + len(locations).to_bytes(2) + table
        return _join(top | {b"meta": bytes(4) + _join(meta)})

    return joined(len(joined(0)) - end)  # the items move by as much as the boxes before them have grown


def _with_properties(boxes: dict[bytes, bytes], metadata: Mapping[str, bytes]) -> bytes:
    orientation = exif.orientation(exif.parse(metadata.get("exif", b"")))
    added = [(_box(b"colr", b"prof" + metadata["icc"]), 0)] if "icc" in metadata else []
    for kind, values in ((b"irot", TURNS), (b"imir", MIRRORS)):
        if orientation in values:
            added.append((_box(kind, bytes([values[orientation]])), ESSENTIAL))
    first = len(_pieces(boxes[b"ipco"])) + 1
    boxes[b"ipco"] += b"".join(box for box, _ in added)
    table = bytearray(boxes[b"ipma"])  # flags, the count of items, the primary's number, its count and its properties
    table[11 + table[10] : 11 + table[10]] = bytes(first + index | flag for index, (_, flag) in enumerate(added))
    table[10] += len(added)
    return _join(boxes | {b"ipma": bytes(table)})


def _pieces(data: bytes) -> list[tuple[bytes, bytes]]:
    pieces, position = [], 0
    while position < len(data):
        size, kind = struct.unpack_from(">I4s", data, position)
        pieces.append((kind, data[position + 8 : position + size]))
        position += size
    return pieces


def _split(data: bytes) -> dict[bytes, bytes]:
    return dict(_pieces(data))


def _box(kind: bytes, content: bytes) -> bytes:
    return (len(content) + 8).to_bytes(4) + kind + content


def _join(boxes: dict[bytes, bytes]) -> bytes:
    return b"".join(_box(kind, content) for kind, content in boxes.items())
