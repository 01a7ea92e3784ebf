"""With windows made tiny, small arrays take the way of those that do not fit in memory."""

import numpy as np
import pytest
import zarr

import pcacodec
from pcacodec.encoding import passes
from pcacodec.image import metrics, raster
from tests.images import cells, same_bits

IMAGE = np.tile(cells(200), (8, 1))[None].repeat(2, axis=0)  # two pages of three tiles each


class Watched:
    chunks, shape, dtype, largest = None, IMAGE.shape, IMAGE.dtype, 0

    def __getitem__(self, key):
        self.largest = max(self.largest, IMAGE[key].nbytes)
        return IMAGE[key]


@pytest.fixture(autouse=True)
def tiny_windows(monkeypatch):
    for module, name in [(raster, "WINDOW_BYTES"), (passes, "WINDOW_BYTES"), (passes, "_MOST_KEPT_CODED_BYTES")]:
        monkeypatch.setattr(module, name, 250_000)


@pytest.mark.parametrize("rate", [{}, {"quality": 60}, {"max_error": 20}, {"psnr": 45}, {"size": 60_000}], ids=str)
def test_a_lazy_array_is_read_by_windows_and_gives_the_same_file(rate):
    options, watched = {"axes": "PYX", "effort": "fast", "threads": 2, **rate}, Watched()
    data = pcacodec.encode(watched, **options)
    assert watched.largest <= 250_000 and data == pcacodec.encode(IMAGE, **options)
    score = metrics.score(IMAGE, pcacodec.decode(data), axes="PYX")
    assert score.max_error <= rate.get("max_error", 1000 * len(rate)) and (score.psnr or 99) >= rate.get("psnr", 35)
    assert "size" not in rate or 0.98 * rate["size"] <= len(data) <= rate["size"]


def test_zarr_and_memory_mapped_arrays(tmp_path):
    np.save(tmp_path / "a.npy", IMAGE)
    changed = np.load(tmp_path / "a.npy", mmap_mode="c")
    changed[:, ::100] = 7
    stored = zarr.create_array({}, data=IMAGE, chunks=(1, 300, 150))
    for array in (np.load(tmp_path / "a.npy", mmap_mode="r"), changed, stored):
        expected = np.array(array[...])
        pcacodec.encode_file(array, tmp_path / "a.pca", axes="PYX", effort="fast", replace=True)
        assert same_bits(pcacodec.decode(tmp_path / "a.pca"), expected) and same_bits(array[...], expected)
