import functools

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import pcacodec
from pcacodec.cli import group
from pcacodec.decoding.guides import picture_of
from pcacodec.training.adaptive.trial import Trial
from pcacodec.training.sampling import hold_back
from pcacodec.training.view import find_view
from tests.images import photo, same_bits
from tests.reference import container as reference
from tests.training.test_sampling import sample

SCENE = photo(64, 400)  # two crops wide


def frames(count=14):
    """The scene, with noise, and a card that moves across it."""
    noisy = np.random.default_rng(0).normal(SCENE, 2, (count, *SCENE.shape))
    for number, frame in enumerate(noisy):
        frame[20:50, 28 * number :][:, :24] = 250
    return list(noisy.clip(0, 255).round().astype(np.uint8))


@functools.cache
def camera_model():
    return pcacodec.train(frames()[:12])


def view_of(images):
    split = hold_back(sample(images).crops)
    return find_view(split, Trial([crop.codes() for crop in split.held], 500 * images[0].size))


def test_a_fixed_camera_halves_later_frames_as_its_notes_say():
    model, later = camera_model(), frames()[13]
    assert np.abs(picture_of(model) - SCENE.astype(float)).mean() < 2.5
    data = pcacodec.encode(later, model=model, psnr=38)
    gain = 1 - len(data) / len(pcacodec.encode(later, psnr=38))
    assert gain > 0.5 and model.notes["gain"] > 0.5 and model.size < 100_000
    exact = pcacodec.encode(later, model=model, lossless=True)
    assert len(exact) < len(pcacodec.encode(later, lossless=True))
    assert same_bits(pcacodec.decode(exact, model=model), later)


@pytest.mark.parametrize("rate", [{"step": 12}, {"lossless": True}, {"max_error": 3}])
@pytest.mark.parametrize("other", [photo(30, 20), SCENE[::-1, ::-1]])
def test_other_images_cost_nothing(other, rate):
    data, builtin = pcacodec.encode(other, model=camera_model(), **rate), pcacodec.encode(other, **rate)
    assert len(data) <= len(builtin)
    assert same_bits(pcacodec.decode(data, model=camera_model()), pcacodec.decode(builtin))


def test_the_plain_decoder_takes_the_built_in_networks_for_other_images():
    flawed = {name: np.full_like(array, 9000) for name, array in camera_model().arrays.items() if "bases" in name}
    model = pcacodec.Model("adaptive", {**camera_model().arrays, **flawed, "view.picture": tiny_picture()})
    data = pcacodec.encode(photo(16, 20), model=model, step=12, embed_model=True)
    assert same_bits(reference.decode(data, {})[0], pcacodec.decode(pcacodec.encode(photo(16, 20), step=12)))


def tiny_picture():
    return np.frombuffer(pcacodec.encode(photo(4, 4), lossless=True), np.uint8)


def with_gaps(frame):
    return np.where(np.eye(*frame.shape[:2])[..., None], np.nan, frame / 7).astype(np.float32)


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame[..., 1],
        lambda frame: (frame.astype(int) * 9 - 1000).astype(">i2"),
        lambda frame: np.dstack([frame, np.full(frame.shape[:2], 255, np.uint8)]),
        with_gaps,
    ],
)
def test_a_view_serves_any_sample_type(convert):
    *earlier, later = (convert(frame[:, :96]) for frame in frames())
    model = pcacodec.Model.from_changes(view_of(earlier).changes)
    assert len(pcacodec.encode(later, model=model, quality=60)) < 0.6 * len(pcacodec.encode(later, quality=60))


def test_unrelated_images_of_one_size_share_no_view():
    tiles = [tile for strip in np.split(photo(256, 256), 4) for tile in np.split(strip, 4, axis=1)]
    assert view_of(tiles) is None


def test_a_sensors_faint_pattern_is_kept_for_lossless_coding():
    rng = np.random.default_rng(0)
    pattern = rng.normal(0, 6, (64, 64))
    tiles = [tile for strip in np.split(photo(256, 256)[..., 1], 4) for tile in np.split(strip, 4, axis=1)]
    levels = [np.linspace(0, rng.uniform(1000, 3000), 64) + tile.mean() for tile in tiles]
    assert view_of([(100 + level + rng.normal(pattern, 1)).astype(np.uint16) for level in levels]) is not None


def test_masks_draws_the_picture(tmp_path):
    camera_model().save(tmp_path / "m.pcam")
    for name in ("m.svg", "m.png"):
        CliRunner().invoke(
            group, ["masks", str(tmp_path / "m.pcam"), "-o", str(tmp_path / name)], catch_exceptions=False
        )
    assert "The view that its images share" in (tmp_path / "m.svg").read_text()
    with Image.open(tmp_path / "m.png") as drawn:
        left = np.asarray(drawn.convert("RGB"), float)[400:500, 50:450]
    assert np.ptp(left, axis=2).mean() > 10  # it is in colour, unlike the masks
