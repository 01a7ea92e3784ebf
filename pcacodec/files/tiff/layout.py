"""The "tiff" metadata: what a TIFF's directories say beyond their samples, as JSON.

{"pages": [page, ...], "axes": of the samples as read, "big_endian": true, "stack": {"shape": [...], "axes": "TZC"}}
page: {"photometric": 1, "extrasamples": [...], "tags": {"code": [type, text or numbers]}}

The last page stands for any after it, and whatever is as the writer would choose it anyway is left out.
"""

import json
from typing import Any

from pcacodec.files.picture import Picture, to_json

MIN_IS_WHITE, MIN_IS_BLACK, RGB, PALETTE, CMYK, YCBCR = 0, 1, 2, 3, 5, 6
UNSPECIFIED, PREMULTIPLIED, STRAIGHT = 0, 1, 2
BYTE, ASCII, SHORT, LONG, RATIONAL, UNDEFINED = 1, 2, 3, 4, 5, 7
SUBFILE_TYPE, DESCRIPTION, SOFTWARE, COLOUR_MAP = "254", "270", "305", "320"
X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT = "282", "283", "296"
PIXEL_SCALE, TIE_POINTS, TRANSFORMATION, RPC, NODATA = "33550", "33922", "34264", "50844", "42113"
SHARED = {"icc": "34675", "xmp": "700", "iptc": "34377"}  # the first page's are kept where every format finds them
# Orientation, resolution, colour and ink, sample range, and where on Earth the image lies.
NEEDED = {"274", "301", "318", "319", "332", "334", "336", "340", "341", "529", "532", "34675", "34735", "34736"}
NEEDED |= {"34737", SUBFILE_TYPE, X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT, COLOUR_MAP}
NEEDED |= {PIXEL_SCALE, TIE_POINTS, TRANSFORMATION, RPC, NODATA}

Tags = dict[str, list[Any]]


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


def without_description(metadata: bytes) -> bytes:
    layout = json.loads(metadata)
    for page in layout["pages"]:
        page["tags"] = {code: tag for code, tag in page.get("tags", {}).items() if code in NEEDED}
    return to_json(layout)


def for_region(metadata: bytes, x: int, y: int) -> bytes:
    """With a map moved to the region's corner, and without descriptions that state the whole image's size."""
    layout = json.loads(metadata)
    for page in layout["pages"]:
        tags: Tags = page.get("tags", {})
        if DESCRIPTION in tags and any(mark in tags[DESCRIPTION][1] for mark in ('"shape":', "shape=(", "<OME")):
            del tags[DESCRIPTION]
        _move_map({code: tag[1] for code, tag in tags.items()}, x, y)
    return to_json(layout)


def _move_map(values: dict[str, list[float]], x: int, y: int) -> None:
    points = values.get(TIE_POINTS, [])  # column, row, 0, easting, northing, height
    if len(points) == 6 and PIXEL_SCALE in values:
        points[3] += x * values[PIXEL_SCALE][0]
        points[4] -= y * values[PIXEL_SCALE][1]
    else:
        points[0::6] = [column - x for column in points[0::6]]
        points[1::6] = [row - y for row in points[1::6]]
    if matrix := values.get(TRANSFORMATION):
        for row in (0, 4, 8):
            matrix[row + 3] += x * matrix[row] + y * matrix[row + 1]
    if camera := values.get(RPC):
        camera[2] -= y
        camera[3] -= x
