"""The "tiff" metadata after --strip, --region and --page."""

import json

from pcacodec.files.picture import to_json
from pcacodec.files.tiff import descriptions
from pcacodec.files.tiff.entries import ASCII, Tags
from pcacodec.files.tiff.layout import (
    DESCRIPTION,
    GDAL_METADATA,
    IMAGEJ_BLOCKS,
    IMAGEJ_SIZES,
    NEEDED,
    PIXEL_SCALE,
    RPC,
    TIE_POINTS,
    TRANSFORMATION,
    text_of,
)

SHAPE_MARKS = ('"shape":', "shape=(")  # of the descriptions in which tifffile states an array's whole size


def without_description(metadata: bytes) -> bytes:
    """With what shows the image, places it, and gives its numbers their meaning."""
    layout = json.loads(metadata)
    for page in layout["pages"]:
        tags: Tags = page.get("tags", {})
        page["tags"] = {code: tag for code, tag in tags.items() if code in NEEDED}
        page["tags"] |= descriptions.imagej_display_alone(tags)
        _set_text(page["tags"], DESCRIPTION, descriptions.calibration_alone(text_of(tags, DESCRIPTION)))
        _set_text(page["tags"], GDAL_METADATA, descriptions.gdal_meaning_alone(text_of(tags, GDAL_METADATA)))
    return to_json(layout)


def for_region(metadata: bytes, x: int, y: int, width: int, height: int) -> bytes:
    """With a map moved to the region's corner, and no description that states the whole image's size."""
    layout = json.loads(metadata)
    for page in layout["pages"]:
        tags: Tags = page.get("tags", {})
        if descriptions.is_ome(description := text_of(tags, DESCRIPTION)):
            _set_text(tags, DESCRIPTION, descriptions.with_size(description, width, height))
        elif any(mark in description for mark in SHAPE_MARKS):
            del tags[DESCRIPTION]
        elif description.startswith("ImageJ="):  # its drawings are in the whole image's coordinates
            display = descriptions.imagej_display_alone(tags)
            tags.pop(IMAGEJ_SIZES, None)
            tags.pop(IMAGEJ_BLOCKS, None)
            tags |= display
        _move_map({code: tag[1] for code, tag in tags.items() if isinstance(tag[1], list)}, x, y)
    return to_json(layout)


def for_page(metadata: bytes, index: int, axes: str) -> bytes:
    """For one page of a stack, with the scale that the first page gives for all. `axes` are those of the page."""
    layout = json.loads(metadata)
    first, stored = layout["pages"][0], layout["axes"]
    is_stored_page = stored.removeprefix("P") == axes  # else --axes has made channels of the source's pages
    page = layout["pages"][min(index, len(layout["pages"]) - 1)] if is_stored_page else first
    stack, tags = text_of(first.get("tags", {}), DESCRIPTION), page.get("tags", {})
    tags = {code: tag for code, tag in first.get("tags", {}).items() if code in NEEDED} | tags
    if scale := descriptions.calibration_alone(stack, one_plane=True):
        _set_text(tags, DESCRIPTION, scale if is_stored_page else "")
        tags.pop(IMAGEJ_SIZES, None)
        tags.pop(IMAGEJ_BLOCKS, None)
    elif descriptions.is_ome(own := text_of(tags, DESCRIPTION)) or any(mark in own for mark in SHAPE_MARKS):
        del tags[DESCRIPTION]
    layout.pop("stack", None)
    return to_json(layout | {"pages": [page | {"tags": tags}], "axes": axes if is_stored_page else stored})


def _set_text(tags: Tags, code: str, text: str) -> None:
    tags.pop(code, None)
    tags |= {code: [ASCII, text]} if text else {}


def _move_map(values: dict[str, list[float]], x: int, y: int) -> None:
    points = values.get(TIE_POINTS, [])  # column, row, 0, easting, northing, height
    if len(points) == 6 and len(values.get(PIXEL_SCALE, ())) >= 2:
        points[3] += x * values[PIXEL_SCALE][0]
        points[4] -= y * values[PIXEL_SCALE][1]
    else:
        points[0::6] = [column - x for column in points[0::6]]
        points[1::6] = [row - y for row in points[1::6]]
    if len(matrix := values.get(TRANSFORMATION, [])) == 16:
        for row in (0, 4, 8):
            matrix[row + 3] += x * matrix[row] + y * matrix[row + 1]
    if len(camera := values.get(RPC, [])) >= 4:
        camera[2] -= y
        camera[3] -= x
