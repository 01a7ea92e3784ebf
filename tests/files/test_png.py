import struct
import zlib

import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageSequence, PngImagePlugin

import pcacodec
from pcacodec.files import read_image
from tests.command_line import assert_same, noise, refused, round_trip, run, save_png, scene
from tests.files.apart import converted


def chunk(kind, content):
    return len(content).to_bytes(4) + kind + content + zlib.crc32(kind + content).to_bytes(4)


def grey_png(values, depth, extra=b""):
    """Neither library writes grey of 2 or 4 bits."""
    rows = ["".join(f"{value:0{depth}b}" for value in row) for row in values]
    packed = [int(row.ljust(-(-len(row) // 8) * 8, "0"), 2).to_bytes(-(-len(row) // 8)) for row in rows]
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", *values.shape[::-1], depth, 0, 0, 0, 0))
    data = chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row for row in packed)))
    return b"\x89PNG\r\n\x1a\n" + header + extra + data + chunk(b"IEND", b"")


def rgba(path):
    with Image.open(path) as image:
        return np.stack([np.asarray(frame.convert("RGBA")) for frame in ImageSequence.Iterator(image)])


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize("shape", [(1, 1), (9, 3), (9, 7, 2), (9, 7, 3), (1, 7, 4), (200, 300, 4)])
def test_every_depth_and_channel_count_comes_back(tmp_path, shape, dtype):
    samples = noise(*shape, dtype=dtype)
    path = save_png(tmp_path / "a.png", samples)
    assert_same(read_image(path).samples, samples)
    assert_same(imagecodecs.imread(round_trip(path)), samples)
    assert_same(imagecodecs.imread(converted(path)), samples)


def test_a_plain_png_adds_few_bytes(tmp_path):
    path = save_png(tmp_path / "a.png", scene())
    run("encode", path, "--lossless")
    assert (
        len((tmp_path / "a.png.pca").read_bytes()) <= len(pcacodec.encode(scene(), lossless=True)) + 40
    )  # its hash and directory


@pytest.mark.parametrize("depth", [1, 2, 4])
@pytest.mark.parametrize("key", [b"", chunk(b"tRNS", b"\0\1")])
def test_low_depths_stay_exact_and_low(tmp_path, depth, key):
    path = tmp_path / "a.png"
    path.write_bytes(grey_png(noise(11, 13, top=2**depth - 1), depth, key))
    for copy in (round_trip(path, "-q", "10"), converted(path)):
        assert_same(imagecodecs.imread(copy), imagecodecs.imread(path))
        assert copy.read_bytes()[:33] == path.read_bytes()[:33]


def test_a_palette_and_its_transparency_stay_exact_unasked(tmp_path):
    image = Image.fromarray(scene(channels=1))
    image.putpalette(noise(256, 3).tobytes())
    image.save(path := tmp_path / "a.png", transparency=noise(200).tobytes())
    with Image.open(round_trip(path, "-q", "10")) as copy:
        assert (copy.mode, copy.getpalette()) == ("P", image.getpalette())
        assert_same(copy, image)
    assert_same(rgba(tmp_path / "decoded/a.png"), rgba(path))
    assert_same(rgba(round_trip(path, to="a.tif")), rgba(path))


@pytest.mark.parametrize("rate", [["--lossless"], ["--max-error", "9"]])
def test_a_colour_key_stays_transparent_and_spreads_nowhere(tmp_path, rate):
    samples = scene()
    samples[10:20, 5:30] = (120, 130, 125)
    Image.fromarray(samples).save(path := tmp_path / "a.png", transparency=(120, 130, 125))
    copy = round_trip(path, *rate)
    assert_same(rgba(copy)[..., 3], rgba(path)[..., 3])
    if rate == ["--lossless"]:
        with Image.open(copy) as image:
            assert (image.mode, image.info["transparency"]) == ("RGB", (120, 130, 125))


@pytest.fixture
def described(tmp_path):
    text, exif = PngImagePlugin.PngInfo(), Image.Exif()
    text.add_text("Author", "Zoë")
    text.add_itxt("Title", "夕焼け", zip=True)
    text.add_itxt("XML:com.adobe.xmp", "<x:xmpmeta>secret</x:xmpmeta>")
    text.add(b"gAMA", (45455).to_bytes(4))
    exif.update({274: 6, 271: "secret"})
    Image.fromarray(scene()).save(tmp_path / "a.png", pnginfo=text, exif=exif, icc_profile=b"profile", dpi=(300, 150))
    return tmp_path / "a.png"


@pytest.mark.parametrize("copy_of", [round_trip, converted])
def test_metadata_comes_back_and_pixels_stay_as_stored(described, copy_of):
    with Image.open(described) as original, Image.open(copy_of(described)) as copy:
        assert copy.info == original.info
        assert_same(copy, scene())


def test_strip_keeps_only_what_shows_the_image_right(described):
    with Image.open(round_trip(described, "--lossless", "--strip")) as copy:
        assert set(copy.info) == {"icc_profile", "gamma", "dpi", "exif"}
        assert dict(copy.getexif()) == {274: 6}
    assert b"secret" not in b"".join(pcacodec.metadata(f"{described}.pca").values())


def test_an_animation_keeps_its_frames_and_timing(tmp_path):
    frames = [Image.fromarray(frame) for frame in noise(3, 9, 7, 4)]
    frames[0].save(path := tmp_path / "a.png", append_images=frames[1:], duration=[20, 50, 90], loop=4)
    copy = converted(path)
    assert_same(rgba(copy), noise(3, 9, 7, 4))
    with Image.open(copy) as image:
        assert [frame.info["duration"] for frame in ImageSequence.Iterator(image)] == [20, 50, 90]
        assert image.info["loop"] == 4


def test_translucent_frames_are_blended_as_the_standard_says(tmp_path):
    frames = [Image.fromarray(frame) for frame in noise(2, 9, 7, 4)]
    frames[0].save(tmp_path / "a.png", append_images=frames[1:], blend=1)
    blended = read_image(tmp_path / "a.png").samples[1].astype(int)
    assert np.abs(blended - np.asarray(Image.alpha_composite(*frames))).max() <= 1


def test_every_truncation_and_a_flipped_bit_are_refused_at_a_lossy_rate(tmp_path):
    path = save_png(tmp_path / "a.png", noise(4, 4))
    data = path.read_bytes()
    for damaged in [*(data[:size] for size in range(len(data) - 12)), data[:45] + bytes([data[45] ^ 1]) + data[46:]]:
        path.write_bytes(damaged)
        assert "a.png" in refused("encode", path, "-q", "75")
