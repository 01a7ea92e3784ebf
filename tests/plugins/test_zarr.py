"""These need the package installed, as `make test` does, since zarr finds the codec through entry points."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import dask.array as da
import numcodecs
import numpy as np
import pytest
import zarr
from PIL import Image

import pcacodec
from pcacodec.image.metrics import score
from pcacodec.plugins.chunks import ChunkCoder
from tests.images import classic_model, drifting

PHOTO = np.asarray(Image.open(Path(__file__).parents[2] / "sample_images/test/astronaut.png"))[40:190, 150:320]


def create(data, chunks, store=None, fill_value=0, **configuration):
    codec = {"name": "pcacodec", "configuration": configuration}
    options = {"chunks": chunks, "serializer": codec, "compressors": None, "fill_value": fill_value}
    array = zarr.create_array({} if store is None else store, shape=data.shape, dtype=data.dtype, **options)
    array[...] = data
    return array


def test_found_without_an_import(tmp_path):
    create(PHOTO, (64, 64, 3), tmp_path / "3", max_error=np.int64(3))
    codecs = json.loads((tmp_path / "3/zarr.json").read_text())["codecs"]
    assert codecs == [{"name": "pcacodec", "configuration": {"max_error": 3}}]
    zarr.create_array(tmp_path / "2", data=PHOTO, zarr_format=2, compressors=numcodecs.get_codec({"id": "pcacodec"}))
    np.save(tmp_path / "photo.npy", PHOTO)
    script = (
        "import numpy, zarr; print(*(abs(zarr.open(n)[:].astype(int) - numpy.load('photo.npy')).max() for n in '23'))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).split() == [b"0", b"3"]


@pytest.mark.parametrize("dtype", ["?", "u1", "i2", ">u2", "i4", "f4", "f8"])
@pytest.mark.parametrize(
    ("shape", "chunks"),
    [((), ()), ((50,), (32,)), ((9, 11), (8, 8)), ((3, 20, 19), (3, 16, 16)), ((2, 3, 2, 9, 9), (2, 2, 2, 8, 8))],
)
def test_lossless_by_default_for_any_shape(dtype, shape, chunks):
    data = np.asarray(np.random.default_rng(0).uniform(1, 100, shape)).astype(dtype)
    assert np.array_equal(create(data, chunks)[...], data)


def test_partial_writes_lose_nothing_by_default():
    array, expected = create(PHOTO, (64, 64, 3)), PHOTO.copy()
    for row in range(0, 150, 31):
        array[row, 10:90] = expected[row, 10:90] = row
    assert np.array_equal(array[:], expected)


@pytest.mark.parametrize(
    ("order", "chunks", "axes"), [((0, 1, 2), (64, 64, 3), "YXC"), ((2, 0, 1), (3, 64, 64), "CYX")]
)
def test_channels_first_and_last(order, chunks, axes):
    store, data = {}, PHOTO.transpose(order)
    assert 0 < score(data, create(data, chunks, store, max_error=4)[:], axes=axes).max_error <= 4
    assert pcacodec.info(store["c/0/0/0"].to_bytes())["axes"] == axes


def test_padding_does_not_dilute_a_psnr_target():
    data = PHOTO[:40, :40]
    assert 36 <= score(data, create(data, (256, 256, 3), psnr=36)[:]).psnr < 37


@pytest.mark.parametrize("fill", [np.nan, 0.0])
def test_real_samples_that_look_like_padding_come_back(fill):
    data = np.random.default_rng(0).normal(size=(20, 20)).astype("f4")
    data[10:], data[:, 15:], data[12, 3] = fill, fill, -0.0
    assert create(data, (32, 32), fill_value=fill)[:].tobytes() == data.tobytes()


def test_shards():
    codec = {"name": "pcacodec"}
    array = zarr.create_array({}, data=PHOTO, chunks=(32, 32, 3), shards=(128, 128, 3), serializer=codec)
    assert np.array_equal(array[20:140, 100:], PHOTO[20:140, 100:])


def test_model_is_found_by_id_or_named(tmp_path, monkeypatch):
    model = pcacodec.train([PHOTO], coder="classic")
    model.save(tmp_path / "mine.pcam")
    monkeypatch.setenv("PCACODEC_MODELS", str(tmp_path))
    array = create(PHOTO, (128, 128, 3), tmp_path / "a", model=model.id, bpp=2)
    assert score(PHOTO, pickle.loads(pickle.dumps(array))[:]).psnr > 24
    assert model.to_bytes() not in pickle.dumps(array)
    monkeypatch.delenv("PCACODEC_MODELS")
    with pytest.raises(pcacodec.PcaCodecError, match=model.id):
        zarr.open_array(tmp_path / "a")[:]


@pytest.mark.parametrize("as_type", [str, Path])
def test_model_takes_a_path_and_may_move(as_type, tmp_path, monkeypatch):
    (tmp_path / "models").mkdir()
    classic_model().save(tmp_path / "models/mine.pcam")
    monkeypatch.chdir(tmp_path)
    expected = create(PHOTO, (128, 128, 3), tmp_path / "a", model=as_type("models/mine.pcam"), bpp=2)[:]
    monkeypatch.chdir(tmp_path / "a")
    assert score(PHOTO, expected).psnr > 24 and np.array_equal(zarr.open_array(tmp_path / "a")[:], expected)
    monkeypatch.setenv("PCACODEC_MODELS", str((tmp_path / "models").rename(tmp_path / "moved")))
    assert np.array_equal(zarr.open_array(tmp_path / "a")[:], expected)


def test_a_chunk_is_not_an_ordinary_picture():
    assert np.array_equal(create(PHOTO, PHOTO.shape, lossless=False)[:], PHOTO)


@pytest.mark.parametrize("configuration", [{"level": 3}, {"step": 2, "psnr": 40}, {"model": 7}, {"max_error": -1}])
def test_bad_configuration_is_refused_at_once(configuration):
    with pytest.raises(pcacodec.PcaCodecError):
        ChunkCoder(configuration)


def test_foreign_chunk_is_refused():
    store = {}
    array = create(PHOTO, (64, 64, 3), store)
    store["c/0/0/0"] = type(store["c/0/0/0"]).from_bytes(pcacodec.encode(PHOTO[:8, :8], lossless=True))
    with pytest.raises(pcacodec.PcaCodecError, match="shape"):
        array[:]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["u1", ">u2"])
def test_format_2_keeps_memory_order_and_byte_order(order, dtype):
    data, codec = PHOTO.astype(dtype), numcodecs.get_codec({"id": "pcacodec"})
    array = zarr.create_array({}, data=data, chunks=(64, 48, 3), zarr_format=2, order=order, compressors=codec)
    assert np.array_equal(array[:], data)
    chunk = np.asarray(data, order=order)
    assert np.array_equal(codec.decode(codec.encode(chunk), out=np.empty_like(chunk)), data)


def test_numcodecs_codes_plain_bytes_only_without_loss():
    codec = numcodecs.get_codec({"id": "pcacodec"})
    assert bytes(codec.decode(codec.encode(b"not an image"))) == b"not an image"
    lossy = pickle.loads(pickle.dumps(numcodecs.get_codec({"id": "pcacodec", "step": 8})))
    assert lossy.get_config() == {"id": "pcacodec", "step": 8}
    with pytest.raises(pcacodec.PcaCodecError, match="needs an array"):
        lossy.encode(b"not an image")


def test_dask_to_zarr_on_a_cluster(tmp_path):
    from distributed import Client, LocalCluster

    codec = {"name": "pcacodec", "configuration": {"max_error": 2}}
    with LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster, Client(cluster):
        da.from_array(PHOTO, chunks=(64, 64, 3)).to_zarr(str(tmp_path / "a"), serializer=codec, compressors=None)
    assert 0 < score(PHOTO, zarr.open_array(tmp_path / "a")[:]).max_error <= 2


@pytest.mark.parametrize("rate", [{}, {"step": 8}, {"max_error": 2}])
def test_frames_that_move_are_found_to_be_a_stack(rate):
    frames, store = drifting(8, 128, 128)[..., 1], {}
    copy = create(frames, frames.shape, store, **rate)[:]
    assert np.abs(copy.astype(int) - frames).max() <= rate.get("max_error", 40 if rate else 0)
    assert pcacodec.info(store["c/0/0/0"].to_bytes())["lag"] == 1
