"""Taking PNG, JPEG, BMP and PNM apart."""

import io
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from pcacodec.files.assembly import hollow
from pcacodec.files.assembly.png import END, SIGNATURE, PngHeader, join
from pcacodec.files.readers.everyday.png_chunks import split
from pcacodec.files.source import SourceFile
from tests.command_line import assert_same, noise, scene
from tests.files.apart import again, detached, dissected, picture_of, reason_for_bytes, written
from tests.files.made import png


def other_chunks(data):
    return [(kind, bytes(content)) for kind, content in split(data[8:]) if kind != b"IDAT"]


def test_a_plain_png_leaves_one_byte():
    dissection = dissected(imagecodecs.png_encode(scene()))
    assert (len(dissection.recipe), len(dissection.remainder), dissection.identical) == (1, 0, False)


@pytest.mark.parametrize("interlace", [0, 1])
@pytest.mark.parametrize("side", [1, 3, 13])
@pytest.mark.parametrize(
    ("depth", "colour_type", "channels"),
    [(1, 0, 1), (2, 0, 1), (4, 3, 1), (1, 3, 1), (8, 3, 1), (16, 0, 1), (8, 4, 2), (16, 2, 3), (8, 6, 4)],
)
def test_a_png_keeps_its_form_its_chunks_and_what_follows_it(depth, colour_type, channels, side, interlace):
    samples = noise(side, side + 1, channels, dtype="u2" if depth > 8 else "u1", top=2**depth - 1)
    before = [(b"gdAT", b"private"), *[(b"PLTE", noise(2**depth, 3).tobytes())] * (colour_type == 3)]
    data = png(samples, depth, colour_type, interlace, before, [(b"tEXt", b"a\0b")]) + b"appended"
    assert_same(picture_of(data).pages[0] > 0, samples > 0)
    copy = again(data)
    assert_same(imagecodecs.png_decode(copy), imagecodecs.png_decode(data))
    assert other_chunks(copy) == other_chunks(data)
    assert copy.endswith(END + b"appended")


def test_an_interlaced_png_is_read_without_a_warning(caplog):
    assert_same(picture_of(png(noise(9, 7, 1), interlace=1)).samples, noise(9, 7))
    assert not caplog.records


def test_a_colour_key_comes_back_and_takes_no_loss():
    data = png(noise(9, 7, 1, top=3), 2, before=[(b"tRNS", b"\0\1")])
    assert (again(data), dissected(data).takes_loss) == (data, False)


def test_an_unfiltered_png_stays_unfiltered():
    data = imagecodecs.png_encode(scene(), filter=imagecodecs.PNG.FILTER.NONE)
    stream = b"".join(content for kind, content in split(again(data)[8:]) if kind == b"IDAT")
    assert not any(zlib.decompress(stream)[:: 1 + 3 * 80])


@pytest.mark.parametrize("stream", [zlib.compress(bytes(6) + b"hidden"), zlib.compress(bytes(6)) + b"hidden"])
def test_bytes_hidden_in_a_pngs_image_data_fail_the_proof(stream):
    data = SIGNATURE + join([PngHeader(2, 2, 8, 0).chunk(), (b"IDAT", stream)]) + END
    assert not SourceFile(data).dissect().prove()


def test_a_jpeg_is_one_blob_and_is_read_from_it():
    data = written(Image.fromarray(scene()).save, "JPEG", comment="note") + b"a video"
    dissection = dissected(data)
    assert (dissection.jpegs[0].blobs(), dissection.takes_loss, again(data)) == ([data], False, data)
    assert picture_of(hollow(dissection.recipe, dissection.parts)).metadata == {
        "comment": b"note",
        "trailer": b"a video",
    }
    assert "no end marker" in reason_for_bytes(data[:-20])


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA"])
def test_a_bmp_comes_back_byte_for_byte(mode):
    image = Image.fromarray(noise(9, 13, 4 if mode == "RGBA" else 3)).convert(mode)
    data = written(image.save, "BMP") + b"appended"
    assert_same(picture_of(data).samples, np.asarray(image))
    assert again(data) == data


@pytest.mark.parametrize("filler", [0, 255])
@pytest.mark.parametrize("height", [2, -2])
def test_a_bmps_filler_and_row_order_come_back_around_lossy_samples(filler, height):
    pixels = np.dstack([noise(2, 3, 3), np.full((2, 3), filler, "u1")])
    data = b"BM" + struct.pack("<I4xIIiiHH24x", 78, 54, 40, 3, height, 1, 32) + pixels.tobytes()
    copy = again(data, np.invert)
    assert_same(Image.open(io.BytesIO(copy)), ~np.asarray(Image.open(io.BytesIO(data))))
    assert copy[57::4] == bytes([filler] * 6)


@pytest.mark.parametrize(
    "data",
    [b"P4 3 2\n\xbf\x5f", b"P4 3 2\n\xa0\x40", b"P5 2 1 9 \1\2\nP5 # next\n2 1 9 \3\4\n", b"P6 1 1 300 \0\1\1\2\0\3"],
)
def test_a_raw_pnm_comes_back_byte_for_byte(data):
    assert again(data) == data


@pytest.mark.parametrize(("nodata", "largest"), [(None, 9), (9, 8)])
def test_lossy_samples_stop_at_a_pgms_maximum_and_short_of_nodata(nodata, largest):
    assert again(b"P5 2 1 9 \1\7", lambda samples: samples + 4, nodata=nodata)[-2:] == bytes([5, largest])


@pytest.mark.parametrize("kind", ["GIF", "WebP"])
def test_formats_with_no_exact_writer_stay_bytes(kind):
    assert kind in reason_for_bytes(written(Image.fromarray(scene()).save, kind))


@pytest.mark.parametrize("kind", ["PNG", "BMP", "TIFF"])
def test_a_hollow_file_gives_the_sources_metadata(kind):
    data = written(Image.fromarray(scene()).convert("P").save, kind, dpi=(300, 300), compression="tiff_lzw")
    dissection = dissected(data)
    metadata = SourceFile(hollow(dissection.recipe, detached(dissection))).contents.metadata()
    assert {"palette", "dpi"} <= metadata.keys()
    assert metadata == picture_of(data).metadata
