"""Changes to a picture: for --axes, --strip and --region."""

from dataclasses import replace

from pcacodec.errors import PcaCodecError
from pcacodec.files.picture import Picture, to_json
from pcacodec.image.axes import checked_axes

NEEDED = ("icc", "dpi", "palette", "colour", "maxval", "frames")


def with_axes(picture: Picture, axes: str, format: str) -> Picture:
    """With its axes named by the user, for the formats that hold arrays whose meaning they may not state."""
    samples, layout = picture.samples, picture.json("tiff", {"pages": [{}], "axes": picture.axes})
    if "stack" in layout and len(axes) != samples.ndim:
        samples = samples.reshape(*layout["stack"]["shape"], *samples.shape[picture.axes.count("P") :])
    renamed = replace(picture, samples=samples, axes=checked_axes(axes, samples.ndim))
    if renamed.axes == picture.axes or format == "NPY":
        return renamed
    if format != "TIFF":
        raise PcaCodecError(f"this {format} file's axes are {picture.axes}; only TIFF and .npy can be given others")
    became_channels = {"colour": b"bands"} if renamed.alpha and not picture.alpha else {}
    return replace(renamed, metadata=picture.metadata | {"tiff": to_json(layout)} | became_channels)


def with_doubt_about_axes(picture: Picture) -> Picture:
    """With a note if an array looks as if its channels or pages come first, which costs far more bytes."""
    if picture.axes not in ("YXC", "PYXC"):
        return picture
    height, width, channels = picture.samples.shape[-3:]
    if channels > 4 and (height <= 4 or height != width == channels):
        others = "CYX or PYX" if picture.axes == "YXC" else "PCYX"
        return replace(
            picture, notes=(f"its last axis was taken as {channels} channels; if not, give --axes {others}",)
        )
    return picture


def stripped(picture: Picture) -> Picture:
    """Without what describes the image; with all that is needed to show it right."""
    old = picture.metadata
    metadata = {name: old[name] for name in NEEDED if name in old}
    if "exif" in old:
        from pcacodec.files import exif

        metadata["exif"] = exif.orientation_alone(exif.parse(old["exif"]).get(exif.ORIENTATION))
    if "png" in old:
        from pcacodec.files.writers import png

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
