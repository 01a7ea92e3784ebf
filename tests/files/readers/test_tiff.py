"""Taking TIFFs apart."""

import io
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from pcacodec.files.assembly import hollow, sample_layout
from pcacodec.files.source import SourceFile
from tests.command_line import assert_same, noise, scene
from tests.files.apart import again, detached, dissected, picture_of, reason_for_bytes, tiff_of, written
from tests.files.made import cloud_optimised, opened, with_tags

TILED, PLANAR = {"tile": (16, 32)}, {"photometric": "minisblack", "planarconfig": "separate"}
ARRAYS = {
    "strips": (noise(3, 37, 45, 3), {"rowsperstrip": 5}),
    "tiles": (noise(2, 37, 45, dtype="i2"), TILED),
    "planar tiles": (noise(2, 5, 37, 45, dtype="u2"), TILED | PLANAR),
    "floats": (noise(37, 45, 3, dtype="f4"), TILED | {"photometric": "rgb"}),
    "complex": (noise(37, 45, dtype="f4") * (1 + 2j), {"rowsperstrip": 9}),
    "bilevel": (noise(37, 45) > 99, TILED),
}


def spans_of(data):
    pages = [page.aspage() for page in opened(data).pages]
    return [span for page in pages for span in zip(page.dataoffsets, page.databytecounts, strict=True)]


def without_samples(data, source):
    """Every byte that was not the source's samples or their lists."""
    kept = np.frombuffer(data, "u1", min(len(data), len(source))).copy()
    tags = [tag for page in opened(source).pages for tag in page.aspage().tags if tag.code in (273, 279, 324, 325)]
    for offset, length in spans_of(source) + [(tag.valueoffset, tag.valuebytecount) for tag in tags]:
        kept[offset : offset + length] = 0
    return kept.tobytes().rstrip(b"\0")


@pytest.mark.parametrize("kind", ARRAYS)
@pytest.mark.parametrize("compression", [None, "zlib", "lzw", "zstd", "lzma", "packbits"])
@pytest.mark.parametrize("dialect", [{}, {"byteorder": ">", "bigtiff": True}])
def test_samples_go_back_and_every_other_byte_stays_at_its_offset(monkeypatch, kind, compression, dialect):
    monkeypatch.setattr(sample_layout, "WINDOW_BYTES", 2000)
    samples, options = ARRAYS[kind]
    predictor = compression in ("zlib", "lzw") and samples.dtype.kind in "iuf"
    if samples.dtype == bool and compression:
        data = written(
            Image.fromarray(samples).save, "TIFF", compression={"lzw": "tiff_lzw"}.get(compression, "group4")
        )
    else:
        data = tiff_of((samples, options | {"compression": compression, "predictor": predictor}), **dialect) + b"more"
    assert dissected(data).identical == (compression is None)
    assert_same(picture_of(data).samples, samples)
    for change in (None, lambda pages: pages[:, ::-1]):
        copy = again(data, change)
        assert_same(picture_of(copy).pages, (change or np.asarray)(picture_of(data).pages))
        assert_same(opened(copy).asarray(key=slice(None)), picture_of(copy).samples)
        assert without_samples(copy, data) == without_samples(data, data)


@pytest.mark.parametrize("compression", ["tiff_lzw", "tiff_adobe_deflate", "packbits"])
def test_one_strip_before_its_directory_fits_its_place_again(compression):
    data = written(Image.fromarray(scene(200, 300) // 8).save, "TIFF", compression=compression, strip_size=1 << 20)
    assert len(again(data)) == len(data)


def test_a_stack_of_like_strips_stays_about_its_size():
    y, x = np.mgrid[:100, :100]
    strips = (zlib.compress((np.hypot(y - 50, x - 40 - page / 9) // 25).astype("<u2")) for page in range(60))
    data = tiff_of((strips, {"shape": (60, 100, 100), "dtype": "<u2", "compression": "zlib", "rowsperstrip": 100}))
    assert len(again(data)) < 1.02 * len(data)


def test_the_padding_of_uncompressed_tiles_comes_back():
    data = tiff_of((noise(32, 64), TILED))
    data = with_tags(data, ImageWidth=45, ImageLength=20)
    assert_same(picture_of(data).samples, noise(32, 64)[:20, :45])
    assert again(data) == data


def test_lossy_samples_stay_within_a_packed_depth():
    data = tiff_of((noise(9, 7, dtype="u2", top=4095), {"bitspersample": 12}))
    copy = again(data, lambda pages: pages + 2000)
    assert_same(opened(copy).asarray(), (noise(9, 7, dtype="u2", top=4095) + 2000).clip(0, 4095))


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_holes_stay_holes(compression):
    tiles = iter([noise(16, 32), None, None, None])
    options = {"shape": (20, 45), "dtype": "u1", "compression": compression, "extratags": [(42113, "s", 0, "7")]}
    data = tiff_of((tiles, TILED | options))
    assert (picture_of(data).samples[:, 32:] == 7).all()
    copy = again(data)
    assert [length > 0 for _, length in spans_of(copy)] == [True, False, False, False]
    assert_same(picture_of(copy).samples, picture_of(data).samples)


@pytest.mark.parametrize("options", [{"imagej": True}, {"imagej": True, "truncate": True}, {"truncate": True}, {}])
def test_a_tall_stack_has_a_short_recipe(options):
    data = written(tifffile.imwrite, noise(500, 6, 7), **options)
    assert len(dissected(data).recipe) < 20
    assert_same(tifffile.imread(io.BytesIO(again(data, np.invert))), ~noise(500, 6, 7))


def test_axes_of_a_hyperstack_reach_its_planes():
    samples = noise(2, 3, 20, 7)
    data = written(tifffile.imwrite, samples, ome=True, compression="zlib", photometric="minisblack")
    assert dissected(data, axes="PCYX").arrays[0].raster.shape == (2, 20, 7, 3)
    assert_same(tifffile.imread(io.BytesIO(again(data, lambda pages: pages[..., ::-1], axes="PCYX"))), samples[:, ::-1])


def test_levels_masks_and_labels_are_arrays_of_their_own():
    data = tiff_of(
        (noise(8, 8, 3), {}),
        (scene(64, 64), TILED | {"subifds": 2}),
        (scene(16, 16), {"subfiletype": 1}),
        (scene(32, 32), {"subfiletype": 1}),
        (noise(64, 64) > 99, {"subfiletype": 4}),
        (scene(16, 16), {"subfiletype": 1, "description": "label"}),
    )
    found = [(array.role.name, array.raster.shape[1]) for array in dissected(data).arrays]
    assert found == [("IMAGE", 64), ("LEVEL", 32), ("LEVEL", 16), ("OTHER", 8), ("OTHER", 64), ("OTHER", 16)]
    assert (again(data), SourceFile(data).ordinary) == (data, False)


def test_a_smaller_series_of_an_ome_file_is_no_level():
    data = tiff_of(*((noise(side, side), TILED | {"metadata": {}}) for side in (64, 32)), ome=True)
    assert [array.role.name for array in dissected(data).arrays] == ["IMAGE", "OTHER"]


def test_an_lsm_files_thumbnails_are_no_levels():
    info = struct.pack("<IiiiiiIiii", 0x0400494C, 512, 32, 32, 2, 3, 1, 1, 16, 16).ljust(512, b"\0")
    planes, thumbnail = noise(2, 3, 32, 32), (noise(3, 16, 16), PLANAR | {"subfiletype": 1})
    data = tiff_of(
        (planes[0], PLANAR | {"extratags": [(34412, "B", 512, info)]}), thumbnail, (planes[1], PLANAR), thumbnail
    )
    assert opened(data).is_lsm
    assert [array.role.name for array in dissected(data).arrays] == ["IMAGE", "OTHER"]
    assert_same(picture_of(data).samples, planes)
    assert again(data) == data


def test_a_page_that_cannot_be_followed_keeps_a_compressed_file_as_it_is():
    volume = (noise(2, 16, 16), {"volumetric": True, "photometric": "minisblack"})
    assert "cannot be followed" in reason_for_bytes(tiff_of((noise(32, 32), {"compression": "zlib"}), volume))
    assert len(dissected(tiff_of((noise(32, 32), {}), volume)).arrays) == 1


def test_a_slides_tiles_are_jpeg_data_and_are_read_from_the_hollow_file():
    options = {"tile": (32, 32), "compression": "jpeg"}
    data = tiff_of((scene(256, 320), options), (scene(64, 80), options), (noise(4, 9), {"compression": "lzw"}))
    dissection = dissected(data)
    assert (dissection.arrays, [len(group.blobs()) for group in dissection.jpegs]) == ([], [80, 6])
    assert again(data) == data  # the small label stays as it is
    main, level, _ = SourceFile(hollow(dissection.recipe, detached(dissection))).contents.arrays
    assert_same(main.raster[0:1, 30:70, 100:101][0], opened(data).pages[0].asarray()[30:70, 100:101])
    assert (level.role.name, level.raster.shape) == ("LEVEL", (1, 64, 80, 3))


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_cloud_optimised_geotiff_keeps_its_order_and_frames_when_lossy(compression):
    data = cloud_optimised(compression)
    copy = again(data, lambda pages: noise(*pages.shape))
    assert_same(picture_of(copy).samples, noise(32, 64))
    spans = spans_of(copy)
    end = spans_of(data)[-1][0] - 4
    for offset, length in [spans[-1], *spans[:-1]]:
        assert (offset - 4, copy[end:offset]) == (end, struct.pack("<I", length))
        end = offset + length + 4
        assert copy[end - 4 : end] == copy[end - 8 : end - 4]
    assert end == len(copy)


def test_pages_that_are_stored_differently_are_read_and_kept_as_bytes():
    data = tiff_of((noise(2, 20, 9), PLANAR), (noise(2, 20, 9, seed=1), PLANAR | TILED | {"compression": "zlib"}))
    assert_same(picture_of(data).samples, [noise(2, 20, 9), noise(2, 20, 9, seed=1)])
    assert "not all stored alike" in reason_for_bytes(data)


def test_a_compression_with_no_writer_is_kept_as_bytes():
    assert "WEBP" in reason_for_bytes(tiff_of((scene(), {"compression": "webp"})))


def test_tiles_that_share_their_data_are_kept_as_bytes():
    data = tiff_of((np.zeros((32, 32), "u1"), TILED | {"compression": "zlib"}))
    assert "overlaps" in reason_for_bytes(with_tags(data, TileOffsets=[spans_of(data)[0][0]] * 2))


def test_a_length_that_covers_a_tags_value_loses_nothing():
    data = tiff_of((noise(9, 7), {"compression": "zlib", "description": "short"}))
    data = with_tags(data, ImageDescription="a longer one, which goes to the end")
    data = with_tags(data, StripByteCounts=len(data) - spans_of(data)[0][0])
    assert "run into its tags" in reason_for_bytes(data)


def test_lengths_that_could_overflow_their_type_are_kept_as_bytes():
    data = tiff_of((np.zeros((300, 300), "u1"), {"compression": "zlib", "rowsperstrip": 300}))
    with tifffile.TiffFile(file := io.BytesIO(data), mode="r+b") as tiff:
        tiff.pages.first.tags[279].overwrite(spans_of(data)[0][1], dtype="H")
    assert "outgrow" in reason_for_bytes(file.getvalue())


def test_a_damaged_strip_fails_the_proof():
    strip = imagecodecs.zlib_encode(noise(9, 7).tobytes())[:-9]
    data = tiff_of((iter([strip]), {"shape": (9, 7), "dtype": "u1", "compression": "zlib"}))
    assert not SourceFile(data).dissect().prove()


@pytest.mark.parametrize("name", ["ImageWidth", "ImageLength", "SamplesPerPixel"])
def test_a_list_in_the_place_of_a_size_is_refused(name):
    data = with_tags(tiff_of((noise(4, 4), {})), **{"ImageWidth": 2**30, "ImageLength": 2**30, name: (4, 4)})
    assert "damaged, in tag" in reason_for_bytes(data)
