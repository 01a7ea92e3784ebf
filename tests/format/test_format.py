import pytest

import pcacodec
from tests.cases import CASES, encoded
from tests.golden import digest, recorded_hashes
from tests.golden.restoring import reference_models
from tests.images import same_bits
from tests.processes import run_python
from tests.reference import container as reference


@pytest.mark.parametrize("name", CASES)
def test_reference_decoder_agrees(name):
    data, model = encoded(name)
    models = dict([reference.read_model(model.to_bytes())]) if model else reference_models()
    image, metadata = reference.decode(data, models)
    assert same_bits(pcacodec.decode(data, model=model), image)
    assert pcacodec.metadata(data) == metadata


def test_cases_cover_the_format():
    layers, types = [], set()
    for name in CASES:
        head, _, _, tiles = reference.read_file(encoded(name)[0])
        types.add(head.type.str[1:])
        fields = reference.Fields(tiles[0])
        parts = [fields.chunk(), fields.rest()] if head.exact else [fields.rest()]
        layers += [reference.read_layer(part, head.working) for part in parts]
        assert pcacodec.info(encoded(name)[0])["coder"] == name.split("-")[0], name
        assert all(layers[-1].payload[0] & bit for word, bit in [("dealt", 16), ("favours", 32)] if word in name), name
        assert "brisk" not in name or layers[-1].payload[0] == 7, name
        last = reference.Fields(tiles[-1])
        last.take(last.number() if head.exact else 0)
        layer = reference.read_layer(last.rest(), head.working)
        assert ("guided" not in name or layer.guide) and ("moved" not in name or layer.moves), name
        assert "relief" not in name or layer.parameter, name
        assert ("eye" in name) == (layer.viewing >= 16) and ("hems" not in name or layer.viewing), name
    assert types == set(reference.TYPES)
    assert {layer.mapping for layer in layers} == set(range(7))
    assert {layer.parameter for layer in layers if layer.coder == 2} == set(range(5))
    assert {layer.coder for layer in layers if layer.corrections} == {0, 1, 4}
    assert {(layer.coder, layer.mapping) for layer in layers if layer.levelling} >= {(0, 0), (1, 2), (1, 3), (4, 6)}
    assert {layer.overlay[0] for layer in layers if layer.overlay} >= {0, 3, 4, 6}


def test_a_generic_processor_gives_the_same_samples(tmp_path):
    """Of the golden files and of fresh ones."""
    expected = recorded_hashes()
    for name in CASES:
        data, model = encoded(name)
        (tmp_path / name).write_bytes(data)
        if model:
            model.save(tmp_path / f"{model.id}.pcam")
        expected[tmp_path / name] = digest(pcacodec.decode(data, model=model))
    script = "import sys, pcacodec, tests.golden as g; print(*(g.digest(pcacodec.decode(p)) for p in sys.argv[1:]))"
    assert run_python(script, *expected, NUMBA_CPU_NAME="generic").split() == list(expected.values())
