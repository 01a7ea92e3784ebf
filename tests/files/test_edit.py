import io
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from PIL import Image

from pcacodec.files import Picture
from pcacodec.files.assembly import png
from pcacodec.files.edit import as_page, as_region, stripped
from pcacodec.files.source import read_from
from tests.command_line import assert_same, noise
from tests.files.writers.test_conversions import from_tiff, written

STACK = noise(3, 2, 9, 7, dtype="u2")
TABLES = [noise(3, 256, seed=seed) for seed in range(2)]
IMAGEJ = {"axes": "ZCYX", "unit": "um", "spacing": 0.3876, "finterval": 2.5, "Info": "secret", "LUTs": TABLES}
OME = {"axes": "ZCYX", "Name": "secret", "PhysicalSizeX": 0.3876, "PhysicalSizeXUnit": "µm", "Creator": "secret"}
OME |= {"Channel": {"Name": ["secret", "secret"], "EmissionWavelength": [510, 620]}}


def as_tiff(picture):
    return tifffile.TiffFile(written(picture, ".tif")[0])


@pytest.mark.parametrize("byteorder", "<>")
def test_strip_keeps_imagejs_scale_and_colours(byteorder):
    picture = stripped(from_tiff(STACK, imagej=True, metadata=IMAGEJ | {"author": "secret"}, byteorder=byteorder))
    tiff = as_tiff(picture)
    assert [tiff.imagej_metadata[key] for key in ("unit", "spacing", "finterval")] == ["um", 0.3876, 2.5]
    assert_same(tiff.imagej_metadata["LUTs"], TABLES)
    assert_same(tiff.asarray(), STACK)
    assert (b"secret" in picture.metadata["tiff"], picture.notes) == (False, ())


def test_strip_keeps_omes_scale():
    picture = stripped(from_tiff(STACK, ome=True, metadata=OME))
    tiff = as_tiff(picture)
    pixels = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"]
    assert (pixels["PhysicalSizeX"], pixels["PhysicalSizeXUnit"]) == (0.3876, "µm")
    assert pixels["Channel"][1]["EmissionWavelength"] == 620
    assert (tiff.series[0].kind, tiff.series[0].axes) == ("ome", "ZCYX")
    assert b"secret" not in picture.metadata["tiff"]


def test_strip_keeps_gdals_scale():
    scale, author = '<Item name="SCALE" sample="0" role="scale">0.0001</Item>', '<Item name="AUTHOR">secret</Item>'
    picture = from_tiff(noise(9, 7), extratags=[(42112, "s", 0, f"<GDALMetadata>{author}{scale}</GDALMetadata>")])
    assert as_tiff(stripped(picture)).gdal_metadata == f"<GDALMetadata>{scale}</GDALMetadata>"


def test_strip_names_the_calibration_that_it_cannot_tell_apart():
    picture = from_tiff(noise(9, 7), extratags=[(34682, "s", 0, "[User]\nUser=secret\n[Scan]\nPixelWidth=1e-9")])
    assert "calibration: 34682" in stripped(picture).notes[0]


def test_strip_keeps_a_pngs_scale_and_an_orientation_in_xmp():
    chunks = [(b"sCAL", b"\x010.5\x000.5"), (b"tEXt", b"Author\0secret")]
    metadata = {"png": b"\x08\0" + png.join(chunks), "xmp": b'<a tiff:Orientation="6" dc:creator="secret"/>'}
    file, _ = written(stripped(Picture(noise(9, 7), "YX", metadata)), ".png")
    assert (b"sCAL\x010.5" in file.getvalue(), b"secret" in file.getvalue()) == (True, False)
    assert Image.open(file).getexif()[274] == 6


@pytest.mark.parametrize("options", [{"ome": True, "metadata": OME}, {"imagej": True, "metadata": IMAGEJ}])
def test_a_region_and_a_page_keep_the_scale(options):
    picture = from_tiff(STACK, **options)
    region = as_tiff(as_region(replace(picture, samples=picture.samples[:, 2:6, 1:6]), 1, 2))
    page = as_tiff(as_page(replace(picture, samples=picture.samples[3], axes="YX"), 3))
    for tiff, samples in ((region, STACK[..., 2:6, 1:6]), (page, STACK[1, 1])):
        assert_same(tiff.asarray(), samples)
        assert tiff.series[0].kind in options
        assert "0.3876" in tiff.pages.first.description


def test_a_page_has_its_own_tags_and_is_no_animation():
    with tifffile.TiffWriter(file := io.BytesIO()) as tiff:
        for number in range(3):
            tiff.write(noise(9, 7), extratags=[(285, "s", 0, f"page {number}")])
    file.seek(0)
    metadata = read_from(file).metadata | {"frames": b'{"durations":[1,1,1],"loop":0}'}
    page = as_page(Picture(np.zeros((9, 7), "u1"), "YX", metadata), 1)
    assert as_tiff(page).pages.first.tags[285].value == "page 1"
    assert Image.open(written(page, ".png")[0]).n_frames == 1


def test_a_region_goes_without_the_whole_images_gain_map():
    file, notes = written(as_region(Picture(noise(9, 7), "YX", {"trailer": b"gain map"}), 1, 1), ".jpg")
    assert (b"gain map" in file.getvalue(), "gain map" in notes) == (False, True)


def test_an_imagej_description_that_is_no_longer_true_points_to_no_planes():
    picture = from_tiff(noise(9, 7), description="ImageJ=1.53\nimages=25\n", metadata=None, compression="zlib")
    assert_same(read_from(written(picture, ".tif")[0]).samples, noise(9, 7))


def test_malformed_tags_are_only_carried():
    tags = [(33550, "d", 1, 2.0), (33922, "s", 0, "origin"), (34264, "d", 2, (1.0, 2.0)), (50838, "d", 1, 1.5)]
    picture = from_tiff(noise(9, 7), description="ImageJ=1.53\n", metadata=None, extratags=tags)
    assert as_tiff(as_region(stripped(picture), 1, 1)).pages.first.tags[34264].value == (1, 2)
