"""JPEG, through Pillow, which gets CMYK the right way up."""

from typing import Any, BinaryIO

import numpy as np
from PIL import ImageSequence

from pcacodec.files import pillow
from pcacodec.files.picture import Picture

END_OF_IMAGE = b"\xff\xd9"
PHOTOSHOP = b"Photoshop 3.0\0"  # starts an APP13 segment, which holds the IPTC record
UNDERSTOOD = (b"JFIF", b"JFXX", b"Exif\0", b"http://ns.adobe.com/xap/", b"ICC_PROFILE", b"MPF\0", b"Adobe", PHOTOSHOP)
BLOCK_RATIO = 2048  # a block of 64 pixels, of up to four channels, takes at least a bit
MP_ENTRIES = 0xB002


def read_jpeg(file: BinaryIO) -> Picture:
    image: Any = pillow.open_image(file, "Jpeg")
    pillow.check_size(image, file, BLOCK_RATIO)
    metadata = pillow.read_metadata(image) | _read_segments(image.applist)
    kinds = [entry["Attribute"]["MPType"] for entry in image.mpinfo[MP_ENTRIES][1:]] if image.format == "MPO" else []
    has_views = any(not kind.startswith("Large Thumbnail") for kind in kinds)
    if has_views and len({(frame.size, frame.mode) for frame in ImageSequence.Iterator(image)}) == 1:  # a stereo pair
        frames = [pillow.samples_of(frame) for frame in ImageSequence.Iterator(image)]
        return Picture.from_pages(np.stack(frames), metadata, lossy=True)
    # Cameras append previews, gain maps and videos. Opening a JPEG stops at its first scan, past EXIF's thumbnail.
    image = pillow.open_image(file, "Jpeg")
    file.seek(0 if kinds else file.tell())
    trailer = file.read()[image.mpinfo[MP_ENTRIES][0]["Size"] :] if kinds else file.read().partition(END_OF_IMAGE)[2]
    metadata["trailer"] = trailer if trailer.strip(b"\0\xff") else b""
    return Picture.from_pages(pillow.samples_of(image)[None], metadata, lossy=True)


def _read_segments(segments: list[tuple[str, bytes]]) -> dict[str, bytes]:
    """Unknown ones are kept too: thermal cameras put their measurements there."""
    comments = [content for marker, content in segments if marker == "COM"]
    records = [content.removeprefix(PHOTOSHOP) for _, content in segments if content.startswith(PHOTOSHOP)]
    others = [
        segment(int(marker.removeprefix("APP")), content)
        for marker, content in segments
        if marker != "COM" and not content.startswith(UNDERSTOOD)
    ]
    return {"comment": b"\n".join(comments), "iptc": b"".join(records), "jpeg": b"".join(others)}


def segment(number: int, content: bytes) -> bytes:
    return bytes([0xFF, 0xE0 + number]) + (len(content) + 2).to_bytes(2) + content
