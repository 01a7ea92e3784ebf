import functools
import json
import os
import subprocess
import sys

import pytest

import pcacodec
from pcacodec.model import BUILTIN_FOLDER
from tests.cases import CASES, encoded
from tests.golden.make import FOLDER, HASHES, digest
from tests.images import same_bits
from tests.reference import container as reference

GOLDEN = json.loads(HASHES.read_text())


@functools.cache
def builtin_arrays():
    return dict(reference.read_model(path.read_bytes()) for path in BUILTIN_FOLDER.glob("*.pcam"))


@pytest.mark.parametrize("name", CASES)
def test_reference_decoder_agrees(name):
    data, model = encoded(name)
    models = dict([reference.read_model(model.to_bytes())]) if model else builtin_arrays()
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
    assert types == set(reference.TYPES)
    assert {layer.mapping for layer in layers} == set(range(6))
    assert {layer.parameter for layer in layers if layer.coder == 2} == set(range(5))
    assert any(layer.corrections for layer in layers)
    assert {layer.overlay[0] for layer in layers if layer.overlay} >= {0, 3}


@pytest.mark.parametrize("name", GOLDEN)
def test_golden_file_still_decodes(name):
    assert digest(pcacodec.decode(FOLDER / name)) == GOLDEN[name]


def test_every_golden_file_has_a_hash():
    assert {path.name for path in FOLDER.glob("*.pca")} == set(GOLDEN)


def test_a_generic_processor_gives_the_same_samples(tmp_path):
    expected = []
    for name in CASES:
        data, model = encoded(name)
        (tmp_path / name).write_bytes(data)
        if model:
            model.save(tmp_path / f"{model.id}.pcam")
        expected.append(digest(pcacodec.decode(data, model=model)))
    script = (
        "import sys, pcacodec, tests.golden.make as g; print(*(g.digest(pcacodec.decode(p)) for p in sys.argv[1:]))"
    )
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", script, *(tmp_path / name for name in CASES)]
    assert subprocess.check_output(command, env=environment, text=True).split() == expected
