import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pcacodec.coders.adaptive.decode.canvas import canvases
from pcacodec.coders.adaptive.decode.header import Rotation, TileHeader, read_header, write_header
from pcacodec.coders.adaptive.decoder import decode_tile
from pcacodec.coders.adaptive.encoder import encode_tile
from pcacodec.coders.adaptive.search.effort import EFFORTS, searches_at
from pcacodec.errors import DamagedFileError, DamagedModelError
from pcacodec.layers.viewing import Viewing
from pcacodec.model import Model, builtin_model
from tests.images import field, photo
from tests.reference import adaptive as reference

KINDS = ("flat", "noisy", "saturated", "smooth", "blocks")


def image(kind, shape, dtype, seed=0):
    rng, top = np.random.default_rng(seed), np.iinfo(dtype).max
    makers = {
        "flat": lambda: np.full(shape, rng.integers(top + 1, size=shape[2])),
        "noisy": lambda: rng.integers(top + 1, size=shape),
        "saturated": lambda: top * rng.integers(2, size=shape),
        "smooth": lambda: rng.normal(size=shape).cumsum(0).cumsum(1) * top / 200 + top / 2,
        "blocks": lambda: (top * rng.integers(2, size=shape)).repeat(7, 0).repeat(5, 1)[: shape[0], : shape[1]],
    }
    return np.ascontiguousarray(makers[kind]().clip(0, top), dtype)


def round_trip(samples, step, effort="default", model=None):
    """The payload and what it decodes to, which must be what the encoder expected."""
    model, expected, decoded = (
        model or builtin_model(effort),
        np.empty_like(samples),
        np.empty_like(samples),
    )
    payload = encode_tile(samples, round(256 * step), effort, model, expected)
    if payload is not None:
        decode_tile(payload, decoded, round(256 * step), model)
        assert np.array_equal(decoded, expected)
    return payload, decoded


def rms(first, second):
    return np.sqrt(np.mean((first.astype(float) - second) ** 2))


@settings(max_examples=250, derandomize=True, deadline=None, database=None)
@given(
    kind=st.sampled_from(KINDS),
    shape=st.tuples(st.integers(1, 80), st.integers(1, 80), st.sampled_from([1, 2, 3, 3, 6])),
    dtype=st.sampled_from([np.uint8, np.uint16]),
    octaves=st.floats(0, 1),
    effort=st.sampled_from(list(EFFORTS)),
    seed=st.integers(0, 99),
)
def test_the_decoder_gives_the_encoders_own_reconstruction(kind, shape, dtype, octaves, effort, seed):
    samples, top = image(kind, shape, dtype, seed), np.iinfo(dtype).max
    step = (3.9 * top) ** octaves
    payload, decoded = round_trip(samples, step, effort)
    if payload is None:
        assert step < top / 50  # only fine steps are left to the exact coder
    elif samples.size > 1000:
        assert rms(samples, decoded) < 0.6 * step + 0.3


@pytest.mark.parametrize("effort", EFFORTS)
def test_the_error_on_busy_content_is_near_a_step_over_three_and_a_half(effort):
    samples = image("noisy", (96, 96, 1), np.uint8)
    assert rms(samples, round_trip(samples, 20, effort)[1]) == pytest.approx(20 / 3.5, rel=0.1)


def test_more_effort_gives_a_cheaper_file():
    samples, costs = np.ascontiguousarray(photo(192, 192)), []
    for effort in ("fast", "default", "best"):
        payload, decoded = round_trip(samples, 16, effort)
        costs.append(samples.size * rms(samples, decoded) ** 2 + 0.11 * 16**2 * 8 * len(payload))
    assert costs == sorted(costs, reverse=True)
    assert read_header(payload, 3)[0].strengths


@pytest.mark.parametrize("effort", ["fast", "default"])
def test_thin_lines_in_a_flat_picture_are_not_lost_to_truncated_masks(effort):
    samples = np.full((128, 128, 1), 1000, np.uint16)
    samples[::23] += 900
    samples[40:90:2, 77] = 0
    assert abs(round_trip(samples, 20, effort)[1].astype(int) - samples).max() < 4 * 20


@pytest.mark.parametrize("effort", EFFORTS)
def test_what_an_earlier_tile_left_behind_changes_nothing(effort):
    samples, rng = np.ascontiguousarray(photo(70, 45)), np.random.default_rng(0)
    payload, decoded = round_trip(samples, 9, effort)
    searches = searches_at(EFFORTS[effort])
    canvas, search = canvases.take(), searches.take()
    fields = [canvas[name] for name in canvas.dtype.names if canvas[name].ndim]
    fields += [search[name] for name in ("source", "target", "residual", "trial", "magnitudes", "measured")]
    for array in fields:
        array[...] = rng.integers(256, size=array.shape) * 31
    canvases.give_back(canvas)
    searches.give_back(search)
    again, decoded_again = round_trip(samples, 9, effort)
    assert again == payload
    assert np.array_equal(decoded_again, decoded)


def test_masks_across_bands_are_sent_only_where_they_pay():
    alike = field((48, 48, 1), 0, 4000, np.uint16) * np.linspace(0.3, 1, 12)
    unrelated = np.random.default_rng(0).normal(2000, 100, alike.shape)
    counts = [
        len(read_header(round_trip(a.astype(np.uint16), 40)[0], 12)[0].rotation.reflections) for a in (alike, unrelated)
    ]
    assert counts[0] >= 1
    assert counts[1] == 0


@pytest.mark.parametrize("viewing", [Viewing.PLAIN, Viewing.EYE | Viewing.LEFT])
@pytest.mark.parametrize("is_guided", [False, True])
def test_threads_change_no_byte(viewing, is_guided):
    samples = np.tile(photo(100, 130), (2, 3, 1))
    guide = np.roll(samples, 1, axis=0) if is_guided else None
    payloads = {encode_tile(samples, 3000, "default", builtin_model(), None, guide, viewing, n) for n in (1, 2, 3)}
    assert len(payloads) == 1
    assert None not in payloads


def test_a_saturated_background_comes_back_nearly_exact():
    samples = np.zeros((28, 28, 1), np.uint8)
    samples[5:23, 9:20] = photo(18, 11)[..., 1:2] // 2 + 100
    decoded = round_trip(samples, 16)[1]
    assert rms(decoded[samples == 0], 0) < 0.4 * rms(decoded[samples > 0], samples[samples > 0])


def test_a_header_comes_back():
    header = TileHeader(Rotation(True, 5, ((-32, 31, 0), (7, -1))), (7, 0, 3, 7), (0, -5, 4_000_000, 1), (15, 0, 8))
    data = write_header(header)
    assert read_header(data + b"rest", 4) == (header, len(data))
    for length in range(len(data)):
        with pytest.raises(DamagedFileError):
            read_header(data[:length], 4)


@pytest.mark.parametrize(
    ("kind", "shape", "dtype", "step", "effort"),
    [
        ("photo", (70, 133, 3), np.uint8, 40, "best"),
        ("photo", (33, 35, 3), np.uint8, 3, "default"),
        ("smooth", (130, 67, 1), np.uint16, 900, "best"),
        ("blocks", (21, 18, 5), np.uint16, 1500, "fast"),
        ("saturated", (9, 1, 2), np.uint8, 8, "default"),
    ],
)
def test_the_reference_decoder_agrees(kind, shape, dtype, step, effort):
    samples = np.ascontiguousarray(photo(*shape[:2])) if kind == "photo" else image(kind, shape, dtype)
    payload, decoded = round_trip(samples, step, effort)
    assert np.array_equal(
        decoded, reference.decode_tile(payload, shape, np.iinfo(dtype).max, 256 * step, builtin_model(effort).arrays)
    )


def scrambled_model(rng, effort="default"):
    """Valid, with weights large enough to reach every clamp."""
    arrays = dict(builtin_model(effort).arrays)
    for name, array in arrays.items():
        if array.dtype.kind != "f" and not name.endswith(("planes", "shifts", "families")):
            limits = np.iinfo(array.dtype)
            arrays[name] = rng.integers(limits.min, limits.max, array.shape, array.dtype, endpoint=True)
    return Model("adaptive", arrays | {"adaptive.channels": rng.integers(-(2**20), 2**20, (3, 3), np.int32)})


@pytest.mark.parametrize("seed", range(6))
def test_the_reference_decoder_agrees_on_noise(seed):
    rng = np.random.default_rng(seed)
    model, dtype = scrambled_model(rng) if seed % 2 else builtin_model(), (np.uint8, np.uint16)[seed % 3 > 0]
    rotation = Rotation(seed % 2, 15, (tuple(rng.integers(-(2**15), 2**15, 2).tolist()), (5,)))
    header = TileHeader(rotation, (*rng.integers(8, size=3).tolist(),), (3, -(2**21) * (seed > 3), 0), (15, 3, 8))
    payload, step = write_header(header) + rng.bytes(4000), int(2 ** rng.uniform(8, 26 if seed > 3 else 12))
    decoded = np.empty((*rng.integers(20, 70, 2), 3), dtype)
    decode_tile(payload, decoded, step, model)
    assert np.array_equal(
        decoded, reference.decode_tile(payload, decoded.shape, np.iinfo(dtype).max, step, model.arrays)
    )


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("adaptive.planes", lambda array: array[::-1]),
        ("adaptive.0.4x4.masks", lambda array: None),
        ("adaptive.0.8x8.masks", lambda array: array[:, :, :-1]),
        ("adaptive.0.8x8.gains", lambda array: array.astype(np.int32)),
        ("adaptive.1.4x8.shifts", lambda array: array + 31),
        ("adaptive.0.4x8.families", lambda array: array + 16),
        ("adaptive.0.4x8.hidden_scales", lambda array: array * np.nan),
        ("adaptive.restore.0.weights", lambda array: array[:, :1]),
        ("adaptive.0.adviser.first", lambda array: array[:, :-1]),
        ("adaptive.1.adviser.second", lambda array: array[:, :16]),
        ("adaptive.1.adviser.third_biases", lambda array: None),
    ],
)
def test_a_model_with_a_wrong_array_is_refused(name, change):
    arrays = dict(builtin_model("best").arrays)
    if (changed := change(arrays.pop(name))) is not None:
        arrays[name] = changed
    with pytest.raises(DamagedModelError):
        round_trip(np.ascontiguousarray(photo(16, 16)), 9, "best", Model("adaptive", arrays))


@pytest.mark.parametrize("step", [1, 2, 4, 6])
def test_a_small_patch_of_extremes_is_not_clipped(step):
    samples = np.full((256, 256, 3), 128, np.uint8)
    samples[64:96, 64:96] = image("saturated", (32, 32, 3), np.uint8)
    assert abs(round_trip(samples, step)[1].astype(int) - samples).max() <= 4 + 2 * step


def test_a_photo_keeps_its_colour_masks_at_coarse_steps():
    samples = np.ascontiguousarray(photo(128, 128))
    assert all(read_header(round_trip(samples, step)[0], 3)[0].rotation.reflections for step in (60, 120, 240))
