import io
import struct

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from pcacodec.files import Picture, exif
from pcacodec.files.picture import to_json
from pcacodec.files.source import read_from
from pcacodec.files.writers import lazy, write_lazily, write_to
from pcacodec.image.axes import as_pages
from tests.command_line import assert_same, noise, scene

NAME = "Zoë 北京".encode().decode("latin-1")
EXIF = {"315": [2, NAME], "34665": [4, {"42036": [2, NAME], "37380": [10, [0, 3]], "40965": [4, {"1": [2, "R98"]}]}]}


def written(picture, suffix):
    notes = write_to(file := io.BytesIO(), picture, suffix)
    file.seek(0)
    return file, " ".join(notes)


def from_tiff(samples, **options):
    tifffile.imwrite(file := io.BytesIO(), samples, **options)
    file.seek(0)
    return read_from(file)


@pytest.mark.parametrize("window", [1 << 25, 50])
def test_an_imagej_stack_is_one_run_of_samples(monkeypatch, window):
    monkeypatch.setattr("pcacodec.image.raster.WINDOW_BYTES", window)
    stack = noise(4, 9, 7, dtype="u2")
    file, _ = written(from_tiff(stack, imagej=True, metadata={"axes": "ZYX"}), ".tif")
    with tifffile.TiffFile(file) as tiff:
        assert_same(np.frombuffer(file.getvalue(), "<u2", stack.size, tiff.pages.first.dataoffsets[0]), stack.ravel())
        assert len(tiff.pages) == 4


@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_imagejs_colour_table_on_deep_grey_is_kept_or_named(dtype):
    table = noise(3, 256, dtype="u2")
    picture = from_tiff(noise(9, 7, dtype=dtype), imagej=True, colormap=table)
    assert_same(tifffile.TiffFile(written(picture, ".tif")[0]).pages.first.colormap, table)
    assert "colour table" in written(picture, ".npy")[1]


@pytest.mark.parametrize("bits", [1, 2, 4, 8])
def test_a_palette_of_any_depth_keeps_its_colours(bits):
    indices, palette = noise(9, 7, top=2**bits - 1), noise(2**bits, 4) | np.uint8([0, 0, 0, 255])
    metadata = {"palette": palette.tobytes(), "tiff": b'{"pages":[{}],"axes":"YX"}', "maxval": to_json(2**bits - 1)}
    picture = read_from(written(Picture(indices, "YX", metadata), ".tif")[0])
    for suffix in (".tif", ".png", ".ppm", ".bmp", ".gif"):
        assert_same(Image.open(written(picture, suffix)[0]).convert("RGBA"), palette[indices])
    assert_same(np.load(written(picture, ".npy")[0]), palette[indices, :3])


def test_a_palette_beside_alpha_is_written():
    samples, palette = noise(9, 7, 2), noise(256, 4) | np.uint8([0, 0, 0, 255])
    picture = read_from(written(Picture(samples, "YXC", {"palette": palette.tobytes()}), ".tif")[0])
    assert_same(picture.samples, samples)
    assert_same(Image.open(written(picture, ".png")[0]), np.dstack([palette[samples[..., 0], :3], samples[..., 1]]))


@pytest.mark.parametrize(("shape", "axes"), [((9, 7, 3), "YXC"), ((5, 9, 11), "CYX"), ((9, 1), "YX")])
def test_bands_of_one_bit_are_packed_by_rows(shape, axes):
    masks = noise(*shape) > 127
    assert_same(tifffile.imread(written(Picture(masks, axes), ".tif")[0]), masks)


@pytest.mark.parametrize("order", "<>")
def test_exif_keeps_its_text_and_types_through_a_tiff(order):
    file, _ = written(Picture(scene(), "YXC", {"exif": exif.build(EXIF, order)}), ".tif")
    assert tifffile.TiffFile(file).pages.first.tags[34665].value["LensModel"] == "Zoë 北京"
    file.seek(0)
    assert read_from(file).metadata["exif"] == exif.build(EXIF, order)


def test_damaged_exif_is_read_as_far_as_it_goes():
    block = exif.build(EXIF)
    assert exif.parse(block) == EXIF
    assert all(exif.parse(block[:size]).keys() <= EXIF.keys() for size in range(len(block)))
    assert exif.parse(b"MM\0*\0\0\0\x08\0\1" + struct.pack(">HHII", 34665, 4, 1, 8)) == {}  # points to itself


def test_a_gain_map_can_still_be_found():
    gain_map, main = Image.fromarray(scene(16, 20, 1)), Image.fromarray(scene())
    gain_map.save(trailer := io.BytesIO(), "JPEG", xmp=b"<gain/>")
    main.resize((8, 8)).save(trailer, "JPEG")
    file, _ = written(Picture(scene(), "YXC", {"trailer": trailer.getvalue() + b"a video", "icc": b"profile"}), ".jpg")
    with Image.open(file) as image:
        assert image.n_frames == 3
        image.seek(1)
        assert_same(image, Image.open(trailer))
        image.seek(2)
        assert np.asarray(image).shape == (8, 8, 3)


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_an_avif_has_its_profile_exif_and_orientation(channels, orientation):
    samples = noise(9, 7, channels).squeeze()
    metadata = {"icc": b"profile", "xmp": b"<xmp/>", "exif": exif.build(EXIF | {"274": [3, [orientation]]})}
    file, notes = written(Picture.from_pages(as_pages(samples), metadata), ".avif")
    picture = read_from(file)  # Pillow would change the EXIF if the file's own boxes gave another orientation
    assert_same(picture.samples, samples)
    assert (picture.metadata, notes) == (metadata, "")
    assert ImageOps.exif_transpose(Image.open(file)).size == ((7, 9) if orientation < 5 else (9, 7))


def test_an_hdr_avif_stays_one():
    source = imagecodecs.avif_encode(noise(9, 7, 3, dtype="u2", top=999), bitspersample=10, primaries=9, transfer=16)
    file, notes = written(picture := read_from(io.BytesIO(source)), ".avif")
    assert (read_from(file).metadata, notes) == (picture.metadata, "")


def test_a_grey_profile_is_not_put_on_a_webps_colours():
    file, notes = written(Picture(noise(9, 7), "YX", {"icc": imagecodecs.cms_profile("gray", gamma=2.2)}), ".webp")
    assert "icc_profile" not in Image.open(file).info
    assert "ICC profile" in notes


@pytest.mark.parametrize(
    ("metadata", "suffix", "words"),
    [
        ({"xmp": bytes(70000)}, ".jpg", "XMP"),
        ({"maxval": b"255"}, ".png", "largest value"),
        ({"colour": b"inverted"}, ".npy", "meaning of its channels"),
        ({"comment": b"hello", "exif": exif.build({"270": [2, "title"]})}, ".tif", "comment"),
        ({"tiff": b'{"pages":[{"tags":{"33550":[12,[1,1,0]]}}],"axes":"YX"}'}, ".png", "position on the map"),
    ],
)
def test_what_is_left_behind_is_named(metadata, suffix, words):
    assert words in written(Picture(noise(9, 7), "YX", metadata), suffix)[1]


def test_nodata_that_the_user_gave_is_written_for_gdal():
    file, _ = written(Picture(np.ones((4, 4), "u8"), "YX", nodata=2**64 - 1), ".tif")
    assert read_from(file).nodata == 2**64 - 1


class Watched:
    def __init__(self, pages):
        self.pages, self.shape, self.dtype, self.largest = pages, pages.shape, pages.dtype, 0

    def __getitem__(self, window):
        self.largest = max(self.largest, self.pages[window].nbytes)
        return self.pages[window]


@pytest.mark.parametrize("suffix", [".npy", ".tif"])
@pytest.mark.parametrize("axes", ["YX", "XY", "YXC", "CYX", "PYX", "YXP", "PYXC", "CPYX", "XCYP"])
@pytest.mark.parametrize("window", [300, 3000])
def test_a_raster_is_converted_a_window_at_a_time(monkeypatch, axes, suffix, window):
    monkeypatch.setattr("pcacodec.image.raster.WINDOW_BYTES", window)
    monkeypatch.setattr("pcacodec.files.writers.tiff.STRIP_BYTES", 100)
    samples = noise(*[{"P": 5, "Y": 23, "X": 11, "C": 2}[name] for name in axes], dtype=">i2")
    raster = Watched(as_pages(samples, axes))
    write_lazily(file := io.BytesIO(), lazy.LazyPicture.of(raster, axes, {}), suffix)
    file.seek(0)
    assert_same(*((np.load(file), samples) if suffix == ".npy" else (read_from(file).pages, raster.pages)))
    assert raster.largest <= window


@pytest.mark.parametrize("options", [{"imagej": True}, {"photometric": "minisblack"}])
def test_pages_that_were_coded_as_channels_are_written_as_pages_again(monkeypatch, options):
    monkeypatch.setattr("pcacodec.image.raster.WINDOW_BYTES", 100)
    monkeypatch.setattr("pcacodec.files.writers.tiff.STRIP_BYTES", 30)
    raster = Watched(as_pages(stack := noise(3, 2, 23, 11), "PCYX"))
    write_lazily(
        file := io.BytesIO(), lazy.LazyPicture.of(raster, "PCYX", from_tiff(stack, **options).metadata), ".tif"
    )
    file.seek(0)
    assert_same(tifffile.imread(file), stack)
    assert raster.largest <= 100
