"""Writing PBM, PGM, PPM and PAM."""

import io
from typing import Any, BinaryIO

import netpbmfile
import numpy as np

from pcacodec.files.picture import CannotHoldError, Picture

CHANNELS = {".pbm": (1,), ".pgm": (1,), ".ppm": (3,), ".pnm": (1, 3), ".pam": (1, 2, 3, 4)}
TUPLE_TYPES = {1: "GRAYSCALE", 2: "GRAYSCALE_ALPHA", 3: "RGB", 4: "RGB_ALPHA"}


def write_pnm(file: BinaryIO, picture: Picture, suffix: str) -> set[str]:
    picture = picture.shown()
    types = ("bool",) if suffix == ".pbm" else ("bool", "uint8", "uint16")
    pages = picture.require(*types, channels=CHANNELS[suffix], pages=True)
    channels, is_bilevel = pages.shape[3], pages.dtype == bool
    maxval = 1 if is_bilevel else picture.json("maxval", np.iinfo(pages.dtype).max)
    if pages.dtype == np.uint16 and maxval < 256:
        raise CannotHoldError("16-bit samples with a maximum under 256")
    magic = "P7" if suffix == ".pam" else "P6" if channels == 3 else "P4" if is_bilevel and suffix != ".pgm" else "P5"
    comments = b"".join(b"# " + line + b"\n" for line in picture.metadata.get("comment", b"").splitlines())
    for page in ~pages if magic == "P4" else pages:  # in a PBM, 1 is black
        image = io.BytesIO()
        options: dict[str, Any] = {"magicnumber": magic, "maxval": maxval, "tupltype": TUPLE_TYPES[channels]}
        netpbmfile.imwrite(image, page if magic == "P7" or channels > 1 else page[..., 0], **options)
        file.writelines([magic.encode(), b"\n", comments, image.getbuffer()[3:]])
    return {"comment", "maxval", "colour"}
