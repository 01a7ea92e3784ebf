"""Writing JPEG."""

from typing import BinaryIO

from PIL import Image

from pcacodec.files import pillow
from pcacodec.files.jpeg import PHOTOSHOP, segment
from pcacodec.files.picture import CannotHoldError, Picture
from pcacodec.files.writers.pillow import image_of

LARGEST_SEGMENT = 65533


def write_jpeg(file: BinaryIO, picture: Picture, suffix: str) -> None:
    picture = picture.shown()
    if picture.alpha:
        raise CannotHoldError("transparency")
    page = picture.require("uint8", "bool", channels=(1, 3, 4), colour="cmyk")[0]
    image = image_of(page, "JPEG")
    if "cmyk" in picture.colour:
        image = Image.frombytes("CMYK", image.size, page.tobytes())
    iptc, room = picture.metadata.get("iptc", b""), LARGEST_SEGMENT - len(PHOTOSHOP)
    extra = b"".join(segment(13, PHOTOSHOP + iptc[start : start + room]) for start in range(0, len(iptc), room))
    extra += picture.metadata.get("jpeg", b"")
    image.save(file, "JPEG", quality=95, subsampling=0, extra=extra, **pillow.info_of(picture.metadata))
    file.write(picture.metadata.get("trailer", b""))
