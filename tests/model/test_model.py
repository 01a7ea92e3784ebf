import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pcacodec
from pcacodec import Model, PcaCodecError
from pcacodec.errors import DamagedModelError, MissingModelError, WrongModelError
from pcacodec.model import builtin_model, file, fingerprint
from pcacodec.model.finding import leave_copy
from tests.images import classic_model, photo


def small_model(value=1):
    return Model("classic", {"a": np.full((2, 3), value, ">i2"), "empty": np.zeros((0, 4), "f4")}, {"seed": 0})


def test_a_model_comes_back_from_its_file_and_from_a_pickle(tmp_path):
    model = small_model()
    model.save(tmp_path / "m.pcam")
    for copy in (Model.load(tmp_path / "m.pcam"), pickle.loads(pickle.dumps(model))):
        assert (copy, copy.id, copy.notes, copy.size) == (model, model.id, {"seed": 0}, model.size)
        assert copy.arrays["a"].tolist() == [[1] * 3] * 2 and not copy.arrays["a"].flags.writeable
    assert small_model().id == model.id != small_model(2).id


def test_all_damage_to_a_model_is_noticed():
    data = small_model().to_bytes()
    flips = [data[:i] + bytes([data[i] ^ 1 << bit]) + data[i + 1 :] for i in range(len(data)) for bit in range(8)]
    for damaged in [*flips, *(data[:length] for length in range(len(data))), data + b"\0"]:
        with pytest.raises(DamagedModelError):
            Model.from_bytes(damaged)


def test_derived_tables_are_computed_once():
    model, calls = small_model(), []
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(model.derived, [calls.append] * 20))
    assert calls == [model]


def test_a_fingerprint_follows_content_only():
    image = photo().astype(np.uint16)
    assert fingerprint(image) == fingerprint(np.asfortranarray(image).astype(">u2")) == fingerprint(image[None])
    assert fingerprint(image) != fingerprint(image[::-1])


def test_a_model_is_found_above_the_file_or_through_the_environment(tmp_path, monkeypatch):
    model = classic_model()
    data = pcacodec.encode(photo(), model=model)
    expected = pcacodec.decode(data, model=model)
    (path := tmp_path / "images/deep/a.pca").parent.mkdir(parents=True)
    path.write_bytes(data)
    with pytest.raises(MissingModelError, match=f"{model.id}.*images/deep"):
        pcacodec.decode(path)
    model.save(saved := tmp_path / "images/any name.PCAM")
    np.testing.assert_array_equal(pcacodec.decode(path), expected)
    np.testing.assert_array_equal(pcacodec.decode(data, model=saved), expected)
    monkeypatch.setenv("PCACODEC_MODELS", str(saved.parent))
    np.testing.assert_array_equal(pcacodec.decode(data), expected)


def test_wrong_and_damaged_models_are_told_apart(tmp_path):
    model = classic_model()
    data = pcacodec.encode(photo(), model=model)
    with pytest.raises(WrongModelError, match=f"{model.id}.*{small_model().id}"):
        pcacodec.decode(data, model=small_model())
    (tmp_path / f"{model.id}.pcam").write_bytes(model.to_bytes()[:-1])
    with pytest.raises(DamagedModelError, match=model.id):
        pcacodec.decode(data, search=[tmp_path])
    model.save(tmp_path / "spare.pcam")
    assert pcacodec.decode(data, search=[tmp_path]).shape == photo().shape
    with pytest.raises(PcaCodecError, match="cannot read the model"):
        pcacodec.decode(data, model=tmp_path / "none.pcam")


def test_an_embedded_model_needs_no_other():
    data = pcacodec.encode(photo(), model=classic_model(), embed_model=True, size=3000)
    assert len(data) <= 3000 and pcacodec.info(data)["model_embedded"]
    np.testing.assert_array_equal(pcacodec.decode(data), pcacodec.decode(data, model=classic_model()))


def test_a_file_names_only_a_model_that_it_needs():
    assert pcacodec.info(pcacodec.encode(photo()))["model"] == builtin_model().id
    assert pcacodec.info(pcacodec.encode(photo(), lossless=True, model=builtin_model()))["model"] is None


def colliding_models():
    """Ids have 32 bits, so two of about 80,000 models share one."""
    seen = {}
    for seed in itertools.count():
        data = file.pack("classic", {}, {"seed": seed})
        if (other := seen.setdefault(file.stated_id(data), data)) is not data:
            return Model.from_bytes(other), Model.from_bytes(data)


def test_a_model_with_the_same_id_is_neither_called_damaged_nor_replaced(tmp_path):
    first, second = colliding_models()
    leave_copy(first, tmp_path)
    for replace in (False, True):
        with pytest.raises(PcaCodecError, match="is another model") as error:
            leave_copy(second, tmp_path, replace)
        assert "damaged" not in str(error.value).replace(str(tmp_path), "")
    assert [Model.load(path) for path in tmp_path.iterdir()] == [first]
