import random

import numpy as np
import pytest
from PIL import Image

import pcacodec
from pcacodec.errors import DamagedFileError, LimitError, PcaCodecError
from pcacodec.format.header import Header, write_header
from pcacodec.format.signature import MAGIC
from tests.cases import encoded
from tests.fuzz import fuzz, mutated_file, parts_of, sealed
from tests.images import field, photo

NAMES = ["adaptive-grey", "adaptive-tiles", "exact-pages", "dictionary-screen", "dictionary-constant", "classic"]


@pytest.mark.parametrize("name", NAMES)
def test_every_truncation_and_extension_is_noticed(name):
    data, model = encoded(name)
    for damaged in [*(data[:length] for length in range(len(data))), data + b"\0", data + data]:
        with pytest.raises(DamagedFileError):
            pcacodec.decode(damaged, model=model, threads=1)


@pytest.mark.parametrize("name", NAMES)
def test_every_flipped_bit_is_noticed(name):
    data, model = encoded(name)
    for bit in range(8 * len(data)):
        damaged = bytearray(data)
        damaged[bit // 8] ^= 1 << bit % 8
        with pytest.raises(DamagedFileError):
            pcacodec.decode(damaged, model=model, threads=1)


def test_a_damaged_tile_is_named_and_the_others_still_decode():
    image = field((8, 2304), 0, 255, np.uint8)
    data = bytearray(pcacodec.encode(image, lossless=True))
    data[len(data) // 2] ^= 4
    for read in (pcacodec.decode, pcacodec.verify):
        with pytest.raises(DamagedFileError, match=r"tile 1 of 3 .*768,0,768,8"):
            read(data)
    np.testing.assert_array_equal(pcacodec.decode(data, region=(0, 0, 768, 8)), image[:, :768])
    np.testing.assert_array_equal(pcacodec.decode(data, region=(1536, 0, 768, 8)), image[:, 1536:])


def test_a_decoder_that_goes_wrong_is_noticed_by_the_samples_checksum():
    front, tile = parts_of(pcacodec.encode(field((20, 20), 0, 255, np.uint8), lossless=True))
    with pytest.raises(DamagedFileError, match="samples do not match"):
        pcacodec.decode(sealed(front, tile[:60] + bytes([tile[60] ^ 1]) + tile[61:]))


def test_a_small_file_cannot_claim_a_huge_image(monkeypatch):
    header = Header(np.dtype("f8"), "PYXC", 100, 1024, 1024, 16)
    _, blank = parts_of(pcacodec.encode(np.zeros((1, 1, 16))))
    data = sealed(MAGIC + write_header(header), *[blank] * 100)
    for read in (pcacodec.decode, pcacodec.verify):
        with pytest.raises(LimitError, match="max_bytes"):
            read(data)
    assert pcacodec.info(data)["shape"] == [100, 1024, 1024, 16]
    with pytest.raises(DamagedFileError):
        pcacodec.decode(sealed(MAGIC + write_header(header._replace(pages=2**50)), blank, blank))

    data = pcacodec.encode(np.zeros((2000, 2000), np.uint8))
    monkeypatch.setenv("PCACODEC_MAX_BYTES", "3999999")
    with pytest.raises(LimitError):
        pcacodec.decode(data)
    assert pcacodec.decode(data, max_bytes=4_000_000).shape == (2000, 2000)
    assert pcacodec.decode(data, region=(0, 0, 1999, 2000)).shape == (2000, 1999)


def test_a_small_file_cannot_claim_huge_metadata():
    _, tile = parts_of(pcacodec.encode(np.zeros((1, 1), np.uint8)))
    header = Header(np.dtype("u1"), "YX", 1, 1, 1, 1, metadata_sizes=(("icc", 2**40),), packed_metadata_size=3)
    for read in (pcacodec.decode, pcacodec.verify, pcacodec.metadata):
        with pytest.raises(LimitError, match=r"metadata.*max_bytes"):
            read(sealed(MAGIC + write_header(header) + b"abc", tile))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b"\x89PNG\r\n", "not a .pca"),
        (b"\x9c\xa3" + bytes(20), "newer"),
        (7, "bytes"),
        ("no.pca", "read"),
    ],
)
def test_what_is_not_a_file_is_named(data, message):
    for read in (pcacodec.decode, pcacodec.info):
        with pytest.raises(PcaCodecError, match=message):
            read(data)


def test_fuzzing():
    outcomes = fuzz(seed=0, first=0, cases=600)
    assert outcomes["decoded"] > 50 and outcomes["DamagedFileError"] > 50 and outcomes["DamagedModelError"] > 5


@pytest.fixture(params=[".png", ".jpg", ".tif", ".gif"])
def kept(request, tmp_path):
    """A .pca file that keeps a source."""
    Image.fromarray(photo(16, 16)).save(path := tmp_path / f"a{request.param}", comment=b"note")
    pcacodec.encode_file(path, tmp_path / "a.pca", lossless=True)
    return (tmp_path / "a.pca").read_bytes()


def test_every_flipped_bit_of_a_kept_source_is_noticed(kept):
    for bit in range(8 * len(kept)):
        damaged = bytearray(kept)
        damaged[bit // 8] ^= 1 << bit % 8
        with pytest.raises(PcaCodecError):
            pcacodec.verify(damaged, threads=1)


def test_a_forged_kept_source_gives_a_result_or_a_clear_error(kept):
    refusals = 0
    for seed in range(150):
        data = mutated_file(kept, random.Random(seed))
        for read in (pcacodec.verify, pcacodec.decode, pcacodec.metadata):
            try:
                read(data, max_bytes=1 << 22)
            except PcaCodecError:
                refusals += 1
    assert refusals > 150
