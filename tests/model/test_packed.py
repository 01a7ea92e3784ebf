import hashlib
import json
import pickle
import struct
import tracemalloc

import numpy as np
import pytest

import pcacodec
from pcacodec import Model
from pcacodec.coders import dictionary
from pcacodec.errors import DamagedModelError
from pcacodec.model import builtin_model
from pcacodec.model.changes import Change, Term
from tests.images import changed_model, photo
from tests.reference.model import read_model

SPLITS = "adaptive.0.splits"


def forged(arrays=(), terms=b"", length=None, **directory):
    """A packed model whose hash is right, whatever it says."""
    usual = {"coder": "adaptive", "base": builtin_model().to_bytes()[8:40].hex(), "notes": {}, "dropped": []}
    text = json.dumps(usual | {"arrays": arrays} | directory).encode()
    body = struct.pack("<II", len(text), len(terms) if length is None else length) + dictionary.pack(text + terms)
    return b"PCAM\2\0\0\0" + hashlib.sha256(body).digest() + body


def test_a_model_without_changes_is_tiny_and_codes_as_the_built_in_one():
    model = Model.from_changes({})
    assert model.size < 200 and model.arrays.keys() == builtin_model().arrays.keys()
    decoded = pcacodec.decode(pcacodec.encode(photo(), model=model, embed_model=True, step=9))
    np.testing.assert_array_equal(decoded, pcacodec.decode(pcacodec.encode(photo(), step=9)))


def test_it_comes_back_from_its_file_and_a_pickle_as_the_plain_reader_reads_it(tmp_path):
    model = changed_model()
    model.save(tmp_path / "m.pcam")
    model_id, expected = read_model(model.to_bytes())
    for copy in (Model.load(tmp_path / "m.pcam"), pickle.loads(pickle.dumps(model))):
        assert (copy, copy.id, copy.size) == (model, model_id, (tmp_path / "m.pcam").stat().st_size)
        assert copy.arrays.keys() == expected.keys() != builtin_model().arrays.keys()
        for name, array in copy.arrays.items():
            assert array.tobytes() == expected[name].tobytes() and not array.flags.writeable


def test_terms_are_repeated_summed_and_clamped():
    base = builtin_model().arrays[SPLITS]
    terms = Term(100, np.array([[[2, -2, 0, 1]]])), Term(1, np.arange(3).reshape(3, 1, 1))
    model = Model.from_changes({"new": Change(base.dtype, (3, 5, 4), SPLITS, terms)})
    expected = base[:3, :5] + np.array([200, -200, 0, 100]) + np.arange(3)[:, None, None]
    np.testing.assert_array_equal(model.arrays["new"], expected.clip(0, 255))


@pytest.mark.parametrize("kind", ["u1", "i1", "u2", "i2", "u4", "i4", "f2", "f4"])
@pytest.mark.parametrize("shape", [(), (0, 3), (7, 40)])
def test_an_array_of_any_bits_comes_back(kind, shape):
    size = np.zeros(shape, kind).nbytes
    array = np.frombuffer((b"\0\0\0\x80\xff\xff\xff\x7f" + np.random.default_rng(0).bytes(size))[:size], kind)
    model = Model.from_changes({"a": Change.of(array.reshape(shape))})
    for arrays in (model.arrays, read_model(model.to_bytes())[1]):
        assert (arrays["a"].tobytes(), arrays["a"].shape, arrays["a"].dtype) == (array.tobytes(), shape, kind)


def test_all_damage_is_noticed():
    data = Model.from_changes({"a": Change.of(np.arange(9, dtype="u1"))}).to_bytes()
    flips = [data[:i] + bytes([data[i] ^ 1 << bit]) + data[i + 1 :] for i in range(len(data)) for bit in range(8)]
    for damaged in [*flips, *(data[:length] for length in range(len(data))), data + b"\0"]:
        with pytest.raises(DamagedModelError):
            Model.from_bytes(damaged)


def test_an_unknown_base_is_named():
    assert Model.from_bytes(forged([["a", "u1", [2], None, [[1, "u1", [1]]]]], b"\7")).arrays["a"].tolist() == [7, 7]
    with pytest.raises(DamagedModelError, match=r"newer pcacodec.*abababab"):
        Model.from_bytes(forged(base="ab" * 32))


@pytest.mark.parametrize(
    "claims",
    [
        {"length": 2**32 - 1},
        {"terms": b"\0"},
        {"base": None},
        {"dropped": [[]]},
        {"coder": "jpeg"},
        {"arrays": [["a", "u1", [2**20, 2**20], None, []]]},
        {"arrays": [[f"{n}", "f4", [2**23], None, []] for n in range(1000)]},
        {"arrays": [["a", "u1", [1], None, []]] * 2},
        {"arrays": [["a", "u8", [1], None, []]]},
        {"arrays": [["a", "u1", [1], "nothing", []]]},
        {"arrays": [["a", "i1", [1, 1, 1], SPLITS, []]]},
        {"arrays": [["a", "u1", [16, 1, 1], SPLITS, []]]},
        {"arrays": [["a", "u1", [1], None, [[1, "u1", [1]]]]]},
        {"arrays": [["a", "u1", [3], None, [[1, "u1", [2]]]]], "terms": bytes(2)},
        {"arrays": [["a", "u1", [1], None, [[2**62, "u1", [1]]]]], "terms": bytes(1)},
        {"arrays": [["a", "u1", [1], None, [[1, "u8", [1]]]]], "terms": bytes(8)},
        {"arrays": [["a", "u1", [1], None, [[1, "u1", [1]]] * 9]], "terms": bytes(9)},
    ],
)
def test_false_claims_are_refused_before_they_take_memory(claims):
    data = forged(**claims)
    tracemalloc.start()
    try:
        with pytest.raises(DamagedModelError, match="is damaged"):
            Model.from_bytes(data)
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()
