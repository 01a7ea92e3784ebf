import numpy as np
from PIL import Image

from pcacodec.coders.jpeg.bands import encode_band
from pcacodec.coders.jpeg.parameters import BUILTIN, JpegParameters
from tests.coders.jpeg.samples import saved
from tests.images import photo
from tools.jpeg_parameters import __main__ as trainer
from tools.jpeg_parameters import examples, networks
from tools.jpeg_parameters.distribution import code_length, coding_tables


def test_the_built_in_tables_are_those_of_the_distribution():
    with np.load(BUILTIN / "common.npz") as builtin:
        assert all(np.abs(builtin[name] - table.astype(int)).max() <= 1 for name, table in coding_tables().items())


def test_the_gradient_is_that_of_the_code_length():
    rng = np.random.default_rng(0)
    outputs, change = rng.normal(0, 0.3, (2, 50, 4))
    targets = np.column_stack([rng.normal(size=(50, 4)), np.ones(50)])
    above, below = (code_length(outputs + step * change, targets)[0] for step in (1e-5, -1e-5))
    assert np.isclose((above - below) / 2e-5, np.vdot(code_length(outputs, targets)[1], change), rtol=0.01)


def test_parameters_are_learned_from_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "LINEAR_BANDS", 6)
    monkeypatch.setattr(networks, "BANDS", 8)
    (tmp_path / "camera.jpg").write_bytes(saved(photo(600, 600), quality=95))
    Image.fromarray(photo(300, 300)).save(tmp_path / "photo.png")
    rng = np.random.default_rng(0)
    source = examples.Examples([tmp_path / "camera.jpg"], [tmp_path / "photo.png"], rng)
    common, moments = trainer.train_common(source, rng)
    (held,), sizes = examples.bands_of(saved(photo(200, 200), quality=90)), []
    for steps in (2, 200):
        arrays = trainer.train_effort(trainer.DESIGNS["default"]._replace(steps=steps), common, moments, source, rng)
        sizes.append(sum(map(len, encode_band(held, JpegParameters(common | arrays)))))
    assert sizes[1] < 0.97 * sizes[0]
