import io
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps, ImageSequence

import pcacodec
from pcacodec.files import Picture, exif, write_image
from pcacodec.image.metrics import score
from tests.command_line import run

PHOTO = Image.open(Path(__file__).parents[2] / "sample_images/test/astronaut.png").crop((150, 40, 311, 160))


def saved(image, **options):
    image.save(file := io.BytesIO(), "PCA", **options)
    return file


@pytest.mark.parametrize(
    "imports",
    [
        "import pcacodec; assert not {'numpy', 'numba', 'PIL'} & {*sys.modules}; import PIL.Image",
        "import pcacodec, PIL.PngImagePlugin",
        "import PIL.Image, pcacodec",
    ],
)
def test_a_light_import_registers_it_in_any_order(imports):
    script = f"import sys; {imports}; print(PIL.Image.open(sys.stdin.buffer).size, 'numba' in sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", script], input=saved(PHOTO).getvalue())
    assert output.strip() == b"(161, 120) False"


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "PA", "RGB", "RGBA", "CMYK", "I", "F"])
def test_every_mode_comes_back(mode):
    image = PHOTO.convert("P").convert(mode) if mode == "PA" else PHOTO.convert(mode)
    back = Image.open(saved(image, lossless=True))
    assert (back.mode, back.size, back.tobytes()) == (mode, image.size, image.tobytes())
    assert back.convert("RGBA").tobytes() == image.convert("RGBA").tobytes()


@pytest.mark.parametrize("dtype", ["<u2", ">u2", "i2", "f2"])
def test_deep_grey_keeps_its_values(dtype):
    samples = (np.asarray(PHOTO)[..., 0] * 8.0 - 900 * (dtype == "i2")).astype(dtype)
    assert np.array_equal(Image.open(io.BytesIO(pcacodec.encode(samples, lossless=True))), samples)
    if "u" in dtype:
        assert np.array_equal(Image.open(saved(Image.fromarray(samples), lossless=True)), samples)


def test_quality_reaches_the_encoder():
    low, high = (saved(PHOTO, quality=quality) for quality in (40, 80))
    assert low.tell() < high.tell()
    assert np.array_equal(Image.open(high), pcacodec.decode(pcacodec.encode(np.asarray(PHOTO), quality=80)))
    assert 34 < score(np.asarray(PHOTO), np.asarray(Image.open(high))).psnr < 50


def test_icc_and_exif_pass_between_pillow_and_the_command_line(tmp_path):
    icc, exif = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(), Image.Exif()
    exif[274] = 6
    PHOTO.save(tmp_path / "a.png.pca", icc_profile=icc, exif=exif, dpi=(300, 300))
    run("decode", tmp_path / "a.png.pca")
    run("encode", tmp_path / "a.png", "-o", tmp_path / "b.pca")
    with Image.open(tmp_path / "b.pca") as image:
        image.save(tmp_path / "b.pca")
    for name in ("a.png.pca", "a.png", "b.pca"):
        with Image.open(tmp_path / name) as image:
            assert (image.info["icc_profile"], image.getexif()[274], round(image.info["dpi"][0])) == (icc, 6, 300)
            assert ImageOps.exif_transpose(image).size == PHOTO.size[::-1]
    assert "exif" not in Image.open(saved(Image.open(tmp_path / "b.pca"), exif=b"")).info


@pytest.mark.parametrize("mode", ["P", "L", "RGB"])
def test_transparency_and_palettes_survive_lossy_coding(mode):
    image = PHOTO.convert(mode)
    image.info["transparency"] = image.getpixel((5, 5))
    expected, found = (np.asarray(one.convert("RGBA")) for one in (image, Image.open(saved(image, quality=30))))
    assert found[5, 5, 3] == 0
    kept = slice(None) if mode == "P" else 3
    assert np.array_equal(found[..., kept], expected[..., kept])


def test_a_cut_file_is_an_os_error():
    with pytest.raises(OSError, match="cut short") as error:
        Image.open(io.BytesIO(saved(PHOTO, lossless=True).getvalue()[:200]))
    assert isinstance(error.value, pcacodec.PcaCodecError)


def test_seek_decodes_one_page():
    pages = np.stack([np.asarray(PHOTO.rotate(angle)) for angle in (0, 20, 40)])
    data = bytearray(pcacodec.encode(pages, lossless=True))
    data[900] ^= 1
    image = Image.open(io.BytesIO(data))
    with pytest.raises(OSError, match="checksum"):
        image.load()
    image.seek(2)
    assert np.array_equal(image, pages[2])
    with pytest.raises(EOFError):
        image.seek(3)


@pytest.mark.parametrize(
    ("name", "mode"), [("a.jpg", "RGB"), ("a.jpg", "CMYK"), ("a.webp", "RGBA"), ("a.gif", "P"), ("a.bmp", "L")]
)
def test_a_kept_file_gives_its_pixels(tmp_path, name, mode):
    PHOTO.convert(mode).save(tmp_path / name)
    pcacodec.encode_file(tmp_path / name, tmp_path / "a.pca", lossless=True)
    with Image.open(tmp_path / name) as source, Image.open(tmp_path / "a.pca") as image:
        assert (image.mode, image.convert("RGBA").tobytes()) == (source.mode, source.convert("RGBA").tobytes())


def test_a_kept_file_that_is_no_image_is_refused(tmp_path):
    (tmp_path / "a.png").write_text("text")
    pcacodec.encode_file(tmp_path / "a.png", tmp_path / "a.pca", lossless=True)
    with pytest.raises(OSError, match="no image"):
        Image.open(tmp_path / "a.pca")


@pytest.mark.parametrize(("tags", "lossless"), [({33550: (10.0, 10.0, 0.0)}, True), ({315: "Zoe"}, False)])
def test_a_map_is_not_lossy_unasked(tags, lossless):
    PHOTO.save(file := io.BytesIO(), "TIFF", tiffinfo=tags)
    assert pcacodec.info(saved(Image.open(file)).getvalue())["lossless"] == lossless


def test_many_names_of_metadata():
    metadata = {f"a long name for entry number {number}": b"x" for number in range(100)} | {"xmp": b"<a/>"}
    assert Image.open(io.BytesIO(pcacodec.encode(np.asarray(PHOTO), metadata=metadata))).info == {"xmp": b"<a/>"}


@pytest.mark.parametrize(
    ("transparency", "format"), [(3, "GIF"), (3, "PNG"), (bytes([255, 0, 128] + [255] * 13), "PNG")]
)
def test_a_palettes_transparency_reaches_pillows_writers(transparency, format):
    image = PHOTO.quantize(16)
    image.info["transparency"] = transparency
    Image.open(saved(image)).save(file := io.BytesIO(), format)
    assert np.array_equal(Image.open(file).convert("RGBA"), image.convert("RGBA"))


def test_a_tiffs_exif_is_kept_and_it_is_not_turned_twice(tmp_path):
    name = "Zoë 北京".encode().decode("latin-1")
    tags = {"271": [2, name], "34665": [4, {"42036": [2, name]}]}
    write_image(tmp_path / "a.tif", Picture(np.asarray(PHOTO), "YXC", {"exif": exif.build(tags | {"274": [3, [6]]})}))
    with Image.open(tmp_path / "a.tif") as image:
        data = saved(image).getvalue()
    assert exif.parse(pcacodec.metadata(data)["exif"]) == tags
    assert Image.open(io.BytesIO(data)).size == PHOTO.size[::-1]


def test_an_animation_keeps_its_timing_when_saved_over_itself(tmp_path):
    PHOTO.save(path := tmp_path / "a.pca", append_images=[PHOTO.rotate(9)], save_all=True, duration=[20, 50], loop=0)
    with Image.open(path) as image:
        image.save(path, save_all=True)
    with Image.open(path) as image:
        assert [(frame.info["duration"], frame.info["loop"]) for frame in ImageSequence.Iterator(image)] == [
            (20, 0),
            (50, 0),
        ]
        assert image.tobytes() == PHOTO.rotate(9).tobytes()


@pytest.mark.parametrize("mode", ["RGB", "P"])
def test_frames(mode):
    frames = [PHOTO.rotate(angle).quantize().convert(mode) for angle in (0, 20, 40)]
    image = Image.open(saved(frames[0], save_all=True, append_images=frames[1:], lossless=True))
    found = [frame.convert("RGB").tobytes() for frame in ImageSequence.Iterator(image)]
    assert found == [frame.convert("RGB").tobytes() for frame in frames]
    image.seek(0)
    assert image.convert("RGB").tobytes() == found[0]


@pytest.mark.parametrize(("shape", "dtype"), [((8, 8, 3), "u2"), ((8, 8, 5), "u1"), ((8, 8), "f8")])
def test_what_pillow_cannot_hold_is_refused(shape, dtype):
    with pytest.raises(OSError, match=r"pcacodec\.decode"):
        Image.open(io.BytesIO(pcacodec.encode(np.ones(shape, dtype), lossless=True)))


def test_verify_pickle_and_thumbnail():
    data = saved(PHOTO, save_all=True, append_images=[PHOTO], lossless=True).getvalue()
    Image.open(io.BytesIO(data)).verify()
    with pytest.raises(OSError, match="checksum"):
        Image.open(io.BytesIO(data[:900] + bytes([data[900] ^ 1]) + data[901:])).verify()
    image = Image.open(io.BytesIO(data))
    assert pickle.loads(pickle.dumps(image)).tobytes() == PHOTO.tobytes()
    image.thumbnail((40, 40))
    assert np.asarray(image).shape == (30, 40, 3)
    image.seek(1)
    assert image.tobytes() == PHOTO.tobytes()


def test_a_failed_save_leaves_no_file(tmp_path):
    with pytest.raises(OSError, match="HSV"):
        PHOTO.convert("HSV").save(tmp_path / "a.pca")
    assert list(tmp_path.iterdir()) == []


def test_a_trained_model_is_left_beside_the_file(tmp_path):
    model = pcacodec.train([np.asarray(PHOTO)], coder="classic")
    PHOTO.save(tmp_path / "a.pca", model=model, bpp=2)
    with Image.open(tmp_path / "a.pca") as image:
        assert score(np.asarray(PHOTO), np.asarray(image)).psnr > 24
    image = Image.open(io.BytesIO((tmp_path / "a.pca").read_bytes()))
    with pytest.raises(OSError, match=model.id):
        image.load()
    image.model = model
    assert image.load() is not None
