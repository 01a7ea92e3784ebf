"""Changes to a picture's metadata: for --strip, and for a region of the image."""

from dataclasses import replace

from pcacodec.files.picture import Picture

NEEDED = ("icc", "dpi", "palette", "colour", "maxval", "frames")


def stripped(picture: Picture) -> Picture:
    """Without what describes the image; with all that is needed to show it right."""
    old = picture.metadata
    metadata = {name: old[name] for name in NEEDED if name in old}
    if "exif" in old:
        from pcacodec.files import exif

        metadata["exif"] = exif.orientation_alone(exif.parse(old["exif"]).get(exif.ORIENTATION))
    if "png" in old:
        from pcacodec.files import png

        metadata["png"] = png.without_description(old["png"])
    if "tiff" in old:
        from pcacodec.files.tiff import layout

        metadata["tiff"] = layout.without_description(old["tiff"])
    return replace(picture, metadata={name: value for name, value in metadata.items() if value})


def as_region(picture: Picture, x: int, y: int) -> Picture:
    """A picture cut out of a larger one at (x, y), whose metadata it still has, with that made true of the part."""
    if "tiff" not in picture.metadata:
        return picture
    from pcacodec.files.tiff import layout

    return replace(picture, metadata=picture.metadata | {"tiff": layout.for_region(picture.metadata["tiff"], x, y)})
