"""Files that the libraries misread, or would spend minutes and gigabytes on."""

import io
import logging
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, PngImagePlugin

from pcacodec import PcaCodecError
from pcacodec.files import read_image
from pcacodec.files.assembly.png import SIGNATURE, PngHeader, join
from pcacodec.files.source import read_from
from tests.command_line import assert_same, noise, scene

RED, WHITE, BLUE, NOTHING = [255, 0, 0, 255], [255] * 4, [0, 0, 255, 255], [0] * 4


def read(data):
    return read_from(io.BytesIO(data))


def saved(samples, format, **options):
    Image.fromarray(samples).save(file := io.BytesIO(), format, **options)
    return bytearray(file.getvalue())


def tiff(data, changes=(), **options):
    tifffile.imwrite(file := io.BytesIO(), data, **{"metadata": None} | options)
    file.seek(0)
    with tifffile.TiffFile(file) as written:
        for code in changes:
            written.pages.first.tags[code].overwrite(changes[code], dtype=4)
    return bytearray(file.getvalue())


def gif(width, height, *frames):
    """Frames of one pixel, each (x, index, flags), in red, white and blue. Index 3 is the transparent one."""
    pixels = [struct.pack("<H", 4 | index << 3 | 5 << 6) for index in range(4)]
    blocks = [
        b"!\xf9\4"
        + bytes([flags, 1, 0, 3, 0])
        + struct.pack("<cHHHH", b",", x, 0, 1, 1)
        + b"\0\2\2"
        + pixels[index]
        + b"\0"
        for x, index, flags in frames
    ]
    palette = bytes(RED[:3] + WHITE[:3] + BLUE[:3] + [9] * 3)
    return b"GIF89a" + struct.pack("<HH", width, height) + b"\x81\0\0" + palette + b"".join(blocks) + b";"


def png(side, *chunks):
    return SIGNATURE + join([PngHeader(side, side, 8, 2).chunk(), *chunks, (b"IEND", b"")])


def changed(data, mark, offset, layout, *values):
    struct.pack_into(layout, data, data.index(mark) + offset, *values)
    return data


def animated_png():
    dot = zlib.compress(bytes(4))
    control = [(b"fcTL", struct.pack(">IIIIIHHBB", 0, 1, 1, 0, 0, 1, 1, 0, 0))]
    return png(9000, (b"acTL", struct.pack(">II", 2, 0)), *control, (b"IDAT", dot), *control, (b"fdAT", bytes(4) + dot))


def npy():
    np.lib.format.write_array_header_1_0(
        file := io.BytesIO(), {"descr": "u1", "fortran_order": False, "shape": (40000, 40000)}
    )
    return file.getvalue()


HUGE = {
    "JPEG": lambda: changed(saved(scene(), "JPEG"), b"\xff\xc0", 5, ">HH", 20000, 20000),
    "GIF": lambda: gif(8000, 8000, *[(0, 0, 0)] * 200),
    "PNG": lambda: png(20000, (b"IDAT", zlib.compress(bytes(100)))),
    "APNG": animated_png,
    "BMP": lambda: changed(saved(noise(4, 4), "BMP"), b"BM", 18, "<iiHHI", 30000, 30000, 1, 8, 1),
    "WebP": lambda: changed(saved(noise(4, 4, 3), "WEBP", lossless=True), b"VP8L", 9, "<I", 16000 << 14 | 16000),
    "AVIF": lambda: changed(saved(scene(), "AVIF"), b"ispe", 8, ">II", 16000, 16000),
    "TIFF": lambda: tiff(noise(16, 16), dict.fromkeys((256, 257, 278), 30000), compression="zlib"),
    "TIFF's tile": lambda: tiff(noise(16, 16), {322: 40000, 323: 40000}, compression="zlib", tile=(16, 16)),
    "NPY": npy,
}


@pytest.mark.parametrize("kind", HUGE)
def test_a_tiny_file_that_claims_a_huge_image_is_refused(kind):
    with pytest.raises(PcaCodecError, match="claims"):
        read(HUGE[kind]())


def test_a_tiff_without_most_of_its_tiles_is_refused():
    with pytest.raises(PcaCodecError, match="1 of its 4 strips or tiles"):
        read(tiff(noise(16, 16), {256: 32, 257: 32}, compression="zlib", tile=(16, 16)))


def test_planes_that_a_description_only_claims_are_not_listed():
    data = tiff(noise(2, 9, 7), ome=True, metadata={"axes": "TYX", "Name": "x" * 9})
    data = data.replace(b'SizeT="2"', b'SizeT="2000000000"').replace(b"x" * 9, b"")
    assert_same(read(data).samples, noise(2, 9, 7))


@pytest.mark.parametrize(("pages", "bigtiff"), [(1, False), (2, True), (150, False)])
def test_pages_that_loop_are_refused(pages, bigtiff):
    data = tiff(noise(pages, 5, 6), photometric="minisblack", bigtiff=bigtiff)
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        struct.pack_into(file.tiff.offsetformat, data, file.pages.next_page_offset, file.pages.first.offset)
    with pytest.raises(PcaCodecError, match="loop"):
        read(data)


@pytest.mark.parametrize("options", [{}, {"imagej": True, "truncate": True, "metadata": {}}])
def test_a_cut_tiff_is_refused_with_logging_off(options):
    logging.disable()
    try:
        with pytest.raises(PcaCodecError, match="cut short"):
            read(tiff(noise(5, 20, 20), **options)[:1800])
    finally:
        logging.disable(logging.NOTSET)


@pytest.mark.parametrize(
    ("dtype", "text", "value"),
    [
        ("f4", "nan", np.nan),
        ("f4", "-inf", -np.inf),
        ("f4", "-3.40282346639e+38", np.finfo("f4").min),
        ("i2", "-9999.0", -9999),
        ("i2", "32767", 32767),
        ("u8", "18446744073709551615", 2**64 - 1),
        ("i8", "-9223372036854775807", 1 - 2**63),
    ],
)
def test_a_sparse_files_holes_are_nodata(dtype, text, value):
    tile, options = np.ones((16, 16), dtype), {"extratags": [(42113, "s", 0, text)]}
    picture = read(tiff(iter([tile, None]), shape=(16, 32), dtype=dtype, tile=(16, 16), compression="zlib", **options))
    assert_same(picture.samples, np.hstack([tile, np.full((16, 16), value, dtype)]))
    assert picture.nodata == (value if np.isfinite(float(value)) else None)
    assert_same(read(tiff(tile, {273: 0, 279: 0}, **options)).samples, np.full((16, 16), value, dtype))


@pytest.mark.parametrize(("dtype", "channels", "hole"), [("f4", 1, np.nan), ("f8", 3, np.nan), ("i2", 1, -9)])
def test_lercs_holes_stay_holes(dtype, channels, hole):
    samples, valid = noise(9, 7, channels, dtype=dtype).squeeze(), noise(9, 7) > 99
    options = {"shape": samples.shape, "dtype": dtype, "compression": "lerc", "photometric": "minisblack"}
    blob = imagecodecs.lerc_encode(samples, masks=valid)
    options["planarconfig"] = "contig" if channels > 1 else None
    samples[~valid] = hole
    assert_same(read(tiff(iter([blob]), extratags=[(42113, "s", 0, "-9")], **options)).samples, samples)


def test_lercs_mask_may_be_the_alpha_band():
    valid = noise(9, 7) > 99
    blob = imagecodecs.lerc_encode(noise(9, 7, 3), masks=valid)
    picture = read(tiff(iter([blob]), shape=(9, 7, 4), dtype="u1", compression="lerc", photometric="rgb"))
    assert_same(picture.samples, np.dstack([noise(9, 7, 3), np.full((9, 7), 255, "u1")]) * valid[..., None])


def test_the_bands_of_a_jpeg_tiff_are_not_taken_for_ycbcr():
    blob = imagecodecs.jpeg8_encode(scene(), level=98, colorspace="YCbCr", outcolorspace="YCbCr", subsampling="444")
    blob = blob[:2] + blob[4 + int.from_bytes(blob[4:6]) :]  # libtiff writes no JFIF segment
    options = {"compression": "jpeg", "rowsperstrip": 64, "photometric": "minisblack", "planarconfig": "contig"}
    found = read(tiff(iter([blob]), shape=scene().shape, dtype="u1", **options)).samples
    assert np.abs(found.astype(int) - scene()).max() < 8


def test_pages_with_palettes_of_their_own_are_not_shown_in_the_firsts(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as file:
        for seed in range(2):
            file.write(noise(9, 7), colormap=noise(3, 256, dtype="u2", seed=seed))
    picture = read_image(path)
    assert (picture.palette, picture.colour, picture.exact) == (None, ["other"], True)


def test_what_no_frame_of_a_gif_covers_is_transparent():
    assert read(gif(2, 1, (1, 2, 0))).samples.tolist() == [[NOTHING, BLUE]]


def test_a_gifs_frames_are_kept_cleared_and_restored_as_in_a_browser(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 0.1)
    keep, clear, restore, transparent = 1 << 2, 2 << 2, 3 << 2, 1
    frames = (0, 0, keep), (1, 1, clear), (0, 2, restore), (0, 3, transparent)
    expected = [[RED, NOTHING], [RED, WHITE], [BLUE, NOTHING], [RED, NOTHING]]
    assert read(gif(2, 1, *frames)).samples[:, 0].tolist() == expected


def test_a_cut_gif_is_refused():
    with pytest.raises(PcaCodecError, match="cut short"):
        read(gif(2, 1, (0, 0, 0), (1, 1, 0))[:-3])


def test_an_avif_plays_as_often_as_its_track_says():
    data = saved(scene(), "AVIF", append_images=[Image.fromarray(scene(seed=1))], duration=[20, 30])
    assert read(data).json("frames") == {"durations": [20, 30], "loop": 0}
    assert read(changed(data, b"tkhd", 32, ">Q", 150)).json("frames")["loop"] == 3
    assert read(changed(data, b"elst", 7, "B", 0)).json("frames")["loop"] == 1


@pytest.mark.parametrize("kind", ["exif", "APP1"])
@pytest.mark.parametrize("zip", [False, True])
@pytest.mark.parametrize("add", [PngImagePlugin.PngInfo.add_text, PngImagePlugin.PngInfo.add_itxt])
def test_exif_in_a_pngs_text_is_exif(kind, zip, add):
    exif, text = Image.Exif(), PngImagePlugin.PngInfo()
    exif[274] = 6
    block = exif.tobytes()
    add(text, f"Raw profile type {kind}", f"\n{kind}\n{len(block):8}\n{block.hex(chr(10), -9)}\n", zip=zip)
    assert read(saved(scene(), "PNG", pnginfo=text)).metadata == {"exif": block[6:]}
