import io
import os

import numpy as np
import pytest
import tifffile
from PIL import Image

import pcacodec
from pcacodec.encoding.source import write_source
from pcacodec.errors import DamagedFileError, PcaCodecError
from pcacodec.files import read_image
from pcacodec.files.contents import Dissection
from tests.fuzz.edits import parts_of, sealed
from tests.images import cells, classic_model, disc, photo, same_bits


def saved(path, image=None, **options):
    Image.fromarray(photo(96, 128) if image is None else image).save(path, **options)
    return path


def there_and_back(path, name=None, **options):
    """The .pca file's description, and the file that comes back."""
    coded, back = path.with_name("coded.pca"), path.with_name(name or "back" + path.suffix)
    pcacodec.encode_file(path, coded, replace=True, **options)
    pcacodec.verify(coded)
    pcacodec.decode_file(coded, back, replace=True)
    return pcacodec.info(coded), back


@pytest.mark.parametrize(
    ("suffix", "coder"), [(".tif", "exact"), (".bmp", "exact"), (".jpg", "jpeg"), (".gif", "bytes"), (".webp", "bytes")]
)
def test_a_file_comes_back_byte_for_byte_and_gives_its_samples(tmp_path, suffix, coder):
    path = saved(tmp_path / f"a{suffix}")
    path.write_bytes(path.read_bytes() + b"appended")
    described, back = there_and_back(path, lossless=True)
    assert back.read_bytes() == path.read_bytes()
    assert (described["fate"], described["coder"], described["source"]) == ("byte for byte", coder, suffix)
    picture = read_image(path)
    assert described["shape"] == list(picture.samples.shape)
    assert same_bits(pcacodec.decode(tmp_path / "coded.pca"), picture.samples)
    assert same_bits(pcacodec.decode(tmp_path / "coded.pca", region=(5, 9, 20, 30)), picture.samples[9:39, 5:25])
    assert pcacodec.metadata(tmp_path / "coded.pca") == picture.metadata


def test_the_default_is_lossy_only_for_an_ordinary_picture(tmp_path):
    assert there_and_back(saved(tmp_path / "a.png"))[0]["fate"] == "lossy"
    assert there_and_back(saved(tmp_path / "a.jpg"))[0]["fate"] == "byte for byte"
    assert there_and_back(saved(tmp_path / "raw.nef", format="TIFF"))[0]["fate"] == "byte for byte"
    assert there_and_back(saved(tmp_path / "deep.png", cells(64)))[0]["fate"] == "afresh"
    (tmp_path / "a.pgw").write_text("10\n0\n0\n-10\n0\n0\n")
    assert there_and_back(tmp_path / "a.png")[0]["fate"] == "afresh"


def test_a_jpeg_shows_its_date_and_camera_and_takes_loss_only_when_asked(tmp_path):
    exif = Image.Exif()
    exif.update({271: "NIKON CORPORATION", 272: "NIKON D70", 306: "2021:02:03 04:05:06"})
    path = saved(tmp_path / "a.jpg", exif=exif, quality=95)
    for options, fate in [({}, "byte for byte"), ({"quality": 40}, "lossy")]:
        described = there_and_back(path, "back.png", **options)[0]
        assert (described["date"], described["camera"], described["fate"]) == ("2021-02-03 04:05:06", "NIKON D70", fate)
    assert there_and_back(path, "back.png", strip=True)[0]["camera"] is None
    assert b"NIKON" not in (tmp_path / "back.png").read_bytes()


@pytest.mark.parametrize(
    "content", [b"", b"text " * 99, np.random.default_rng(0).bytes(70_000), b"\x89PNG\r\n\x1a\n junk"]
)
def test_anything_is_kept_but_a_lossy_rate_needs_an_image(tmp_path, content):
    (path := tmp_path / "a.png").write_bytes(content)
    described, back = there_and_back(path)
    assert back.read_bytes() == content and described["shape"] is None and described["bytes"] <= len(content) + 50
    with pytest.raises(PcaCodecError, match="not read as an image"):
        pcacodec.decode(tmp_path / "coded.pca")
    with pytest.raises(PcaCodecError):
        pcacodec.encode_file(path, tmp_path / "lossy.pca", quality=50)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.png", "back.png", "coded.pca"]


def test_a_file_that_fails_its_proof_or_would_grow_is_kept_as_bytes(tmp_path, monkeypatch):
    noise = np.random.default_rng(0).integers(0, 256, (150, 150), np.uint8)  # which each of our tiles must hold
    pattern = saved(tmp_path / "pattern.tif", np.tile(noise, (14, 14)), compression="lzma", strip_size=1 << 26)
    described, back = there_and_back(pattern, lossless=True)
    assert described["coder"] == "bytes" and back.read_bytes() == pattern.read_bytes()
    monkeypatch.setattr(Dissection, "prove", lambda self: False)
    (note,) = pcacodec.encode_file(saved(tmp_path / "a.png"), tmp_path / "a.pca", lossless=True)
    assert "kept as bytes" in note and pcacodec.info(tmp_path / "a.pca")["fate"] == "byte for byte"


def test_a_misnamed_file_comes_back_as_it_was_and_another_suffix_converts(tmp_path):
    path = saved(tmp_path / "a.jpg", format="BMP")
    assert there_and_back(path, lossless=True)[1].read_bytes() == path.read_bytes()
    assert same_bits(np.load(there_and_back(path, "back.npy", lossless=True)[1]), photo(96, 128))


@pytest.mark.parametrize("rate", [{"size": 9000}, {"max_error": 30}], ids=str)
def test_a_lossy_pyramid_meets_its_rate_and_keeps_its_mask(tmp_path, rate):
    image, mask = cells(256), disc(256, 256)
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(image, tile=(64, 64), description="kept", metadata=None)
        tiff.write(mask, subfiletype=4, photometric="mask", metadata=None)
        tiff.write(image[::2, ::2], tile=(64, 64), subfiletype=1, metadata=None)
    described, back = there_and_back(tmp_path / "a.tif", **rate)
    assert described["fate"] == "lossy" and ("size" not in rate or 0.98 * 9000 <= described["bytes"] <= 9000)
    with tifffile.TiffFile(back) as tiff:
        assert tiff.pages[0].description == "kept" and same_bits(tiff.pages[1].asarray(), mask)
        for page, original in [(0, image), (2, image[::2, ::2])]:
            assert 0 < np.abs(tiff.pages[page].asarray() - original.astype(int)).max() <= rate.get("max_error", 300)
    assert "left out" in pcacodec.decode_file(tmp_path / "coded.pca", tmp_path / "main.npy")[0]


def test_a_restored_file_is_checked_against_its_sources_hash(tmp_path):
    (path := tmp_path / "a.bin").write_bytes(b"0123456789")
    pcacodec.encode_file(path, tmp_path / "a.pca")
    directory, _ = parts_of((tmp_path / "a.pca").read_bytes())
    with pytest.raises(DamagedFileError, match="not the file"):
        pcacodec.verify(sealed(directory, b"0123456780"))


def test_a_source_that_changes_meanwhile_is_an_error(tmp_path):
    path = saved(tmp_path / "a.bmp")

    class Meddling(io.BytesIO):
        def write(self, data):
            os.utime(path, (1, 1))
            return super().write(data)

    with path.open("rb") as file, pytest.raises(PcaCodecError, match="changed"):
        write_source(file, Meddling(), path, lossless=True)


def test_outputs_take_the_stamp_and_the_model_and_replace_nothing_unasked(tmp_path):
    path, coded = saved(tmp_path / "a.png"), tmp_path / "out/a.pca"
    path.chmod(0o600)
    os.utime(path, (1e9, 1e9))
    pcacodec.encode_file(path, coded, model=classic_model())
    pcacodec.decode_file(coded, tmp_path / "back.png")
    for made in (coded, tmp_path / "back.png"):
        assert (made.stat().st_mtime, made.stat().st_mode) == (1e9, path.stat().st_mode)
    for call, message in [
        (lambda: pcacodec.encode_file(path, coded), "already exists"),
        (lambda: pcacodec.decode_file(coded, path), "already exists"),
        (lambda: pcacodec.encode_file(path, path, replace=True), "never replaced"),
        (lambda: pcacodec.encode_file(tmp_path / "none.png", tmp_path / "none.pca"), "cannot read"),
    ]:
        with pytest.raises(PcaCodecError, match=message):
            call()
