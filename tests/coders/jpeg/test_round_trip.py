import io
import re
import tracemalloc

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from pcacodec.coders.jpeg.decoder import decode_jpegs
from pcacodec.coders.jpeg.encoder import encode_jpegs
from pcacodec.coders.jpeg.payload import EFFORTS, coded_sizes, read_payload, skeletons
from pcacodec.errors import DamagedFileError, LimitError
from tests.coders.jpeg.samples import PROGRESSIVE, SEQUENTIAL, made, saved, tiles, whole_jpegs
from tests.images import photo
from tests.processes import run_python
from tests.reference import jpeg as reference


def round_trip(blobs, *arguments, **options):
    payload = encode_jpegs(blobs, *arguments, **options)
    assert decode_jpegs(payload) == blobs
    return payload


def scan_bytes(blob):
    return sum(
        len(data)
        for data in re.findall(rb"(?s)\xff\xda\0(?:\x08.{6}|\x0c.{10}|\x0e.{12})(.*?)(?=\xff[^\0\xd0-\xd7]|\Z)", blob)
    )


@pytest.mark.parametrize("name", whole_jpegs())
def test_every_kind_of_jpeg_is_kept_as_coefficients(name):
    blob = whole_jpegs()[name]
    assert coded_sizes(round_trip([blob])) == [scan_bytes(blob)] != [0]


@pytest.mark.parametrize("name", ["4:1:1", "separate scans", "odd padding", "odd runs"])
def test_libjpeg_reads_the_files_that_the_tests_make(name):
    assert np.asarray(Image.open(io.BytesIO(whole_jpegs()[name]))).std() > 1


@pytest.mark.parametrize("effort", EFFORTS)
def test_the_reference_decoder_agrees_at_each_effort(effort):
    blobs = [whole_jpegs()[name] for name in ("4:2:2, optimized", "largest coefficients")]
    assert reference.decode(round_trip(blobs, effort)) == blobs


@pytest.mark.parametrize(
    "name", ["cmyk", "tall", "wide", "progressive, restarts", "thumbnail", "thirds", "unlike samplings", "odd runs"]
)
def test_the_reference_decoder_reads_each_layout(name):
    assert reference.decode(encode_jpegs([whole_jpegs()[name]], "fast")) == [whole_jpegs()[name]]


@pytest.mark.parametrize("shape", [(32, 48), (16, 64)])
def test_tiles_and_strips_gain_by_sharing_a_payload(shape):
    tables, blobs = tiles(*shape)
    payload = round_trip(blobs, tables=tables)
    assert all(coded_sizes(payload)) and reference.decode(payload) == blobs
    assert len(payload) < 0.8 * sum(len(encode_jpegs([blob], tables=tables)) for blob in blobs)


@pytest.mark.parametrize("progressive", [False, True])
def test_a_photo_is_smaller_than_jpeg_xl_makes_it_and_more_effort_helps(progressive):
    blob = saved(photo(320, 320), quality=85, optimize=True, progressive=progressive)
    fast, default, best = (len(round_trip([blob], effort)) for effort in EFFORTS)
    assert best < default < fast < 0.95 * len(imagecodecs.jpegxl_encode_jpeg(blob))


def test_a_tiny_jpeg_stays_tiny():
    assert len(round_trip([whole_jpegs()["one pixel"]])) < 64


def test_libjpegs_own_choices_need_no_quirks():
    blank = saved(np.zeros((1500, 1500), np.uint8), "L", progressive=True)  # more blocks than one run covers
    blobs = [blank, whole_jpegs()["progressive, long corrections"], whole_jpegs()["restarts"]]
    found = read_payload(round_trip(blobs), 1 << 20).skeletons
    assert all(skeleton.spans and not any(span.quirks for span in skeleton.spans) for skeleton in found)


@pytest.mark.parametrize("name", ["plain", "restarts", "progressive"])
def test_most_of_a_file_that_is_cut_short_is_still_coded(name):
    blob = whole_jpegs()[name][:-100]
    assert coded_sizes(round_trip([blob]))[0] > 0.9 * scan_bytes(blob)


def test_what_cannot_be_parsed_stays_bytes_beside_what_can():
    plain = whole_jpegs()["plain"]
    repeated_scan = made(
        PROGRESSIVE, (0x11,), [((0,), 0, 0, 0), ((0,), 1, 63, 1), ((0,), 1, 63, 0x10), ((0,), 1, 63, 0x10)]
    )
    lossless, arithmetic = imagecodecs.jpeg8_encode(photo(), lossless=True), plain.replace(b"\xff\xc0", b"\xff\xc9")
    blobs = [b"", b"\xff\xd8\xff", b"text" * 99, lossless, arithmetic, plain[:300], repeated_scan, plain]
    assert [size > 0 for size in coded_sizes(round_trip(blobs))] == [False] * 7 + [True]
    assert decode_jpegs(encode_jpegs([])) == []


def test_coefficients_that_would_take_more_than_their_source_are_given_up():
    checks = (
        np.indices((512, 512)).sum(0)
        % 2
        * np.random.default_rng(0).integers(2, size=(64, 64)).repeat(8, 0).repeat(8, 1)
    )
    blob = saved((255 * checks).astype(np.uint8), "L", quality=100, optimize=True)
    assert coded_sizes(round_trip([blob], "fast")) == [0]


def test_a_header_that_claims_a_huge_image_takes_no_memory():
    blob = bytearray(whole_jpegs()["plain"])
    size = blob.index(b"\xff\xc0") + 5
    blob[size : size + 4] = (9000).to_bytes(2) * 2
    tracemalloc.start()
    payload = round_trip([bytes(blob)], "fast")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert coded_sizes(payload) == [0] and peak < 20e6


def test_bands_give_the_same_bytes_with_any_threads():
    blobs = [saved(photo(900, 900), subsampling=0, quality=10), made(SEQUENTIAL, (0x11,), [((0,), 0, 63, 0)])]
    payload = encode_jpegs(blobs, "fast", 1)
    assert len(read_payload(payload, 1 << 20).streams) > 8
    assert encode_jpegs(blobs, "fast", 3) == payload and decode_jpegs(payload, 3) == blobs


def test_skeletons_keep_every_offset_and_need_no_compiler(tmp_path):
    blob = whole_jpegs()["two pictures"]
    (tmp_path / "payload").write_bytes(payload := encode_jpegs([blob]))
    (skeleton,) = skeletons(payload)
    assert len(skeleton) == len(blob) and all(kept in (0, byte) for kept, byte in zip(skeleton, blob, strict=True))
    with Image.open(io.BytesIO(skeleton)) as image:
        image.seek(1)
        assert image.size == (20, 30)
    script = (
        "import sys; from pcacodec.coders.jpeg.payload import skeletons\n"
        "skeletons(open(sys.argv[1], 'rb').read()); print(*sys.modules)"
    )
    assert "numba" not in run_python(script, tmp_path / "payload").split()


def test_the_limit_is_on_the_size_of_the_blobs():
    blob = whole_jpegs()["odd padding"]
    payload = encode_jpegs([blob, blob])
    assert decode_jpegs(payload, max_bytes=2 * len(blob)) == [blob, blob]
    with pytest.raises(LimitError):
        decode_jpegs(payload, max_bytes=2 * len(blob) - 1)


def test_a_changed_coefficient_is_noticed():
    payload = bytearray(encode_jpegs([whole_jpegs()["plain"]]))
    payload[-40] ^= 1
    with pytest.raises(DamagedFileError, match="checksum"):
        decode_jpegs(bytes(payload))


def test_a_payload_without_its_padding_cannot_ask_for_many_blocks():
    payload = round_trip([saved(np.full((2048, 2048), 128, np.uint8), "L")])
    with pytest.raises(DamagedFileError, match="more blocks"):
        decode_jpegs(payload[:-1])
