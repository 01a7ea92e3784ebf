"""DICOM, NIfTI, MRC and FITS."""

import gzip
import io
import sys

import imagecodecs
import mrcfile
import nibabel
import numpy as np
import pydicom
import pytest
from pydicom import encaps, uid

from pcacodec.files.assembly import hollow
from pcacodec.files.formats import is_image
from pcacodec.files.source import SourceFile
from tests.command_line import assert_same, noise, scene
from tests.files.apart import again, detached, dissected, picture_of, reason_for_bytes, written
from tests.files.made import dicom


@pytest.mark.parametrize(
    ("frames", "options"),
    [
        (noise(1, 40, 30, 1, dtype="i2"), {}),
        (noise(1, 40, 30, 1, dtype="u2"), {"preamble": False}),
        (noise(3, 40, 30, 1, dtype=">u2"), {"syntax": uid.ExplicitVRBigEndian}),
        (noise(2, 5, 7, 3), {"syntax": uid.ImplicitVRLittleEndian}),
        (noise(1, 5, 7, 1), {"DataSetTrailingPadding": b"more"}),
    ],
)
def test_a_dicom_comes_back_byte_for_byte_and_is_never_lossy(frames, options):
    source = SourceFile(data := dicom(frames, **options))
    assert_same(source.contents.picture().pages, frames)
    assert (source.never_lossy, source.ordinary, source.dissect().takes_loss) == (True, False, False)
    assert again(data) == data
    assert len(dissected(data).remainder) == len(data) - frames.nbytes


def test_the_image_alone_says_that_its_header_is_left_out():
    (note,) = picture_of(dicom(noise(1, 4, 4, 1))).notes
    assert "DICOM header" in note


def test_a_planar_dicom_is_read_as_pydicom_reads_it():
    data = dicom(noise(2, 6, 8, 3), PlanarConfiguration=1)
    assert_same(picture_of(data).pages, pydicom.dcmread(io.BytesIO(data)).pixel_array)


def test_a_dicoms_jpeg_frames_are_jpeg_data():
    frames = np.stack([scene(channels=1, seed=seed) for seed in range(3)])
    blobs = [imagecodecs.jpeg8_encode(frame) for frame in frames]
    dissection = dissected(data := dicom(frames[..., None], uid.JPEGBaseline8Bit, encaps.encapsulate(blobs)))
    assert (len(dissection.jpegs[0].blobs()), again(data)) == (3, data)
    samples = picture_of(hollow(dissection.recipe, detached(dissection))).samples
    assert_same(samples, [imagecodecs.jpeg8_decode(blob) for blob in blobs])


def test_a_dicom_under_another_codec_is_read_with_its_sign_and_kept_as_bytes():
    frame = (noise(9, 7, dtype="u2", top=4095) - 2048).view("i2")
    blob = imagecodecs.jpegls_encode(frame.view("u2") & 4095)
    data = dicom(frame[None, ..., None], uid.JPEGLSLossless, encaps.encapsulate([blob]), BitsStored=12)
    assert_same(picture_of(data).samples, frame)
    assert "JPEG-LS" in reason_for_bytes(data)


def test_images_with_no_telling_suffix_are_known_by_their_content(tmp_path):
    volume = nibabel.Nifti1Image(noise(4, 5, 6), np.eye(4)).to_bytes()
    files = {
        "IM01": dicom(noise(1, 4, 4, 1)),
        "a.nii.gz": gzip.compress(volume),
        "BMI.txt": b"BMI",
        "b.gz": b"\x1f\x8b\x08",
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    assert [name for name in [*files, "missing"] if is_image(tmp_path / name)] == ["IM01", "a.nii.gz"]


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize("order", "<>")
def test_a_nifti_takes_loss_and_keeps_its_place(kind, order):
    samples, affine = noise(7, 9, 3, 2, dtype="i2"), np.diag([2, 3, 4, 1])
    image = kind(samples, affine, kind.header_class(endianness=order), dtype="i2")
    data = gzip.compress(image.to_bytes())
    assert_same(picture_of(data).samples, samples.T.reshape(6, 9, 7))
    copy = kind.from_bytes(gzip.decompress(again(data, np.invert)))
    assert_same(copy.dataobj, ~samples)
    assert (copy.affine == affine).all()


def test_a_nifti_of_labels_is_exact_and_one_slice_is_not_ordinary():
    image = nibabel.Nifti1Image(noise(7, 9), np.eye(4))
    assert (SourceFile(image.to_bytes()).ordinary, picture_of(image.to_bytes()).exact) == (False, False)
    image.header.set_intent("label")
    assert picture_of(image.to_bytes()).exact


@pytest.mark.parametrize(
    "samples", [noise(9, 7, dtype="i1"), noise(3, 9, 7, dtype=">f4"), noise(2, 3, 9, 7, dtype="u2")]
)
def test_an_mrc_comes_back_with_its_extended_header(tmp_path, samples):
    with mrcfile.new(path := tmp_path / "a.mrc", samples) as file:
        file.set_extended_header(noise(80))
    data = path.read_bytes()
    assert_same(picture_of(data).pages[..., 0], samples.reshape(-1, 9, 7))
    assert again(data) == data


def test_a_fits_gives_its_largest_image_unsigned_and_keeps_its_tables():
    fits = pytest.importorskip("astropy.io.fits")
    samples, table = noise(2, 9, 7, dtype="u2"), fits.BinTableHDU(np.zeros(500, [("flux", "f8")]))
    units = [fits.PrimaryHDU(), table, fits.ImageHDU(noise(9, 7, dtype="f4")), fits.ImageHDU(samples)]
    units[-1].header["BLANK"] = -32768
    data = written(fits.HDUList(units).writeto)
    assert (picture_of(data).nodata, len(dissected(data).arrays), again(data)) == (0, 2, data)
    assert_same(picture_of(data).samples, samples)
    with fits.open(io.BytesIO(again(data, lambda pages: pages // 2 + 1))) as copy:
        assert np.array_equal(copy[3].data, samples // 2 + 1)


def test_a_fits_without_astropy_is_kept_as_bytes(monkeypatch):
    monkeypatch.setitem(sys.modules, "astropy.io", None)
    assert "pcacodec[fits]" in reason_for_bytes(b"SIMPLE  =                    T".ljust(2880))
