"""Kept sources and packs against the reference decoder."""

import pytest

import pcacodec
from tests.golden import file_digest, without_compression
from tests.golden.restoring import reference_models, restored, unpacked, unpacked_plainly
from tests.reference import container, pack, sources
from tests.sources import PACKS, SOURCES, kept, packed


@pytest.mark.parametrize("name", SOURCES)
def test_both_decoders_give_the_source(name):
    expected = restored(kept(name))
    assert without_compression(sources.restore(kept(name), reference_models())) == without_compression(expected)
    assert (file_digest(expected) == file_digest(SOURCES[name]())) == ("lossy" not in name)


@pytest.mark.parametrize("name", PACKS)
def test_both_decoders_give_the_folder(name):
    assert unpacked(packed(name)) == unpacked_plainly(packed(name))


def test_sources_cover_the_recipes(monkeypatch):
    arrays, read_stored = [], sources.read_stored
    monkeypatch.setattr(sources, "read_stored", lambda *given: arrays.append(read_stored(*given)) or arrays[-1])
    roles = set()
    for name in SOURCES:
        _, parts = container.read_parts(kept(name))
        roles |= {role for role, _, _ in parts}
        recipes = {"bytes": [b""], "jpeg": [b"\1", b"\3"], "png": [b"\2"], "archive": [b"\4"]}
        kind = name.replace(".", "-").split("-")[0]
        assert container.plain_bytes(parts, 4)[:1] in recipes.get(kind, [b"\3"]), name
        assert (kind == "afresh") <= (pcacodec.info(kept(name))["fate"] != "byte for byte"), name
        if kind in ("spans", "afresh"):
            sources.restore(kept(name), reference_models())
    assert roles == set(range(6))
    fields = ["compressed", "tiled", "framed", *sources.PACKING.split()]
    assert [field for field in fields if not any(getattr(array, field) for array in arrays)] == []


def test_packs_cover_the_kinds_of_entry():
    assert {entry.kind for name in PACKS for entry in pack.read_entries(packed(name))} == set(range(6))
