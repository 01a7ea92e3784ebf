import pickle
from concurrent.futures import ThreadPoolExecutor

import dask.array
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis.extra.numpy import basic_indices

import pcacodec
from pcacodec.errors import DamagedFileError, LimitError, PcaCodecError
from pcacodec.format.container import Container
from tests.cases import exact_model
from tests.images import field, photo, same_bits

STACK = field((3, 2, 1100, 5), 0, 4000, np.uint16)  # two tiles a page


@pytest.fixture(scope="module", params=["PCYX", "PYXC", "XYCP"])
def opened(request):
    image = STACK if request.param == "PCYX" else STACK.transpose(["PCYX".index(name) for name in request.param])
    return image, pcacodec.open(pcacodec.encode(image, axes=request.param, effort="fast"), threads=1)


def test_basic_indexing_is_numpys(opened):
    image, array = opened
    assert (array.shape, array.dtype, array.ndim, len(array)) == (image.shape, image.dtype, 4, len(image))

    @settings(max_examples=60, derandomize=True, deadline=None, database=None)
    @given(basic_indices(image.shape, allow_newaxis=True))
    def check(key):
        assert same_bits(array[key], image[key])

    check()
    assert same_bits(np.asarray(array), image) and same_bits(array[np.int64(-1)], image[-1])
    assert same_bits(np.stack(list(array)), image)


@pytest.mark.parametrize("key", [9999, (0,) * 5, (..., ...), [0, 1], True, 1.0, np.array([0])], ids=str)
def test_other_indices_are_refused(opened, key):
    with pytest.raises(IndexError):
        opened[1][key]


def test_only_the_tiles_that_are_needed_are_read():
    image = np.random.default_rng(0).integers(64, size=(3, 8, 2304), dtype=np.uint8)  # no page leans on another
    data = bytearray(pcacodec.encode(image, axes="PYX"))
    file = Container(data)
    for index in (0, 1, 2, 4):
        data[file.unchecked_block(index).position + 5] ^= 1
    array = pcacodec.open(data)
    assert same_bits(array[2], image[2]) and same_bits(array[1:, :, ::2000], image[1:, :, ::2000])
    assert same_bits(pcacodec.decode(data, page=2), image[2])
    with pytest.raises(DamagedFileError, match="page 1"):
        array[1]
    with pytest.raises(PcaCodecError, match="no page 3"):
        pcacodec.decode(data, page=3)


def test_the_limit_is_on_what_is_read():
    array = pcacodec.open(pcacodec.encode(np.zeros((2000, 2000), np.uint16)), max_bytes=10_000)
    assert not array[5].any()
    with pytest.raises(LimitError):
        array[:3]


def test_it_pickles_as_its_path_and_finds_its_model_once(tmp_path):
    image = np.stack([field((40, 40, 2), 0, 4000, np.uint16, seed) for seed in range(20, 24)])
    pcacodec.encode_file(image, tmp_path / "a.pca", model=exact_model(), alpha=False)
    array = pcacodec.open(tmp_path / "a.pca")
    copy = pickle.loads(pickled := pickle.dumps(array))
    (tmp_path / f"{exact_model().id}.pcam").unlink()
    assert len(pickled) < 1000 and same_bits(copy[2], image[2]) and same_bits(array[3], image[3])
    pcacodec.encode_file(image[:2], tmp_path / "a.pca", replace=True)
    with pytest.raises(PcaCodecError, match="changed"):
        pickle.loads(pickled)


def test_threads_and_dask_share_it(opened):
    image, array = opened
    with ThreadPoolExecutor(4) as pool:
        rows = pool.map(lambda index: array[index % 3, :, 1:], range(24))
    assert all(same_bits(row, image[index % 3, :, 1:]) for index, row in enumerate(rows))
    assert dask.array.from_array(array).sum().compute() == image.sum()
    assert same_bits(dask.array.from_array(array, chunks=array.chunks)[1:].compute(), image[1:])


@pytest.mark.parametrize("compression", [None, "jpeg"])
def test_a_pyramids_levels(tmp_path, compression):
    levels = [photo(256, 192)[::step, ::step].copy() for step in (1, 2, 4)]
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        for place, level in enumerate(levels):
            tiff.write(level, tile=(32, 32), compression=compression, subfiletype=int(place > 0), metadata=None)
    pcacodec.encode_file(tmp_path / "a.tif", tmp_path / "a.pca", lossless=True)
    found = pcacodec.open(tmp_path / "a.pca").levels
    assert len(found) == 3 and pcacodec.info(tmp_path / "a.pca")["levels"] == [[128, 96, 3], [64, 48, 3]]
    for place, level in enumerate(pickle.loads(pickle.dumps(found))):
        assert same_bits(level[3:50:2, 7:], tifffile.imread(tmp_path / "a.tif", key=place)[3:50:2, 7:])
