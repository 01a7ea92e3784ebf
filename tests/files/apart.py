"""Taking a file apart and putting it together again, with no coder between."""

import io

import numpy as np
import tifffile

from pcacodec.files import read_image, write_image
from pcacodec.files.assembly import Parts, assemble, largest_size
from pcacodec.files.source import SourceFile


def written(write, *arguments, **options):
    write(file := io.BytesIO(), *arguments, **options)
    return file.getvalue()


def tiff_of(*pages, **options):
    """Each page is its samples and its own options."""
    with tifffile.TiffWriter(file := io.BytesIO(), **options) as tiff:
        for samples, own in pages:
            tiff.write(samples, **{"metadata": None} | own)
    return file.getvalue()


def converted(path):
    """A file that is written anew in its own format, from its main image and its metadata."""
    write_image(copy := path.with_stem("converted"), read_image(path), replace=True)
    return copy


def picture_of(data, **options):
    return SourceFile(data, **options).contents.picture()


def dissected(data, **options):
    dissection = SourceFile(data, **options).dissect()
    assert not dissection.reason
    assert dissection.prove()
    return dissection


def detached(dissection, change=None):
    """Its parts as a decoder has them. `change` stands for loss in the main image."""
    rasters = [np.array(array.raster[:, :, :]) for array in dissection.arrays]
    if change:
        rasters[0] = change(rasters[0]).astype(rasters[0].dtype)
    groups = {number: group.blobs() for number, group in enumerate(dissection.jpegs)}
    return Parts(dissection.remainder[:], rasters, lambda number: groups.get(number, []))


def again(data, change=None, **options):
    dissection = dissected(data, **options)
    parts = detached(dissection, change)
    assemble(dissection.recipe, parts, sink := io.BytesIO())
    if dissection.identical:
        assert largest_size(dissection.recipe, parts) == len(data) == len(sink.getvalue())
        assert change or sink.getvalue() == data
    return sink.getvalue()


def reason_for_bytes(data):
    dissection = SourceFile(data).dissect()
    assert (dissection.recipe, dissection.remainder[:], dissection.takes_loss) == (b"", data, False)
    return dissection.reason
