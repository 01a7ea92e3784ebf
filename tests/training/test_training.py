from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import pcacodec
from pcacodec import PcaCodecError, learn
from pcacodec.cli import group
from pcacodec.cli.console import file_size
from pcacodec.compare.measure import was_trained_on
from pcacodec.files import Picture
from pcacodec.image.metrics import score
from pcacodec.model import builtin_model, fingerprint
from pcacodec.model.changes import Change

SAMPLES = Path(__file__).parents[2] / "sample_images"
GREY = [np.asarray(Image.open(path).convert("L"))[100:356, 100:356] for path in sorted(SAMPLES.glob("train/*.png"))]
CAMERA = np.asarray(Image.open(SAMPLES / "test/camera.png"))


def psnr(image, model, **rate):
    return score(image, pcacodec.decode(pcacodec.encode(image, model=model, **rate), model=model)).psnr


def run(*arguments):
    return CliRunner().invoke(group, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize("learner", learn.LEARNERS)
def test_each_learner_codes_an_untrained_photo_as_well_as_eig(learner):
    ours, exact = (pcacodec.train(GREY, coder="classic", masks=8, learner=name) for name in (learner, "eig"))
    assert psnr(CAMERA, ours, bpp=0.5) == pytest.approx(psnr(CAMERA, exact, bpp=0.5), abs=0.3)
    assert psnr(CAMERA, ours, bpp=0.5) > 26


def test_a_classic_model_is_repeatable_and_knows_its_images():
    model = pcacodec.train(GREY, coder="classic")
    assert model.masks.shape == (16, 64) and model.notes["gain"] < 0
    assert (
        model.id == pcacodec.train(iter(GREY), coder="classic").id != pcacodec.train(GREY, coder="classic", seed=1).id
    )
    assert model.arrays["trained_on"].tolist() == sorted(map(fingerprint, GREY))


def test_a_classic_model_takes_the_commonest_channels_and_says_what_it_left_out():
    colour = SAMPLES / "train/coffee.png"
    model = pcacodec.train([colour, GREY[3], np.dstack([GREY[3][:32, :32]] * 5)], coder="classic", block=4, masks=48)
    assert model.masks.shape == (48, 48) and (model.notes["images"], model.notes["images_left_out"]) == (2, 1)
    assert psnr(CAMERA, model, bpp=4) >= psnr(np.dstack([CAMERA] * 3), model, bpp=4) > psnr(CAMERA, model, bpp=2)


def test_standardizing_serves_a_band_of_small_numbers():
    bands = np.stack([GREY[0] * np.uint16(200), GREY[1] * np.uint16(199), GREY[2].astype(np.uint16)], axis=2)

    def small_band_error(standardize):
        model = pcacodec.train([bands], coder="classic", block=4, masks=8, standardize=standardize)
        decoded = pcacodec.decode(pcacodec.encode(bands, model=model, bpp=3), model=model)
        return np.std(decoded[..., 2] - bands[..., 2].astype(float))

    assert small_band_error(True) < 0.5 * small_band_error(False)


@pytest.mark.parametrize("image", [GREY[0][:1, :1], np.zeros((40, 40), np.float32), GREY[0] > 99, GREY[0] - 300.0])
def test_odd_images_train_a_classic_model_that_works(image):
    model = pcacodec.train([image], coder="classic")
    assert pcacodec.decode(pcacodec.encode(image, model=model, size=9000), model=model).shape == image.shape


@pytest.mark.parametrize(
    "options",
    [
        {"coder": "jpeg"},
        {"coder": "classic", "block": 1},
        {"coder": "classic", "block": 33},
        {"coder": "classic", "block": 2, "masks": 5},
        {"coder": "classic", "masks": 2.5},
        {"coder": "classic", "learner": "ica"},
        {"learner": "eig"},
        {"standardize": True},
        {"masks": 0},
        {"seed": -1},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(PcaCodecError):
        pcacodec.train(GREY, **options)


def test_the_command_reports_and_goes_on_past_a_bad_file(tmp_path):
    for number, image in enumerate(GREY):
        Image.fromarray(image).save(tmp_path / f"{number}.png")
    (tmp_path / "broken.png").write_bytes(b"no image")
    model, curve = tmp_path / "my model.pcam", tmp_path / "curve.svg"
    result = run("train", tmp_path, "-o", model, "--coder", "classic", "--curve", curve)
    assert result.exit_code == 1 and "broken.png" in result.stderr and "mask 8" in curve.read_text()
    assert all(text in result.stdout for text in (pcacodec.Model.load(model).id, "4 images", "held-back"))
    assert f"-m '{model}'" in result.stderr
    assert "--force" in run("train", tmp_path, "-o", model).stderr


def test_a_failed_command_says_one_line_and_writes_nothing(tmp_path):
    (tmp_path / "empty").mkdir()
    for status, arguments in [
        (1, [tmp_path / "empty"]),
        (1, [__file__]),
        (1, [SAMPLES / "test/camera.png", "--coder", "classic", "--masks", 65]),
        (2, [SAMPLES, "--learner", "oja"]),
    ]:
        result = run("train", *arguments, "-o", tmp_path / "m.pcam")
        assert (result.exit_code, len(result.stderr.splitlines()), result.stdout) == (status, 1, "")
    assert not (tmp_path / "m.pcam").exists()


def flawed_trainer(examples, trial, **options):
    """Stands in for a training that went wrong: its networks believe that every output is huge."""
    bases = {name: array for name, array in builtin_model().arrays.items() if name.endswith("bases")}
    return {name: Change.of(np.full_like(array, 9000)) for name, array in bases.items()}


def test_a_model_that_loses_on_held_back_images_keeps_the_built_in_networks(monkeypatch, tmp_path):
    monkeypatch.setattr("pcacodec.training.parts.train_adaptive", flawed_trainer)
    monkeypatch.setattr("pcacodec.training.parts.train_exact", lambda *arguments: {})
    assert pcacodec.train(GREY, block=64).notes["gain"] < -0.05  # caps that were asked for are kept, at any cost
    images = [part for image in GREY for part in np.split(image, 4)]
    assert (
        len(pcacodec.encode(CAMERA, model=pcacodec.train(images), step=12)) <= len(pcacodec.encode(CAMERA, step=12)) + 4
    )
    assert "learned nothing" in run("train", SAMPLES / "test", "-o", tmp_path / "m.pcam").stdout
    assert (tmp_path / "m.pcam").stat().st_size < 2000


@pytest.mark.parametrize("images", [[SAMPLES / "train/riaphotographs.png"], GREY[:2], [GREY[0][:3, :3]]])
def test_a_model_of_one_or_two_photos_is_no_worse_on_others(images):
    model = pcacodec.train(images)
    for rate in ({"step": 12}, {"lossless": True}):
        assert len(pcacodec.encode(CAMERA, model=model, **rate)) <= 1.001 * len(pcacodec.encode(CAMERA, **rate))


def mixed_spectra():
    rng = np.random.default_rng(0)
    spectra = rng.standard_normal((3, 12))
    patches = [
        np.dstack([image[y : y + 32, x : x + 32] for image in GREY[:3]]) for y in range(0, 256, 32) for x in (0, 99)
    ]
    return [(patch @ spectra * 8 + rng.normal(0, 9, (32, 32, 12))).astype(np.int16) for patch in patches]


def test_the_command_shows_progress_in_a_pipe_and_what_the_collection_saves(monkeypatch, tmp_path):
    monkeypatch.setattr("pcacodec.cli.train._SECONDS_BETWEEN_LINES", 0)
    np.save(tmp_path / "stack.npy", mixed_spectra())
    result = run("train", tmp_path / "stack.npy", "-o", tmp_path / "m.pcam")
    model = pcacodec.Model.load(tmp_path / "m.pcam")
    assert 3 < result.stderr.count("% done") < 20
    net = 16 * model.notes["bytes_saved"] - model.size
    total = f"{'saves' if net > 0 else 'costs'} {file_size(abs(net))}"
    assert f"16 images, with the model included, it {total} at equal PSNR" in result.stdout
    assert was_trained_on(model, Picture(mixed_spectra()[3], "YXC"))
    assert not was_trained_on(model, Picture(GREY[0], "YX"))


def test_training_on_unusual_images_gains_on_new_ones():
    images = mixed_spectra()
    done = []
    model = pcacodec.train(images[:13], progress=done.append)
    assert done == sorted(done) and done[-1] == 1
    assert model.notes["gain"] > 0.03 and model.notes["held_back"] == 3 and model.size < 40_000
    for image in images[13:]:
        assert len(pcacodec.encode(image, model=model, psnr=40)) < len(pcacodec.encode(image, psnr=40))
