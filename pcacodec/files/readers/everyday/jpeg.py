"""JPEG, through Pillow, which gets CMYK the right way up."""

from typing import Any

import numpy as np
from PIL import ImageSequence

from pcacodec.files.assembly.lazy_bytes import LazyBytes, as_file
from pcacodec.files.assembly.recipes import JpegRecipe
from pcacodec.files.contents import Contents, Dissection, JpegGroup, KeptAsBytesError, no_samples
from pcacodec.files.picture import Picture
from pcacodec.files.readers.claims import check_claim
from pcacodec.files.readers.everyday import pillow
from pcacodec.files.readers.locating import by_pages

END_OF_IMAGE = b"\xff\xd9"
PHOTOSHOP = b"Photoshop 3.0\0"  # starts an APP13 segment, which holds the IPTC record
UNDERSTOOD = (b"JFIF", b"JFXX", b"Exif\0", b"http://ns.adobe.com/xap/", b"ICC_PROFILE", b"MPF\0", b"Adobe", PHOTOSHOP)
BLOCK_RATIO = 2048  # a block of 64 pixels, of up to four channels, takes at least a bit
MP_ENTRIES = 0xB002


def read_jpeg(source: LazyBytes, axes: str | None) -> Contents:
    file = as_file(source)
    image: Any = pillow.open_image(file, "Jpeg")
    first_scan = file.tell()  # opening a JPEG stops there, past EXIF's thumbnail
    entries = image.mpinfo[MP_ENTRIES] if image.format == "MPO" else []
    has_views = any(not entry["Attribute"]["MPType"].startswith("Large Thumbnail") for entry in entries[1:])
    is_stereo = has_views and _are_alike(source, entries)
    sides = (len(entries) if is_stereo else 1, image.height, image.width, len(image.getbands()))
    metadata = pillow.read_metadata(image) | _read_segments(image.applist)
    blank = Picture.from_pages(no_samples(sides, "u1"), metadata, lossy=True)

    def decode(page: int) -> np.ndarray:
        check_claim(blank.samples.nbytes, len(source), BLOCK_RATIO)
        view = pillow.open_image(as_file(source), "Jpeg")
        view.seek(page)
        return pillow.samples_of(view)

    def with_trailer() -> dict[str, bytes]:
        """Cameras append previews, gain maps and videos."""
        trailer = source[entries[0]["Size"] :] if entries else source[first_scan:].partition(END_OF_IMAGE)[2]
        return blank.metadata | ({"trailer": trailer} if trailer.strip(b"\0\xff") and not is_stereo else {})

    def dissect(contents: Contents) -> Dissection:
        check_claim(blank.samples.nbytes, len(source), BLOCK_RATIO)
        if (content := source[:]).find(END_OF_IMAGE, first_scan) < 0:
            raise KeptAsBytesError("this JPEG file has no end marker, so it may be cut short")
        return Dissection(JpegRecipe(len(content)), b"", jpegs=[JpegGroup(b"", lambda: [content])])

    return Contents([by_pages("JPEG", blank, decode)], dissect, with_trailer)


def _are_alike(source: LazyBytes, entries: list[dict[str, Any]]) -> bool:
    """Whether all of the images that the file lists are there, in one size, as in a stereo pair."""
    if any(entry["DataOffset"] + entry["Size"] > len(source) for entry in entries[1:]):
        return False
    return (
        len({(view.size, view.mode) for view in ImageSequence.Iterator(pillow.open_image(as_file(source), "Jpeg"))})
        == 1
    )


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
