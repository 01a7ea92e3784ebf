import numpy as np
import pytest

from pcacodec.coders.adaptive.search.effort import EFFORTS
from pcacodec.coders.drawn.canvas import CANVAS, as_slots
from pcacodec.coders.drawn.encoder import lay_out, write_pixels
from pcacodec.coders.exact.encoder import encode_with
from pcacodec.coders.exact.parameters import BriskParameters, Parameters
from pcacodec.kernels.records import allocate
from pcacodec.model import Model, builtin_model
from tests.images import labels, photo
from tests.training.test_adaptive import cost
from tests.training.test_exact import collection
from tools import exact_parameters
from tools.brisk_parameters import train_brisk
from tools.drawn_prior import train_prior
from tools.exact_parameters import blank_arrays, train_builtin
from tools.photo_model import schedule
from tools.photo_model.rounds import Round
from tools.photo_model.second import stages
from tools.photo_model.untrained import Size


def test_a_model_learns_from_nothing(monkeypatch):
    for name in ("FIRST_PLANE", "LATER_PLANES"):
        monkeypatch.setattr(schedule, name, [Size(3, 16, 8, 16)] * 8 + [Size(1, 16, 8, 0)] * 2)
    monkeypatch.setattr(schedule, "FILTER_MEGAPIXELS", 0.3)
    monkeypatch.setattr(schedule, "FILTER_STEPS", 20)
    image, rng = photo(320, 400), np.random.default_rng(0)
    photos, held = [image[:, :300]], np.ascontiguousarray(image[:, 300:])
    trainer = schedule.untrained(rng)
    before = cost(held, Model("adaptive", trainer.arrays()), "best")
    for _ in range(2):
        trainer.run(schedule.crops(photos, 400_000, rng), 400_000, Round(EFFORTS["default"], shortlist_steps=60))
    schedule.add_filter(trainer, photos, rng)
    assert cost(held, Model("adaptive", trainer.arrays()), "best") < 0.97 * before


def test_advisers_learn_what_the_tables_do_not_know():
    image = np.ascontiguousarray(photo(200, 200))
    model = stages.train([image], [stages.Stage(0.4, 0, (30, 30), 1e-2)] * 2, np.random.default_rng(0))
    assert model.size < builtin_model().size / 20
    assert cost(image, model, "best") < 0.995 * cost(image, stages.second_model([]), "best")


def test_built_in_parameters_are_learned_from_nothing():
    (image,) = collection(1, 1)
    learned = train_builtin([collection(20, 0), collection(5, 2)], (8, 8), steps=400, samples=600_000)
    blank = blank_arrays((8, 8), np.random.default_rng(0))
    before, after = (len(encode_with(Parameters(arrays), image, 0, "fast")[1]) for arrays in (blank, learned))
    assert after < 0.8 * before


@pytest.mark.parametrize(("tool", "arguments"), [(schedule, []), (stages, []), (exact_parameters, ["fast"])])
def test_a_trainer_never_replaces_weights(tool, arguments, tmp_path, monkeypatch, capsys):
    (weights := tmp_path / "weights").write_bytes(b"released")
    monkeypatch.setattr("sys.argv", ["tool", *arguments, str(tmp_path), "-o", str(weights)])
    with pytest.raises(SystemExit):
        tool.main()
    assert "weights exists" in capsys.readouterr().err and weights.read_bytes() == b"released"


def test_brisk_parameters_learn():
    images = [photo(200, 200)]
    trained = (BriskParameters(train_brisk(images, steps, crops=4)) for steps in (10, 400))
    before, after = (len(encode_with(parameters, images[0], 0, "fast")[1]) for parameters in trained)
    assert after < 0.99 * before


def test_the_drawn_prior_learns():
    def size(prior):
        lay_out(canvas := allocate(CANVAS), labels(90, 90, 12, np.uint8)[..., None], prior)
        return len(write_pixels(canvas, 1 << 20))

    images = [labels(150, 150, count, np.uint8)[..., None] for count in (9, 20, 30)]
    blank, learned = (train_prior(images, passes) for passes in (0, 2))
    before, after = (size((as_slots(one["weights"], one["variances"]), one["tallies"])) for one in (blank, learned))
    assert after < 0.9 * before
