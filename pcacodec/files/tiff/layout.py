"""The "tiff" metadata: what a TIFF's directories say beyond their samples, as JSON.

{"pages": [page, ...], "axes": of the samples as read, "big_endian": true, "stack": {"shape": [...], "axes": "TZC"}}
page: {"photometric": 1, "extrasamples": [...], "tags": {"code": [type, text or numbers]}}

The last page stands for any after it, and whatever is as the writer would choose it anyway is left out.
"""

from typing import Any

from pcacodec.files.picture import Picture
from pcacodec.files.tiff.entries import Tags

MIN_IS_WHITE, MIN_IS_BLACK, RGB, PALETTE, CMYK, YCBCR = 0, 1, 2, 3, 5, 6
UNSPECIFIED, PREMULTIPLIED, STRAIGHT = 0, 1, 2
SUBFILE_TYPE, DESCRIPTION, SOFTWARE, COLOUR_MAP = "254", "270", "305", "320"
X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT = "282", "283", "296"
PIXEL_SCALE, TIE_POINTS, TRANSFORMATION, RPC, NODATA = "33550", "33922", "34264", "50844", "42113"
SHARED = {"icc": "34675", "xmp": "700", "iptc": "34377"}  # the first page's are kept where every format finds them
GDAL_METADATA, GEO_KEYS, IMAGEJ_SIZES, IMAGEJ_BLOCKS = "42112", "34735", "50838", "50839"
POSITION = {PIXEL_SCALE, TIE_POINTS, TRANSFORMATION, RPC, GEO_KEYS, "34736", "34737", "33920"}  # where on Earth it lies
# With those: orientation, resolution and place on the page, colour, response and ink, and the samples' range.
NEEDED = POSITION | {SUBFILE_TYPE, "274", X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT, "286", "287", COLOUR_MAP, NODATA}
NEEDED |= {"290", "291", "301", "318", "319", "332", "333", "334", "336", "529", "532", "33421", "33422", "34675"}
NEEDED |= {"280", "281", "340", "341"}


def usual_page(picture: Picture) -> dict[str, Any]:
    """How a picture's channels are declared when nothing says otherwise."""
    channels, colour = picture.pages.shape[3], picture.colour
    if "palette" in picture.metadata:
        photometric, base = PALETTE, 1
    elif "cmyk" in colour:
        photometric, base = CMYK, 4
    elif channels == 3 or (channels == 4 and picture.alpha):
        photometric, base = RGB, 3
    else:
        photometric, base = MIN_IS_WHITE if "inverted" in colour else MIN_IS_BLACK, 1
    extrasamples = [UNSPECIFIED] * (channels - base)
    if picture.alpha and extrasamples:
        extrasamples[-1] = PREMULTIPLIED if "premultiplied" in colour else STRAIGHT
    return {"photometric": photometric, "extrasamples": extrasamples}


def text_of(tags: Tags, code: str) -> str:
    value = tags.get(code, [0, ""])[1]
    return value if isinstance(value, str) else ""


def tags_of_pages(picture: Picture) -> list[Tags]:
    return [page.get("tags", {}) for page in picture.json("tiff", {}).get("pages", ())]
