import json
import struct

import imagecodecs
import netpbmfile
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageSequence

import pcacodec
from pcacodec.files import Picture, find_images, read_image, write_image
from tests.command_line import assert_same, names, noise, refused, round_trip, run, save_png, scene
from tests.files.apart import converted


def frames_of(path, mode="RGBA"):
    with Image.open(path) as image:
        return np.stack([np.asarray(frame.convert(mode)) for frame in ImageSequence.Iterator(image)])


@pytest.mark.parametrize("suffix", [".jpg", ".webp", ".avif"])
def test_a_lossy_source_comes_back_whole_or_converts_with_its_metadata(tmp_path, suffix):
    exif = Image.Exif()
    exif.update({274: 6, 271: "maker", 34853: {1: "N"}})
    Image.fromarray(scene()).save(path := tmp_path / f"a{suffix}", exif=exif, icc_profile=b"profile", xmp=b"<xmp/>")
    assert round_trip(path).read_bytes() == path.read_bytes()
    with Image.open(round_trip(path, to="b.png")) as image:
        assert_same(image, imagecodecs.imread(path) if suffix == ".avif" else frames_of(path, "RGB")[0])
        assert (image.info["icc_profile"], image.info["xmp"]) == (b"profile", b"<xmp/>")
        assert (image.getexif()[274], image.getexif().get_ifd(34853)) == (6, {1: "N"})


@pytest.mark.parametrize("name", ["b.jpg", "b.webp", "b.tif"])
def test_profile_and_exif_are_written_where_a_plain_save_drops_them(tmp_path, name):
    exif = Image.Exif()
    exif.update({274: 3, 34665: {36867: "2020:01:02 03:04:05"}})
    Image.fromarray(scene()).save(tmp_path / "a.jpg", exif=exif, icc_profile=b"profile")
    with Image.open(round_trip(tmp_path / "a.jpg", to=name)) as image:
        assert (image.info["icc_profile"], image.getexif()[274]) == (b"profile", 3)
        assert image.getexif().get_ifd(34665) == {36867: "2020:01:02 03:04:05"}


def test_a_cmyk_jpeg_is_not_inverted_and_decodes_to_tiff(tmp_path):
    Image.frombytes("CMYK", (80, 64), scene(channels=4).tobytes()).save(path := tmp_path / "a.jpg", quality=95)
    copy = round_trip(path, "--lossless", "--strip")
    assert copy.name == "a.jpg.tif"
    assert_same(frames_of(copy, "CMYK"), frames_of(path, "CMYK"))
    assert not pcacodec.info(f"{path}.pca")["alpha"]
    assert "adds loss" in run("decode", f"{path}.pca", "-o", tmp_path / "b.jpg").stderr
    assert np.abs(frames_of(tmp_path / "b.jpg", "CMYK").astype(int) - scene(channels=4)).mean() < 5


def test_what_a_phone_appends_to_a_jpeg_is_kept(tmp_path):
    image = Image.fromarray(scene())
    image.save(path := tmp_path / "a.jpg")
    path.write_bytes(path.read_bytes() + b"a video")
    assert converted(path).read_bytes().endswith(b"\xff\xd9a video")
    run("encode", path)
    assert "appended" in run("decode", f"{path}.pca", "--format", "png").stderr
    image.save(path, "MPO", save_all=True, append_images=[image.resize((20, 16))])
    assert imagecodecs.jpeg_decode(read_image(path).metadata["trailer"]).shape == (16, 20, 3)
    image.save(path, "MPO", save_all=True, append_images=[image.rotate(180)])
    assert_same(read_image(path).samples, frames_of(path, "RGB"))


def test_a_jpegs_comment_caption_and_unknown_segments_are_kept(tmp_path):
    caption, thermal = b"\xff\xed\0\x1ePhotoshop 3.0\x008BIM\4\4\0\0\0\0\0\2hi", b"\xff\xe3\0\x09thermal"
    Image.fromarray(scene()).save(path := tmp_path / "a.jpg", comment="Zoë", extra=caption + thermal)
    copy = converted(path).read_bytes()
    assert all(part in copy for part in (caption, thermal, "Zoë".encode()))
    with Image.open(round_trip(path, to="a.png")) as image:
        assert image.info["Comment"] == "Zoë"
    run("encode", path, "--lossless", "--strip", "--force")
    assert pcacodec.metadata(f"{path}.pca") == {}


def test_a_truncated_jpeg_is_refused_at_a_lossy_rate(tmp_path):
    Image.fromarray(scene()).save(path := tmp_path / "a.jpg")
    path.write_bytes(path.read_bytes()[:-300])
    assert "truncated" in refused("encode", path, "-q", "75")


@pytest.mark.parametrize(("bits", "channels"), [(10, 3), (12, 4)])
def test_a_deep_avif_keeps_its_bits_and_its_brightness(tmp_path, bits, channels):
    samples = noise(9, 8, channels, dtype="u2", top=2**bits - 1)
    (path := tmp_path / "a.avif").write_bytes(imagecodecs.avif_encode(samples, level=100, speed=9, bitspersample=bits))
    shown = imagecodecs.imread(copy := round_trip(path, "--lossless", "--strip"))
    assert_same(shown >> 16 - bits, samples)
    assert np.abs(shown / 65535 - samples / (2**bits - 1)).max() < 1e-4
    assert b"sBIT" + bytes([bits] * channels) in copy.read_bytes()
    assert_same(pcacodec.decode(f"{path}.pca"), samples)
    assert json.loads(run("compare", path, "--decoded", copy, "--json").stdout)["images"][0]["max_error"] == 0


def test_an_hdr_avif_keeps_its_colour_space(tmp_path):
    (path := tmp_path / "a.avif").write_bytes(imagecodecs.avif_encode(scene(), speed=9, primaries=9, transfer=16))
    assert b"cICP\x09\x10\0\1" in round_trip(path, to="a.png").read_bytes()


def test_a_bmps_undeclared_alpha_is_kept_and_its_padding_is_not(tmp_path):
    header = b"BM" + struct.pack("<I4xI", 54 + 9 * 7 * 4, 54) + struct.pack("<IiiHH24x", 40, 7, 9, 1, 32)
    stored = noise(9, 7, 4)[::-1, :, [2, 1, 0, 3]]
    (path := tmp_path / "a.bmp").write_bytes(header + stored.tobytes())
    assert_same(read_image(path).samples, noise(9, 7, 4))
    path.write_bytes(header + (stored * np.uint8([1, 1, 1, 0])).tobytes())
    assert_same(read_image(path).samples, noise(9, 7, 4)[..., :3])


def test_a_bmps_profile_is_kept(tmp_path):
    header = struct.pack("<IiiHHI36x4s52xII4x", 124, 1, 1, 1, 24, 0, b"DEBM", 128, 7)
    (path := tmp_path / "a.bmp").write_bytes(b"BM" + struct.pack("<I4xI", 149, 138) + header + b"bgr\0profile")
    with Image.open(round_trip(path, to="a.png")) as copy:
        assert (copy.info["icc_profile"], bytes(copy.getpixel((0, 0)))) == (b"profile", b"rgb")


@pytest.mark.parametrize(("shape", "doubted"), [((3, 9, 7), True), ((20, 8, 8), True), ((9, 9, 13), False)])
def test_an_array_whose_channels_may_come_first_gets_a_note(tmp_path, shape, doubted):
    np.save(path := tmp_path / "a.npy", noise(*shape, top=3))
    assert ("--axes CYX" in run("encode", path, "--lossless").stderr) == doubted
    assert "Note" not in run("encode", path, "--lossless", "--force", "--axes", "YXC").stderr


def test_encode_never_writes_under_an_images_name(tmp_path):
    other = save_png(tmp_path / "b.png", noise(9, 7))
    assert "writes .pca" in refused("encode", save_png(tmp_path / "a.png", scene()), "-o", other, "-f", status=2)
    assert_same(imagecodecs.imread(other), noise(9, 7))


def test_train_reads_standard_input(tmp_path):
    data = imagecodecs.png_encode(scene())
    run("train", "-", "--coder", "classic", "-o", tmp_path / "a.pcam", input=data)
    assert pcacodec.Model.load(tmp_path / "a.pcam").notes["samples"] == scene().size


def test_a_path_is_not_taken_for_an_array():
    with pytest.raises(pcacodec.PcaCodecError, match="read_image"):
        pcacodec.encode("photo.png")


def test_a_cameras_preview_is_kept(tmp_path):
    preview = Image.fromarray(scene(32, 40))
    Image.fromarray(scene()).save(path := tmp_path / "a.jpg", "MPO", append_images=[preview], save_all=True)
    with Image.open(path) as image:
        size = image.mpinfo[0xB002][1]["Size"]
    data, entry = path.read_bytes(), struct.pack("<II", 0, size)
    assert entry in data
    path.write_bytes(data.replace(entry, struct.pack("<II", 0x010001, size)))  # marked as a large thumbnail
    run("encode", path)
    assert pcacodec.metadata(f"{path}.pca")["trailer"] == data[-size:]


@pytest.mark.parametrize("suffix", [".jpg", ".webp", ".bmp", ".gif", ".avif", ".png"])
def test_pillows_limit_on_size_does_not_apply(tmp_path, monkeypatch, suffix):
    Image.fromarray(scene()).save(path := tmp_path / f"a{suffix}")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert read_image(path).samples.shape[:2] == (64, 80)


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB"])
@pytest.mark.parametrize("suffix", [".bmp", ".gif"])
def test_bmp_and_gif_come_back_in_their_own_format(tmp_path, suffix, mode):
    options = {"transparency": 3} if (suffix, mode) in [(".gif", "P"), (".gif", "L")] else {}
    Image.fromarray(scene()).convert(mode).save(path := tmp_path / f"a{suffix}", **options)
    assert round_trip(path).read_bytes() == path.read_bytes()
    assert_same(frames_of(converted(path)), frames_of(path))


@pytest.mark.parametrize(("suffix", "ending"), [(".gif", ".gif"), (".webp", ".png"), (".avif", ".png")])
def test_an_animation_keeps_every_frame_and_its_timing(tmp_path, suffix, ending):
    frames = [Image.fromarray(frame) for frame in noise(3, 9, 7, 3)]
    frames[0].save(path := tmp_path / f"a{suffix}", append_images=frames[1:], duration=[20, 50, 90], loop=0)
    copy = round_trip(path, "--lossless", "--strip")
    assert copy.suffix == ending
    assert_same(frames_of(copy, "RGB"), imagecodecs.imread(path) if suffix == ".avif" else frames_of(path, "RGB"))
    with Image.open(copy) as image:
        assert [frame.info["duration"] for frame in ImageSequence.Iterator(image)] == [20, 50, 90]


def test_a_gif_whose_frames_add_up_to_too_many_colours_decodes_to_png(tmp_path):
    frames = np.stack([noise(16, 32, 3) // 64 * 64] * 2)
    frames[0, :, :8], frames[1, :, :8] = noise(16, 8, 3), noise(16, 8, 3)
    frames[1, :, 18:] = noise(16, 14, 3, seed=1)
    first, second = (Image.fromarray(frame).quantize(255) for frame in frames)
    second.paste(255, (0, 0, 18, 16))
    second.info["transparency"] = 255
    first.save(path := tmp_path / "a.gif", append_images=[second], disposal=1, optimize=False)
    copy = round_trip(path, "--lossless", "--strip")
    assert copy.name == "a.gif.png"
    assert_same(frames_of(copy), frames_of(path))


@pytest.mark.parametrize(
    ("name", "samples", "options"),
    [
        ("a.pbm", noise(9, 13) > 127, {}),
        ("a.pbm", noise(9, 13) > 127, {"magicnumber": "P1"}),
        ("a.pgm", noise(9, 3, top=100), {"maxval": 100, "comment": "made here"}),
        ("a.pgm", noise(9, 7, dtype="u2", top=1000), {"maxval": 1000, "magicnumber": "P2"}),
        ("a.ppm", noise(9, 7, 3, dtype="u2"), {"maxval": 65535}),
        ("a.ppm", noise(9, 7, 3), {"magicnumber": "P3"}),
        ("a.pam", noise(9, 7, 4), {}),
    ],
)
def test_pnm_keeps_its_values_and_its_maximum(tmp_path, name, samples, options):
    netpbmfile.imwrite(path := tmp_path / name, samples, **options)
    with netpbmfile.NetpbmFile(path) as original, netpbmfile.NetpbmFile(converted(path)) as copy:
        assert_same(copy.asarray(), samples)
        assert copy.maxval == original.maxval
        assert options.get("comment", "") in copy.header


def test_black_in_a_pbm_is_black_in_a_png(tmp_path):
    (path := tmp_path / "a.pbm").write_bytes(b"P1 3 1\n100")
    assert frames_of(round_trip(path, to="a.png"), "L").tolist() == [[[0, 255, 255]]]


def test_lossy_samples_never_exceed_a_pgms_maximum(tmp_path):
    samples = (scene(channels=1).astype("u2") * 6).clip(0, 1000)
    netpbmfile.imwrite(path := tmp_path / "a.pgm", samples, maxval=1000)
    decoded = netpbmfile.imread(round_trip(path, "--max-error", "70")).astype(int)
    assert decoded.max() <= 1000
    assert 0 < np.abs(decoded - samples).max() <= 70


def test_images_that_follow_each_other_in_a_pgm_are_pages(tmp_path):
    (path := tmp_path / "a.pgm").write_bytes(b"".join(b"P5\n7 9 255\n" + page.tobytes() for page in noise(3, 9, 7)))
    assert_same(read_image(path).samples, noise(3, 9, 7))
    assert round_trip(path).read_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    "data",
    [
        b"P2\r\n# note\r\n2 2\r\n9\r\n1 2\r\n3 4\r\n",
        b"P2\r2 2\r9\r1\t2\r\r 3 4",
        b"P2 2 2 9 1 2 # note\n3 04\n\n",
        b"P2\n# one\n\n# two\n2 # wide\n2\n9\n1 2 3 4\n",
        b"P2\r\n# one\r\n# two\r\n2 2\r\n9\r\n1 2 3 4\r\n",
        b"P2\n#" + b"long " * 1000 + b"\n2 2 9# note\n1 2 3 4",
        b"\xef\xbb\xbfP2 2 2 9 1 2 3 4",
        b"P5\n2 2\n9\n\1\2\3\4\n",
    ],
)
def test_a_pgm_reads_the_same_however_it_was_typed(tmp_path, data):
    (tmp_path / "a.pgm").write_bytes(data)
    assert read_image(tmp_path / "a.pgm").samples.tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"P2 2 2 9 1 2 3", "3 samples"),
        (b"P2 2 2 9 1 2 3 4 5", "5 samples"),
        (b"P2 2 2 9 1 -2 3 4 5", "'-2'"),
        (b"P2 2 2 9 1 2.5 3 4", "'2.5'"),
        (b"P2 2 2 9 1 2 3 40", "above its maximum"),
        ("P2 1 1 9 1".encode("utf-16"), "UTF-16"),
        (b"P5 2 2 9 \1\2\3", "cut short"),
        (b"P5 2 2 9 \1\2\3\4\5", "more bytes"),
        (b"P5\r\n2 2\r\n255\r\n\1\2\3\n", "line ends"),
        (b"P5 2 1 9 \1\2P5 1 1 9 \1", "differ"),
    ],
)
def test_a_pgm_that_would_be_misread_is_never_lossy(tmp_path, data, cause):
    (tmp_path / "a.pgm").write_bytes(data)
    assert cause in refused("encode", tmp_path / "a.pgm", "-q", "75")
    assert round_trip(tmp_path / "a.pgm").read_bytes() == data


@pytest.mark.parametrize(("samples", "axes"), [(noise(9, 7, dtype=">i2"), "YX"), (noise(5, 9, 7, dtype="f4").T, "CYX")])
def test_npy_keeps_shape_and_type(tmp_path, samples, axes):
    np.save(path := tmp_path / "a.npy", samples)
    copy = np.load(round_trip(path, "--lossless", "--axes", axes))
    assert_same(copy, samples)
    assert copy.dtype == samples.dtype


@pytest.mark.parametrize("array", [np.array([[{}]]), np.zeros(5), np.zeros((0, 4)), np.array([["text"]])])
def test_an_npy_that_is_no_image_is_refused_at_a_lossy_rate(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    assert "Error:" not in refused("encode", tmp_path / "a.npy", "-q", "75")[6:]


IMAGES = {
    "grey": noise(9, 7),
    "bilevel": noise(9, 7) > 127,
    "alpha": noise(20, 20, 4),
    "grey and alpha": noise(9, 7, 2),
    "colour": noise(20, 20, 3),
    "deep": noise(9, 7, 3, dtype="u2"),
    "signed": noise(9, 7, dtype="i2"),
    "float": noise(9, 7, dtype="f4"),
    "bands": noise(9, 7, 13),
    "pages": noise(2, 9, 7, 3),
}
HOLDS = {
    ".png": ["grey", "bilevel", "alpha", "grey and alpha", "colour", "deep"],
    ".webp": ["grey", "bilevel", "alpha", "grey and alpha", "colour"],
    ".avif": ["grey", "alpha", "grey and alpha", "colour"],
    ".bmp": ["grey", "bilevel", "colour"],
    ".gif": ["grey", "bilevel"],
    ".pbm": ["bilevel"],
    ".ppm": ["colour", "deep", "pages"],
    ".pam": ["grey", "bilevel", "alpha", "grey and alpha", "colour", "deep", "pages"],
    ".tif": list(IMAGES),
    ".npy": list(IMAGES),
}


@pytest.mark.parametrize("suffix", HOLDS)
@pytest.mark.parametrize("kind", IMAGES)
def test_a_format_holds_an_image_whole_or_refuses_it(tmp_path, kind, suffix):
    picture, path = Picture.from_array(IMAGES[kind]), tmp_path / f"a{suffix}"
    if kind not in HOLDS[suffix]:
        with pytest.raises(pcacodec.PcaCodecError, match=r"cannot hold .*; TIFF can"):
            write_image(path, picture)
        assert names(tmp_path) == []
        return
    write_image(path, picture)
    if suffix in (".webp", ".gif"):  # which store grey as colour
        assert_same(frames_of(path)[0], Image.fromarray(IMAGES[kind]).convert("RGBA"))
    else:
        assert np.array_equal(read_image(path).shown().samples, IMAGES[kind])
    if suffix == ".tif":
        assert_same(tifffile.imread(path), IMAGES[kind])


def test_content_decides_the_format(tmp_path):
    assert_same(read_image(save_png(tmp_path / "really a png.jpg", scene())).samples, scene())


def test_find_images_is_ordered_and_names_what_is_missing(tmp_path):
    paths = [save_png(tmp_path / name, noise(2, 2)) for name in ["a.PNG", "b.png", "below/a.png"]]
    (tmp_path / "._a.png").write_text("attributes")
    (tmp_path / "empty").mkdir()
    assert find_images([tmp_path]) == paths
    with pytest.raises(pcacodec.PcaCodecError, match="no images"):
        find_images([tmp_path / "empty"])
    with pytest.raises(pcacodec.PcaCodecError, match="no such file"):
        find_images([tmp_path / "missing"])
