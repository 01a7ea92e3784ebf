"""Files that hold plain arrays: .npy, .npz and gzip."""

import gzip
import io
import itertools
import zipfile

import imagecodecs
import numpy as np
import pytest

from pcacodec import PcaCodecError
from pcacodec.files.assembly import sample_layout
from pcacodec.files.readers import rasters
from pcacodec.files.source import SourceFile
from pcacodec.image.axes import as_pages
from tests.command_line import assert_same, noise
from tests.files.apart import again, dissected, picture_of, reason_for_bytes, written

ORDERS = ["".join(axes) for names in ("YX", "YXC", "PYX", "PYXC") for axes in itertools.permutations(names)]


@pytest.mark.parametrize("axes", ORDERS)
@pytest.mark.parametrize("order", "CF")
def test_any_order_of_axes_is_read_and_written_by_small_windows(monkeypatch, axes, order):
    monkeypatch.setattr(sample_layout, "WINDOW_BYTES", 900)
    monkeypatch.setattr(rasters, "BLOCK", 500)
    samples = np.asarray(noise(*(3, 4, 5, 70)[-len(axes) :], dtype=">u2"), order=order)
    data = written(np.save, samples)
    raster, window = SourceFile(data, axes).contents.main.raster, np.s_[-2:, 1:3, 2:69]
    assert_same(raster[window], as_pages(samples, axes)[window])
    assert_same(picture_of(data, axes=axes).samples, samples)
    assert_same(np.load(io.BytesIO(again(data, np.invert, axes=axes))), ~samples)


@pytest.mark.parametrize("dtype", ["?", "i1", "<u8", ">f2", ">c8", "<c16"])
def test_every_type_comes_back_byte_for_byte(dtype):
    data = written(np.save, noise(9, 7, top=3).astype(dtype))
    assert again(data) == data
    assert dissected(data).remainder[:] == data[:128]


def test_a_bool_that_is_neither_true_nor_false_fails_the_proof():
    assert not SourceFile(written(np.save, noise(9, 7).view(bool))).dissect().prove()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"some notes", "not an image"),
        (written(np.save, np.arange(9)), "dimensions"),
        (written(np.save, noise(9, 7))[:-1], "cut short"),
        (written(np.savez, y=np.arange(9)), "no array"),
        (gzip.compress(b"some notes"), "not an image"),
        (gzip.compress(written(np.save, noise(9, 7))) + gzip.compress(b""), "several parts"),
        (gzip.compress(written(np.save, noise(9, 7)))[:-9], "cannot read"),
        (gzip.compress(imagecodecs.png_encode(noise(9, 7))), "compressed too"),
    ],
)
def test_what_cannot_be_taken_apart_is_kept_as_bytes(data, cause):
    assert cause in reason_for_bytes(data)


def test_axes_that_do_not_fit_are_an_error_and_not_a_reason():
    with pytest.raises(PcaCodecError, match="must name"):
        SourceFile(written(np.save, noise(9, 7)), "PYX").dissect()


def test_gzip_keeps_its_header_and_takes_loss():
    inner = written(np.save, noise(9, 7))
    with gzip.GzipFile("scan.npy", "wb", 1, file := io.BytesIO(), mtime=1234) as stream:
        stream.write(inner)
    data = file.getvalue()
    assert gzip.decompress(again(data)) == inner
    copy = again(data, np.zeros_like)
    assert (copy[:19], np.load(io.BytesIO(gzip.decompress(copy))).any()) == (data[:19], False)


def test_wide_labels_do_not_outrank_the_images_in_an_npz():
    data = written(np.savez, images=noise(20, 8, 8), labels=noise(20, 8, 8, dtype="i8"))
    assert_same(picture_of(data).samples, noise(20, 8, 8))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("zip64", [False, True])
def test_an_npz_gives_back_all_of_its_arrays_around_a_lossy_one(monkeypatch, save, zip64):
    arrays = {"names": np.array(["a", "b"]), "few": noise(3, 8, 8), "images": noise(20, 8, 8), "labels": np.arange(20)}
    if zip64:
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)
    data = written(save, **arrays)
    dissection = dissected(data)
    assert [array.blank.axes for array in dissection.arrays] == ["PYX", "CYX"]
    assert dissection.identical == (save is np.savez)
    for change in (None, np.zeros_like):
        copy = again(data, change)
        assert zipfile.ZipFile(io.BytesIO(copy)).testzip() is None
        np.testing.assert_equal(dict(np.load(io.BytesIO(copy))), arrays | {"images": arrays["images"] * (not change)})
        assert dissected(copy)  # its local headers too are true
