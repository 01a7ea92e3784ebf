import json
import struct

import numpy as np
import pytest
import tifffile
from PIL import Image

import pcacodec
from pcacodec.files import read_image
from tests.command_line import assert_same, noise, refused, round_trip, run, scene
from tests.files.apart import converted

GEOTIFF = [
    (33550, "d", 3, (10.0, 20.0, 0.0)),
    (33922, "d", 6, (0.0, 0.0, 0.0, 500000.0, 4000000.0, 0.0)),
    (34735, "H", 8, (1, 1, 0, 1, 3072, 0, 1, 32633)),
    (34737, "s", 0, "WGS 84 / UTM zone 33N|"),
]
KINDS = {
    "16-bit colour": (noise(9, 7, 3, dtype="u2"), {"photometric": "rgb"}),
    "planar 16-bit colour": (noise(3, 9, 7, dtype="u2"), {"photometric": "rgb", "planarconfig": "separate"}),
    "infrared": (noise(9, 7, 4), {"photometric": "rgb", "extrasamples": ["unspecified"]}),
    "13 bands": (noise(9, 7, 13, dtype="u2"), {"photometric": "minisblack", "planarconfig": "contig"}),
    "planar pages": (noise(2, 5, 9, 7), {"photometric": "minisblack", "planarconfig": "separate"}),
    "pages": (noise(5, 9, 3), {"photometric": "minisblack"}),
    "one page of a stack": (noise(1, 9, 7), {}),
    "big-endian int16": (noise(9, 7, dtype="i2"), {"byteorder": ">", "compression": "zlib"}),
    "big-endian float": (noise(9, 7, dtype="f4"), {"byteorder": ">", "compression": "zlib"}),
    "labels": (noise(9, 7, dtype="i4"), {}),
    "double": (noise(9, 7, dtype="f8"), {"bigtiff": True}),
    "tiled LZW": (noise(40, 50, 3), {"tile": (16, 16), "compression": "lzw", "predictor": True}),
    "JPEG": (scene(), {"compression": "jpeg"}),
    "YCbCr": (scene(), {"photometric": "ycbcr", "subsampling": (1, 1)}),
    "bilevel": (noise(9, 13) > 127, {"photometric": "miniswhite"}),
    "12-bit": (noise(9, 7, dtype="u2", top=4095), {"bitspersample": 12}),
    "CMYK": (noise(9, 7, 4), {"photometric": "separated"}),
    "Lab": (noise(9, 7, 3), {"photometric": "cielab"}),
    "premultiplied": (noise(9, 7, 4), {"photometric": "rgb", "extrasamples": ["assocalpha"]}),
    "palette": (noise(9, 7), {"colormap": noise(3, 256, dtype="u2")}),
    "turned": (noise(9, 7), {"extratags": [(274, "H", 1, 6)]}),
    "five axes": (noise(2, 3, 4, 9, 7), {"photometric": "minisblack"}),
    "OME": (noise(2, 3, 2, 9, 7), {"ome": True, "metadata": {"axes": "TZCYX", "Name": "Zoë", "PhysicalSizeX": 0.5}}),
    "ImageJ": (noise(3, 2, 9, 7), {"imagej": True, "byteorder": ">", "metadata": {"axes": "ZCYX", "Info": "Zoë"}}),
    "ImageJ with one directory": (noise(3, 2, 9, 7), {"imagej": True, "truncate": True}),
    "one directory": (noise(5, 9, 7), {"truncate": True}),
}


def write(tmp_path, samples, **options):
    tifffile.imwrite(tmp_path / "a.tif", samples, **options)
    return tmp_path / "a.tif"


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_is_converted_with_its_meaning(tmp_path, kind):
    samples, options = KINDS[kind]
    path = write(tmp_path, samples, **options)
    with tifffile.TiffFile(path) as original, tifffile.TiffFile(converted(path)) as copy:
        assert_same(copy.asarray(), original.asarray())
        assert copy.series[0].axes == original.series[0].axes
        assert (copy.ome_metadata, copy.imagej_metadata) == (original.ome_metadata, original.imagej_metadata)
        one, other = copy.pages.first, original.pages.first
        assert (one.extrasamples, one.bitspersample) == (other.extrasamples, other.bitspersample)
        assert one.photometric == (2 if kind == "JPEG" else other.photometric)
        assert one.tags.valueof(274) == other.tags.valueof(274)
        np.testing.assert_equal(one.colormap, other.colormap)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_comes_back_whole(tmp_path, kind):
    path = write(tmp_path, KINDS[kind][0], **KINDS[kind][1])
    copy = round_trip(path)
    assert_same(pcacodec.decode(f"{path}.pca"), read_image(path).samples)
    assert_same(tifffile.imread(copy), tifffile.imread(path))
    assert pcacodec.metadata(f"{path}.pca") == read_image(path).metadata == read_image(copy).metadata


@pytest.mark.parametrize(("kind", "axes"), [("ImageJ", "PCYX"), ("16-bit colour", "CYX"), ("pages", "CYX")])
def test_a_kept_file_with_other_axes_converts_as_it_was_laid_out(tmp_path, kind, axes):
    path = write(tmp_path, KINDS[kind][0] // 99, **KINDS[kind][1])
    height, width = KINDS[kind][0].shape[-2:]
    copy = round_trip(path, "--lossless", "--axes", axes, to="b.tif", decoding=["--region", f"0,0,{width},{height}"])
    assert_same(tifffile.imread(copy), tifffile.imread(path))


def test_pages_of_unlike_depths_have_the_maximum_of_the_deepest(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as tiff:
        tiff.write(noise(9, 7, dtype="u2", top=4095), bitspersample=12, metadata=None)
        tiff.write(noise(9, 7, dtype="u2"), metadata=None)
    assert_same(read_image(converted(path)).samples, [noise(9, 7, dtype="u2", top=4095), noise(9, 7, dtype="u2")])


def test_pages_written_one_by_one_all_come_back(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as tiff:
        for number, page in enumerate(noise(5, 9, 7)):
            tiff.write(page, extratags=[(285, "s", 0, f"page {number}")])
    with tifffile.TiffFile(converted(path)) as copy:
        assert_same([series.asarray() for series in copy.series], noise(5, 9, 7))
        assert [page.aspage().tags.valueof(285) for page in copy.pages] == [f"page {number}" for number in range(5)]


@pytest.mark.parametrize("options", [{}, {"subfiletype": 1, "description": "Scanner v1\r\nlabel 16x16"}])
def test_a_page_of_another_size_or_a_slides_label_is_no_overview(tmp_path, options):
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as tiff:
        tiff.write(noise(32, 32), metadata=None)
        tiff.write(noise(16, 16), metadata=None, **options)
    picture = read_image(path)
    assert_same(picture.samples, noise(32, 32))
    assert picture.notes == ("its pages of other sizes or types, such as masks, labels and thumbnails, were left out",)


def test_tags_on_a_leading_thumbnail_are_kept(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as tiff:
        tiff.write(noise(8, 8), subfiletype=1, subifds=1, extratags=[(274, "H", 1, 6), (315, "s", 0, "Zoe")])
        tiff.write(noise(32, 32))
    with tifffile.TiffFile(converted(path)) as copy:
        assert_same(copy.asarray(), noise(32, 32))
        assert [copy.pages.first.tags.valueof(code) for code in (254, 274, 315)] == [None, 6, "Zoe"]


def test_a_microscopes_tags_come_back_as_text(tmp_path):
    def save(calibration_at):
        tags = [(33628, "I", 2, (4, calibration_at)), (33629, "2I", 1, (5, 2)), (65000, "B", 8, ratio)]
        return write(tmp_path, noise(9, 7), extratags=tags, metadata=None)

    ratio = struct.pack("<II", 13, 4)
    path = save(save(0).read_bytes().index(ratio))
    with tifffile.TiffFile(converted(path)) as copy:
        values = json.loads(copy.pages.first.tags[65100].value)
    assert (values["UIC1tag"]["XCalibration"], values["UIC2tag"]["ZDistance"]) == (3.25, [2.5])


def test_every_pages_exif_is_kept(tmp_path):
    pages = [Image.fromarray(page) for page in noise(2, 9, 7)]
    pages[0].save(path := tmp_path / "a.tif", append_images=pages[1:], tiffinfo={34665: {36867: "2020:01:02"}})
    with tifffile.TiffFile(converted(path)) as copy:
        assert copy.pages[0].tags[34665].value["DateTimeOriginal"] == "2020:01:02"
        assert "2020:01:02" in copy.pages[1].aspage().tags[65100].value


@pytest.mark.parametrize("subifds", [None, 1])
def test_a_conversion_leaves_overviews_out_but_not_silently(tmp_path, subifds):
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as tiff:
        tiff.write(noise(32, 32), subifds=subifds)
        tiff.write(noise(16, 16), subfiletype=1)
    assert "overviews" in run("encode", path, "--lossless", "--strip", "--quiet").stderr
    assert_same(pcacodec.decode(f"{path}.pca"), noise(32, 32))


@pytest.mark.parametrize(
    "options",
    [
        {"metadata": None},
        {},
        {"compression": "zlib"},
        {"imagej": True},
        {"ome": True},
        {"truncate": True},
        {"imagej": True, "truncate": True},
    ],
)
def test_a_cut_file_never_loses_pages_silently(tmp_path, options):
    path = write(tmp_path, noise(5, 20, 20), **options)
    data = path.read_bytes()
    for size in range(8, len(data), 61):
        path.write_bytes(data[:size])
        try:
            picture = read_image(path)
        except pcacodec.PcaCodecError:
            continue
        assert_same(picture.samples, noise(5, 20, 20))


@pytest.mark.parametrize(("kind", "alpha"), [("infrared", False), ("CMYK", False), ("premultiplied", True)])
def test_a_fourth_channel_is_alpha_only_if_the_file_says_so(tmp_path, kind, alpha):
    path = write(tmp_path, KINDS[kind][0], **KINDS[kind][1])
    run("encode", path, "--lossless")
    assert pcacodec.info(f"{path}.pca")["alpha"] == alpha
    assert "TIFF can" in refused("decode", f"{path}.pca", "-o", tmp_path / "a.png")


def test_axes_turn_pages_into_channels_and_the_file_is_unchanged(tmp_path):
    path = write(tmp_path, noise(4, 9, 7), photometric="minisblack")
    assert_same(tifffile.imread(round_trip(path, "--lossless", "--axes", "CYX")), noise(4, 9, 7))
    assert pcacodec.info(f"{path}.pca").items() >= {"channels": 4, "pages": 1, "alpha": False}.items()


@pytest.mark.parametrize(("kind", "axes", "channels"), [("ImageJ", "PCYX", 2), ("16-bit colour", "CYX", 9)])
def test_axes_apply_to_the_array_that_tifffile_gives(tmp_path, kind, axes, channels):
    path = write(tmp_path, KINDS[kind][0], **KINDS[kind][1])
    assert_same(tifffile.imread(round_trip(path, "--lossless", "--axes", axes)), KINDS[kind][0])
    assert pcacodec.info(f"{path}.pca")["channels"] == channels


@pytest.mark.parametrize("text", ['{"shape": [20, 30]}', '{"shape": [5, 9, 7]}', '{"shape": ?', "<?xml cut OME>"])
def test_a_description_that_an_editor_left_untrue_is_only_carried(tmp_path, text):
    with tifffile.TiffFile(converted(write(tmp_path, noise(9, 7), description=text, metadata=None))) as copy:
        assert_same(copy.pages.first.asarray(), noise(9, 7))
        assert copy.pages.first.description == text


def test_min_is_white_is_turned_over_for_formats_without_it(tmp_path):
    path = write(tmp_path, noise(9, 7), photometric="miniswhite")
    with Image.open(round_trip(path, to="a.png")) as copy:
        assert_same(copy, 255 - noise(9, 7))


def test_geotiff_keys_come_back_and_follow_a_region(tmp_path):
    path = write(tmp_path, noise(40, 50, dtype="u2"), extratags=GEOTIFF, tile=(16, 16))
    with tifffile.TiffFile(path) as original, tifffile.TiffFile(converted(path)) as copy:
        assert copy.geotiff_metadata == original.geotiff_metadata
    with tifffile.TiffFile(round_trip(path, to="part.tif", decoding=["--region", "3,5,20,10"])) as part:
        assert_same(part.asarray(), noise(40, 50, dtype="u2")[5:15, 3:23])
        assert part.geotiff_metadata["ModelTiepoint"] == [0, 0, 0, 500030, 3999900, 0]


def test_a_region_of_a_hyperstack_keeps_its_axes(tmp_path):
    path = write(tmp_path, KINDS["OME"][0], **KINDS["OME"][1])
    with tifffile.TiffFile(round_trip(path, decoding=["--region", "1,2,5,4"])) as part:
        assert_same(part.asarray(), KINDS["OME"][0][..., 2:6, 1:6])
        assert part.series[0].axes == "TZCYX"


@pytest.mark.parametrize(("dtype", "text"), [("i2", "-9999"), ("u2", "0"), ("f4", "-3.40282346639e+38")])
def test_gdal_nodata_stays_exact_unasked(tmp_path, dtype, text):
    samples = (scene(channels=1).astype(dtype) - 20).clip(1, 255)
    samples[10:30, 20:50] = nodata = np.dtype(dtype).type(float(text))
    path = write(tmp_path, samples, extratags=[(42113, "s", 0, text)])
    with tifffile.TiffFile(round_trip(path, "--max-error", "30", "--strip")) as copy:
        assert_same(copy.asarray() == nodata, samples == nodata)
        assert copy.pages.first.tags[42113].value == text


@pytest.mark.parametrize("text", ["-9999", "nan", "none"])
def test_a_nodata_tag_that_no_sample_could_match_is_only_carried(tmp_path, text):
    assert read_image(write(tmp_path, noise(9, 7), extratags=[(42113, "s", 0, text)])).nodata is None


@pytest.fixture
def described(tmp_path):
    exif = Image.Exif()
    exif.update({271: "secret", 274: 8, 34665: {36867: "2020:01:02 03:04:05"}, 34853: {1: "N", 2: (1.0, 2.0, 3.5)}})
    exif[700] = b"<x:xmpmeta>secret</x:xmpmeta>"
    Image.fromarray(scene()).save(tmp_path / "a.tif", exif=exif.tobytes(), icc_profile=b"profile", dpi=(300, 150))
    return tmp_path / "a.tif"


@pytest.mark.parametrize("name", ["copy.tif", "copy.png"])
def test_exif_gps_profile_and_resolution_come_back(described, name):
    copy = round_trip(described, to=name)
    assert_same(read_image(copy).samples, scene())
    with Image.open(copy) as image:
        exif = image.getexif()
        assert (exif[271], exif[274], exif.get_ifd(34665)[36867]) == ("secret", 8, "2020:01:02 03:04:05")
        assert exif.get_ifd(34853) == {1: "N", 2: (1, 2, 3.5)}
        assert (image.info["icc_profile"], image.info["xmp"]) == (b"profile", b"<x:xmpmeta>secret</x:xmpmeta>")
        assert [round(dots) for dots in image.info["dpi"]] == [300, 150]


def test_strip_keeps_orientation_and_profile_alone(described):
    with tifffile.TiffFile(copy := round_trip(described, "--lossless", "--strip")) as tiff:
        tags = tiff.pages.first.tags
        assert (tags[274].value, tags[34675].value, 34853 in tags, 34665 in tags) == (8, b"profile", False, False)
    assert b"secret" not in copy.read_bytes() + b"".join(pcacodec.metadata(f"{described}.pca").values())


@pytest.mark.parametrize("kind", ["OME", "ImageJ", "five axes", "one page of a stack"])
def test_strip_keeps_a_stacks_shape(tmp_path, kind):
    copy = round_trip(write(tmp_path, KINDS[kind][0], **KINDS[kind][1]), "--lossless", "--strip")
    assert_same(tifffile.imread(copy), KINDS[kind][0])
    assert b"Zo" not in b"".join(pcacodec.metadata(tmp_path / "a.tif.pca").values())
