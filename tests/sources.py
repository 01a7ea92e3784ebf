"""One small source for every recipe and packing of the format, and folders for every kind of entry in a pack.

A source's name has its suffix, and says "lossy" if it is to be coded so.
"""

import functools
import gzip
import os
import struct
import tempfile
from pathlib import Path

import imagecodecs
import nibabel
import numpy as np
from astropy.io import fits
from PIL import Image
from pydicom import encaps, uid

from tests.coders.jpeg.samples import saved, whole_jpegs
from tests.command_line import noise, run, scene
from tests.files.apart import tiff_of, written
from tests.files.made import cloud_optimised, dicom, png, with_tags
from tests.golden.restoring import encoded_file
from tests.images import changed_model, photo, series

TILED = {"tile": (16, 16)}


def _pillow(samples, kind, **options):
    return written(Image.fromarray(samples).save, kind, **options)


def _pyramid():
    options = {"photometric": "rgb", "compression": "zlib"}
    return tiff_of(
        (scene(20, 36), options | TILED | {"subifds": 1}),
        (scene(10, 18), options | {"subfiletype": 1}),
        (noise(20, 36) > 99, {"subfiletype": 4}),
    )


def _sparse(compression):
    options = {"shape": (20, 24), "dtype": "u1", "compression": compression, "extratags": [(42113, "s", 0, "7")]}
    return tiff_of((iter([noise(16, 16, top=3), None, None, None]), TILED | options))


def _complex_integers():
    data = tiff_of((noise(5, 6, dtype="i4"), {}))
    return with_tags(data, SampleFormat=5)


def _mrc():
    header = struct.pack("<4i", 7, 5, 2, 1).ljust(64, b"\0") + struct.pack("<3i", 1, 2, 3)
    return (header.ljust(208, b"\0") + b"MAP \x44\x44").ljust(1024, b"\0") + noise(2, 5, 7, dtype="<i2").tobytes()


def _jpeg_dicom():
    frames = np.stack([scene(24, 24, 1, seed) for seed in range(2)]) * np.uint16(16)
    blobs = [imagecodecs.jpeg8_encode(frame, 90, bitspersample=12) for frame in frames]
    return dicom(frames[..., None], uid.JPEGExtended12Bit, encaps.encapsulate(blobs), BitsStored=12)


def _saturated(maxval):
    return (scene(20, 24, 1).astype(int) * maxval // 170).clip(0, maxval).astype("u1").tobytes()


def _jpeg(name):
    return lambda: whole_jpegs()[name]


SOURCES = {
    "bytes.gif": lambda: _pillow(photo(8, 8), "GIF"),
    "bytes-animated.png": lambda: _pillow(photo(8, 8), "PNG", save_all=True, append_images=[Image.new("RGB", (8, 8))]),
    "bytes.avif": lambda: _pillow(photo(8, 8), "AVIF"),
    "jpeg.jpg": lambda: saved(photo(16, 24), comment=b"note"),
    "jpeg-fast.jpg": lambda: saved(photo(16, 24), mode="CMYK"),
    "jpeg-best.jpg": lambda: saved(photo(16, 24), progressive=True),
    "jpeg-cut-trailer.jpg": lambda: saved(photo(8, 8)) + saved(photo(32, 24))[:-60],
    "jpeg-two-pictures.mpo": _jpeg("two pictures"),
    "jpeg-odd-padding.jpg": _jpeg("odd padding"),
    "jpeg-odd-runs.jpg": _jpeg("odd runs"),
    "jpeg-separate-scans.jpg": _jpeg("separate scans"),
    "jpeg-no-tables.jpg": _jpeg("motion jpeg"),
    "jpeg-tiles.tif": lambda: tiff_of(*[(scene(side, side), TILED | {"compression": "jpeg"}) for side in (32, 16)]),
    "jpeg-shared-tables.tif": lambda: _pillow(photo(32, 16), "TIFF", compression="jpeg", strip_size=700),
    "jpeg-12-bits.dcm": _jpeg_dicom,
    "png.png": lambda: imagecodecs.png_encode(photo(9, 7)),
    "png-lossy.png": lambda: _pillow(photo(20, 24), "PNG", dpi=(300, 300)),
    "png-interlaced.png": lambda: png(noise(9, 7, 2, dtype="u2"), 16, 4, 1, after=[(b"tEXt", b"a\0b")]) + b"more",
    "png-key.png": lambda: png(noise(9, 7, 1, top=3), 2, before=[(b"tRNS", b"\0\1")]),
    "png-palette.png": lambda: png(noise(9, 7, 1, top=15), 4, 3, before=[(b"PLTE", noise(48).tobytes())]),
    "png-bilevel.png": lambda: _pillow(noise(9, 7) > 99, "PNG"),
    "spans.npy": lambda: written(np.save, np.asfortranarray(noise(2, 5, 7, 3, dtype=">u2", top=99))),
    "spans.bmp": lambda: _pillow(photo(5, 7), "BMP"),
    "spans-filler.bmp": lambda: b"BM" + struct.pack("<I4xIIiiHH24x", 62, 54, 40, 2, -1, 1, 32) + b"abc\xffdef\xff",
    "spans-spare-ones.pbm": lambda: b"P4 3 200\n" + b"\xbf\x5f" * 100,
    "spans-lossy.pgm": lambda: b"P5 24 20 100 " + _saturated(100),
    "spans-lossy-nodata.pgm": lambda: b"P5 24 20 100 " + _saturated(100),
    "spans.dcm": lambda: dicom(noise(2, 5, 7, 1, dtype="i2")),
    "spans.mrc": _mrc,
    "spans.fits": lambda: written(fits.PrimaryHDU(noise(5, 7, dtype="u2")).writeto),
    "spans-planar.tif": lambda: tiff_of((noise(2, 18, 20, top=3), TILED | {"planarconfig": "separate"})),
    "spans-12-bits.tif": lambda: tiff_of((noise(9, 7, dtype="u2", top=4095), {"bitspersample": 12})),
    "spans-mirrored.tif": lambda: _pillow(scene(40, 60, 1) > 99, "TIFF", tiffinfo={266: 2}),
    "spans-complex.tif": _complex_integers,
    "spans-sparse.tif": lambda: _sparse(None),
    "spans-framed.tif": lambda: cloud_optimised(None),
    "afresh-framed.tif": lambda: cloud_optimised("zlib"),
    "afresh-sparse.tif": lambda: _sparse("packbits"),
    "afresh-lossy-pyramid.tif": _pyramid,
    "afresh-lzw.tif": lambda: tiff_of(
        (noise(2, 9, 7, dtype="u2"), {"compression": "lzw", "predictor": 2, "rowsperstrip": 4}), byteorder=">"
    ),
    "afresh-zstd.tif": lambda: tiff_of(
        (noise(9, 7, 3, dtype="f4"), {"compression": "zstd", "predictor": 3, "photometric": "rgb"}), bigtiff=True
    ),
    "archive.nii.gz": lambda: gzip.compress(nibabel.Nifti1Image(scene(24, 24), np.eye(4)).to_bytes(), mtime=0),
    "archive.npz": lambda: written(np.savez_compressed, x=noise(9, 7), y=np.arange(5), z=noise(3, 4)),
    "archive-lossy.npz": lambda: written(np.savez, x=photo(20, 24), y=np.arange(5)),
}


@functools.cache
def kept(name):
    """The .pca file that keeps a source."""
    options = {"step": 20} if "lossy" in name else {"lossless": True}
    options |= {"nodata": 100} if "nodata" in name else {}
    effort = next((effort for effort in ("fast", "best") if effort in name), "default")
    return encoded_file(name, SOURCES[name](), effort=effort, **options)


def _mixed(folder):
    (folder / "empty").mkdir()
    (folder / "é.txt").write_bytes(b"a note")
    (folder / "link").symlink_to("é.txt")
    for name in ("png.png", "jpeg.jpg", "spans.npy"):
        (folder / name).write_bytes(SOURCES[name]())
    return ["--lossless"]


def _series(folder):
    for number, frame in enumerate(series(3, 40, 36)):
        Image.fromarray(frame).save(folder / f"t{number}.ppm")
    changed_model().save(model := folder.with_suffix(".pcam"))
    return ["--step", 14, "--model", model]


# Each fills a folder, and gives the options to pack it with.
PACKS = {"mixed": _mixed, "series": _series}


@functools.cache
def packed(name):
    with tempfile.TemporaryDirectory() as root:
        (folder := Path(root, "folder")).mkdir()
        options = PACKS[name](folder)
        for number, path in enumerate([*sorted(folder.iterdir()), folder]):
            os.utime(path, ns=(0, 10**18 - 7 * number), follow_symlinks=False)
        run("encode", folder, "-o", pack := Path(root, "set.pca"), *options)
        return pack.read_bytes()
