import numpy as np
import pytest

import pcacodec
from pcacodec.errors import DamagedFileError, DamagedModelError, LimitError, PcaCodecError
from pcacodec.format.header import Header, write_header
from pcacodec.format.signature import MAGIC
from tests.cases import encoded
from tests.fuzz import fuzz
from tests.fuzz.edits import parts_of, sealed
from tests.images import changed_model, field
from tests.sources import kept, packed

NAMES = ["adaptive-grey", "adaptive-tiles", "exact-pages", "dictionary-screen", "dictionary-constant", "classic"]
NAMES += ["adaptive-guided-float", "adaptive-eye"]


def flips(data):
    for bit in range(8 * len(data)):
        yield data[: bit // 8] + bytes([data[bit // 8] ^ 1 << bit % 8]) + data[bit // 8 + 1 :]


def cuts_and_extensions(data):
    return [*(data[:length] for length in range(len(data))), data + b"\0", data + data]


@pytest.mark.parametrize("name", NAMES)
def test_every_truncation_and_extension_is_noticed(name):
    data, model = encoded(name)
    for damaged in cuts_and_extensions(data):
        with pytest.raises(DamagedFileError):
            pcacodec.decode(damaged, model=model, threads=1)


@pytest.mark.parametrize("name", NAMES)
def test_every_flipped_bit_is_noticed(name):
    data, model = encoded(name)
    for damaged in flips(data):
        with pytest.raises(DamagedFileError):
            pcacodec.decode(damaged, model=model, threads=1)


@pytest.mark.parametrize("name", ["bytes.gif", "jpeg-tiles.tif", "png-key.png", "afresh-lossy-pyramid.tif"])
def test_every_flipped_bit_and_cut_of_a_kept_source_is_noticed(name):
    for damaged in [*flips(kept(name)), *cuts_and_extensions(kept(name))]:
        with pytest.raises(DamagedFileError):
            pcacodec.verify(damaged, threads=1)


@pytest.mark.filterwarnings("ignore:.*cut short")
def test_every_flipped_bit_and_cut_of_a_pack_is_noticed():
    for damaged in [*flips(packed("mixed")), *cuts_and_extensions(packed("mixed"))]:
        with pytest.raises(DamagedFileError):
            pcacodec.verify(damaged, threads=1)


def test_every_flipped_bit_and_cut_of_a_model_is_noticed():
    data = changed_model().to_bytes()
    for damaged in [*flips(data), *cuts_and_extensions(data)]:
        with pytest.raises(DamagedModelError):
            pcacodec.Model.from_bytes(damaged)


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


@pytest.mark.parametrize(
    ("parser", "cases", "expected"),
    [
        ("arrays", 600, ["decoded", "DamagedFileError", "DamagedModelError"]),
        ("jpeg", 300, ["coded", "kept as bytes", "DamagedFileError"]),
        ("kept", 400, ["restored", "DamagedFileError"]),
        ("packs", 200, ["read", "DamagedFileError"]),
        ("sources", 200, ["taken apart", "kept as bytes"]),
    ],
)
def test_fuzzing(parser, cases, expected):
    outcomes = fuzz(parser, seed=0, first=0, cases=cases)
    assert min(outcomes.get(outcome, 0) for outcome in expected) > cases / 100, outcomes
