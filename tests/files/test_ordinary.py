import imagecodecs
import pytest
import tifffile
from PIL import Image

from pcacodec.files import Picture, read_image
from pcacodec.files.assembly import png
from pcacodec.files.calibration import has_georeference_beside
from tests.command_line import noise, scene


@pytest.mark.parametrize(
    ("samples", "ordinary"),
    [
        *[(noise(9, 7, channels), channels <= 4) for channels in range(1, 6)],
        (noise(9, 7, dtype="u2", top=255), False),
        (noise(9, 7, dtype="i1"), False),
        (noise(9, 7, dtype="f4"), False),
        (noise(2, 9, 7, 3), False),
    ],
)
def test_an_array_is_ordinary_by_its_type_and_shape(samples, ordinary):
    assert Picture.from_array(samples).ordinary == ordinary


@pytest.mark.parametrize(
    ("name", "mode", "options", "ordinary"),
    [
        ("a.png", "RGBA", {"dpi": (600, 600)}, True),
        ("a.bmp", "RGB", {}, True),
        ("a.pgm", "L", {}, True),
        ("a.tif", "RGB", {"dpi": (300, 300), "icc_profile": b"profile", "copyright": "Zoe"}, True),
        ("a.webp", "RGB", {"lossless": True, "icc_profile": b"odd"}, True),
        ("a.webp", "RGB", {"icc_profile": b"VP8L"}, False),
        ("a.jpg", "RGB", {}, False),
        ("a.avif", "RGB", {}, False),
        ("a.png", "P", {}, False),
        ("a.tif", "CMYK", {}, False),
    ],
)
def test_a_file_is_ordinary_unless_it_is_lossy_or_not_grey_or_rgb(tmp_path, name, mode, options, ordinary):
    Image.fromarray(scene()).convert(mode).save(tmp_path / name, **options)
    assert read_image(tmp_path / name).ordinary == ordinary


@pytest.mark.parametrize(
    "options",
    [
        {"extratags": [(33550, "d", 3, (10.0, 10.0, 0.0))]},
        {"extratags": [(42112, "s", 0, "<GDALMetadata/>")]},
        {"extratags": [(42113, "s", 0, "0")]},
        {"extratags": [(34682, "s", 0, "[Scan]\r\nPixelWidth=1e-9")]},
        {"imagej": True, "metadata": {"unit": "um"}},
        {"ome": True, "metadata": {"PhysicalSizeX": 0.5}},
        {"description": "Aperio Image Library|MPP = 0.499", "metadata": None},
        {"resolution": (20000, 20000), "resolutionunit": "centimeter"},
        {"compression": "jpeg"},
        {"compression": "webp"},
        {"photometric": "minisblack", "planarconfig": "contig"},
    ],
)
def test_a_tiff_that_is_calibrated_lossy_or_of_bands_is_not(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", scene(), **options)
    assert not read_image(tmp_path / "a.tif").ordinary


def test_a_calibrated_png_is_not(tmp_path):
    data, scale = imagecodecs.png_encode(scene()), png.join([(b"sCAL", b"\x010.5\x000.5")])
    (tmp_path / "a.png").write_bytes(data[:33] + scale + data[33:])
    assert not read_image(tmp_path / "a.png").ordinary


@pytest.mark.parametrize("name", ["a.pgw", "a.PGW", "a.pngw", "a.wld", "a.png.aux.xml"])
def test_a_world_file_makes_a_map(tmp_path, name):
    (tmp_path / name).touch()
    assert has_georeference_beside(tmp_path / "a.png")
    assert not has_georeference_beside(tmp_path / "b.png")
