"""An error bound in zarr outlasts any writes, however the array is laid out."""

import numcodecs
import numpy as np
import pytest
import zarr
from zarr.codecs import ShardingCodec, TransposeCodec

import pcacodec
from pcacodec.image.metrics import distances
from tests.images import cells_on_a_background, field, labels, photo

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")

DELTA = {"name": "numcodecs.delta", "configuration": {"dtype": "f4"}}
LAYOUTS = ["alone", "compressed", "transposed", "sharded", "compressed shards", "format 2"]


def create(layout, shape, chunks, dtype, store=None, fill_value=0, filters=None, **configuration):
    codec, shard = {"name": "pcacodec", "configuration": configuration}, tuple(2 * side for side in chunks)
    options = {
        "alone": {"serializer": codec, "compressors": None},
        "compressed": {"serializer": codec},
        "transposed": {"serializer": codec, "filters": [TransposeCodec(order=range(len(shape))[::-1])]},
        "sharded": {"serializer": codec, "compressors": None, "shards": shard},
        "compressed shards": {"serializer": ShardingCodec(chunk_shape=chunks, codecs=[codec]), "chunks": shard},
        "format 2": {"compressors": numcodecs.get_codec({"id": "pcacodec", **configuration}), "zarr_format": 2},
    }[layout]
    options = {"chunks": chunks, "filters": filters, "fill_value": fill_value} | options
    return zarr.create_array({} if store is None else store, shape=shape, dtype=dtype, **options)


def stored_bytes(store):
    return sum(len(value) for name, value in store.items() if "z" not in name)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("dtype", "low", "high", "bound"),
    [
        *[("u1", 0, 255, 2), ("i1", -128, 127, 6), (">i2", -32768, 32767, 700.5), ("u8", 2**63, 2**63 + 2**20, 5000)],
        *[("f2", -900, 900, 3), ("f4", -3, 5, 0.05), ("f4", 1e6, 1e6 + 99, 0.3), ("f8", -1e-9, 1e-9, 1e-11)],
    ],
)
def test_the_bound_outlasts_partial_writes(layout, dtype, low, high, bound):
    rng, expected = np.random.default_rng(0), field((3, 40, 50), low, high, dtype)
    array = create(layout, expected.shape, (2, 32, 32), dtype, max_error=bound)
    array[...] = expected
    for seed in range(1, 9):
        page, (top, left) = rng.integers(3), rng.integers(35, size=2)
        place = np.s_[page, top : top + 9, left : left + 20]
        array[place] = expected[place] = field(expected.shape, low, high, dtype, seed)[place]
    assert 0 < distances(expected, array[...].astype(dtype)).max() <= bound


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_appended_pages_keep_their_bound_and_their_means(layout, dtype):
    frames, backgrounds = zip(*(cells_on_a_background(96, 3 + page / 3, page) for page in range(5)), strict=True)
    frames, store = np.array(frames).round(3 * (dtype == "f4")).astype(dtype), {}
    array = create(layout, (0, 96, 96), (4, 96, 96), dtype, store, max_error=2)
    for frame in frames:
        array.append(frame[None])
    errors = array[:] - frames.astype(float)
    assert np.abs(errors).max() <= 2
    assert max(abs(page[background].mean()) for page, background in zip(errors, backgrounds, strict=True)) < 0.2
    assert stored_bytes(store) < 0.9 * len(pcacodec.encode(frames, axes="PYX", lossless=True))


@pytest.mark.parametrize("layout", ["alone", "sharded"])
def test_every_kind_of_selection(layout):
    expected = field((4, 20, 24), 0, 900, "f4")
    array = create(layout, expected.shape, (3, 16, 16), "f4", max_error=4)
    array[...] = expected
    array[1] = expected[1] = 77.7
    array[2, 3, 4] = expected[2, 3, 4] = 5.5
    array[::2, 1::3, 5] = expected[::2, 1::3, 5] = field((2, 7), 0, 99)
    array.vindex[expected > 800] = expected[expected > 800] = np.arange(np.count_nonzero(expected > 800))
    if layout == "alone":  # zarr's shards do not take this one
        array.oindex[[0, 2], 4, [1, 5, 19]] = expected[[[0], [2]], 4, [1, 5, 19]] = np.arange(6).reshape(2, 3) * 50
    assert np.abs(array[:] - expected).max() <= 4


@pytest.mark.parametrize(("layout", "options"), [("alone", {}), ("sharded", {"write_once": True})])
def test_a_whole_chunk_is_as_small_as_a_file(layout, options):
    image, store = photo(128, 128), {}
    create(layout, image.shape, image.shape, "u1", store, max_error=6, **options)[...] = image
    shard_index = 16 * 8 + 4
    assert stored_bytes(store) <= len(pcacodec.encode(image, max_error=6)) + shard_index


@pytest.mark.parametrize("layout", ["alone", "compressed"])
def test_what_is_exact_in_a_file_stays_exact(layout):
    image = np.dstack([field((160, 160), -50, 50), labels(160, 160, 9)]).astype("f4")
    image[5:9, :, 0], image[20, 3:9, 0], image[30, 3, 0] = np.nan, 4, -np.inf
    array = create(layout, (300, 160, 2), (320, 160, 2), "f4", fill_value=-0.3, max_error=2, nodata=4, axes="YXC")
    array[:160] = image
    decoded = array[:]
    assert np.array_equal(decoded[:160, :, 1], image[..., 1]) and (decoded[160:] == np.float32(-0.3)).all()
    assert np.array_equal(decoded[:160] == 4, image == 4) and 0 < distances(image, decoded[:160]).max() <= 2


def test_a_chunk_of_the_fill_value_is_not_stored():
    store = {}
    array = create("alone", (40, 40), (40, 40), "u1", store, max_error=2)
    array[:20] = photo(20, 40)[..., 0]
    assert stored_bytes(store)
    array[:20] = 0
    assert not stored_bytes(store)


@pytest.mark.parametrize("rate", [{"max_error": 2}, {"quality": 80}])
@pytest.mark.parametrize(
    ("layout", "before"),
    [
        *[(layout, DELTA) for layout in ("alone", "compressed", "sharded")],
        *[("format 2", before) for before in (numcodecs.Delta("f4"), numcodecs.Shuffle(4), numcodecs.BitRound(9))],
    ],
)
def test_a_lossy_rate_after_a_filter_is_refused(layout, before, rate):
    image = photo()[..., 0].astype("f4")
    with pytest.raises(pcacodec.PcaCodecError, match="filter"):
        create(layout, image.shape, image.shape, "f4", filters=[before], **rate)[...] = image
    exact = create(layout, image.shape, image.shape, "f4", filters=[before])
    exact[...] = image
    assert np.array_equal(exact[...], image)
