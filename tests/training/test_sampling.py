import numpy as np
import pytest
from PIL import Image

from pcacodec.errors import PcaCodecError
from pcacodec.model import fingerprint
from pcacodec.training import sampling
from pcacodec.training.sampling import Reading, draw_sample, hold_back


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def sample(images, seed=0, **reading):
    return draw_sample(images, Reading(**reading), seed, lambda done: None)


def test_a_sample_is_bounded_even_and_the_same_for_a_list_and_a_stream(monkeypatch):
    monkeypatch.setattr(sampling, "MOST_SAMPLES", 100 * 64)
    images = [noise(8, 8, seed=seed) for seed in range(1000)]
    listed, streamed, other = sample(images), sample(iter(images)), sample(images, seed=1)
    sources = [crop.source for crop in listed.crops]
    assert (len(sources), listed.sources, listed.complete) == (100, 1000, False)
    assert sources == [crop.source for crop in streamed.crops] != [crop.source for crop in other.crops]
    assert 400 < np.mean(sources) < 600


def test_files_that_cannot_enter_the_sample_are_not_read(tmp_path, monkeypatch):
    for number in range(50):
        Image.fromarray(noise(8, 8, seed=number)).save(tmp_path / f"{number}.png")
    read, read_image = [], sampling.read_image
    monkeypatch.setattr(sampling, "MOST_CROPS", 5)
    monkeypatch.setattr(
        sampling, "read_image", lambda path, **options: read.append(path) or read_image(path, **options)
    )
    assert len(sample(tmp_path).crops) == 5
    assert len(read) == 6


def test_every_image_gives_a_crop_before_any_gives_two(monkeypatch):
    monkeypatch.setattr(sampling, "MOST_CROPS", 5)
    crops = sample([noise(1000, 1000), *(noise(9, 9, seed=seed) for seed in range(3))]).crops
    assert sorted(crop.source for crop in crops) == [0, 0, 1, 2, 3]


def test_crops_cover_an_image_once_and_leave_out_alpha():
    image = noise(700, 300, 4)
    crops = sample(image).crops
    assert sum(crop.samples.sum() for crop in crops) == image[..., :3].sum()
    assert all(max(crop.samples.shape) <= 384 and fingerprint(image) in crop.fingerprints for crop in crops)
    assert sample(image, alpha=False).crops[0].samples.shape[2] == 4


@pytest.mark.parametrize("dtype", ["?", "i1", ">u2", "i2", "i4", "u8", "f2", "f4", "f8", "c8"])
def test_every_sample_type_becomes_codes(dtype):
    image = (noise(40, 40) // 2).astype(dtype)
    (crop,) = sample([image]).crops
    codes, step, _ = crop.codes()
    assert codes.dtype.char in "BH" and codes.flags.carray and step >= 1
    assert np.corrcoef(codes[..., 0].ravel(), image.real.ravel())[0, 1] > 0.9999


def test_a_channel_of_labels_reaches_only_the_exact_trainer():
    image = noise(128, 128, 5)
    image[..., 1] = np.tri(128)
    (crop,) = sample([image]).crops
    assert (crop.codes()[0].shape[2], crop.exact_codes()[0].shape[2]) == (4, 5)


def test_nodata_and_nan_do_not_reach_the_trainer():
    image = np.random.default_rng(0).random((64, 64), np.float32)
    image[:8], image[-8:] = -9999, np.nan
    codes, step, _ = sample([image], nodata=-9999).crops[0].codes()
    assert np.corrcoef(codes[8:-8].ravel(), image[8:-8].ravel())[0, 1] > 0.9999
    assert 5 < 65535 / step < 50


@pytest.mark.parametrize(
    ("images", "whole", "share"),
    [
        ([noise(16, 16, seed=seed) for seed in range(50)], True, 0.15),
        ([noise(50, 16, 16, 1)], True, 0.15),
        ([noise(16, 16, seed=seed) for seed in range(3)], True, 1 / 3),
        ([noise(512, 512)], False, 1 / 3),
        ([noise(73, 145, 20)], False, 1 / 3),
        ([noise(64, 64), noise(64, 64, seed=1)], False, 1 / 3),
        ([noise(3000, 3000)], False, 0.15),
    ],
)
def test_a_small_part_is_held_back(images, whole, share):
    crops = sample(images).crops
    split = hold_back(crops)
    total, kept, held = (sum(crop.samples.size for crop in some) for some in (crops, split.training, split.held))
    assert split.whole_images == whole
    assert kept + held == total and 0 < held <= total * share


def test_the_last_frames_of_a_sequence_are_held_back_and_any_of_other_images():
    scene, others = noise(16, 16) // 2, [noise(16, 16, seed=seed) for seed in range(1, 51)]
    frames = [scene + other // 8 for other in others]
    for images in (frames, [np.array(frames)[..., None]]):
        assert {crop.source + crop.page for crop in hold_back(sample(images).crops).held} == {46, 47, 48, 49}
    assert min(crop.source for crop in hold_back(sample(others).crops).held) < 40


def test_copies_of_a_held_back_image_are_not_trained_on():
    split = hold_back(sample([noise(16, 16, seed=seed % 20) for seed in range(60)]).crops)
    assert not {crop.fingerprints for crop in split.held} & {crop.fingerprints for crop in split.training}


@pytest.mark.parametrize("images", [[], 5, [np.zeros(5)], [np.zeros((0, 4))], [None], ["no-such-file.png"]])
def test_what_is_no_image_is_refused(images):
    with pytest.raises(PcaCodecError):
        sample(images)
