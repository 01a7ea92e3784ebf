import hashlib

import pytest

import pcacodec
from pcacodec.errors import DamagedFileError
from pcacodec.model import BUILTIN_FOLDER
from tests.golden import FOLDER, digest, file_digest, recorded_hashes
from tests.golden.restoring import reference_models, restored, unpacked, unpacked_plainly
from tests.reference import container as reference
from tests.reference import sources

GOLDEN, KEPT, PACKS = map(recorded_hashes, (".", "kept", "packs"))
PACKAGE = BUILTIN_FOLDER.parents[1]
RELEASED_WEIGHTS = {
    "model/builtin/photo-1.pcam": "5c8c9f636d5d4d22622b682becc4f7c5",
    "model/builtin/photo-2.pcam": "b5cc7cc63f9aec3b41eb4ee36bda8361",
    "coders/exact/builtin/fast.npz": "36cf5bd400fc082002549fb59a5d5213",
    "coders/exact/builtin/default.npz": "f9c833e67c19c8a74f51c55f5312dd4b",
    "coders/exact/builtin/best.npz": "b48aff1d7726ee62336f8ef915971742",
    "coders/drawn/builtin.npz": "a593d4776155e53d1df82af4076d2212",
    "coders/exact/builtin/brisk.npz": "532e0b477840b96d5d0360a639d2eddb",
    "coders/exact/builtin/guided-best.npz": "8022cc353f9e8ffa6a535b6f58dfd8a8",
    "coders/exact/builtin/guided-default.npz": "f4c6a802ac3bd3cc791160c6aed7fa09",
    "coders/exact/builtin/guided-fast.npz": "1d3ada0f211bf5e09ed19ae0aa9483d8",
    "coders/jpeg/builtin/best.npz": "a59a835e26f4c178b2b703f95b2e0029",
    "coders/jpeg/builtin/common.npz": "8ba7aae94faa6054897259d2a22a131e",
    "coders/jpeg/builtin/default.npz": "9b9a42ae360efcfddba3adfac39e53dd",
    "coders/jpeg/builtin/fast.npz": "dd75132876c462acc711203f0aa22010",
    "coders/jpeg/builtin/primer.bin": "6c82af59cbc781b6a6ed004a6905c817",
}


def short_name(path):
    return path.relative_to(FOLDER).as_posix()


@pytest.mark.parametrize("path", GOLDEN, ids=short_name)
def test_a_golden_file_still_decodes(path):
    assert digest(pcacodec.decode(path)) == GOLDEN[path]


@pytest.mark.parametrize("path", GOLDEN, ids=short_name)
def test_the_reference_decoder_reads_a_golden_file(path):
    image, metadata = reference.decode(path.read_bytes(), reference_models())
    assert digest(image) == GOLDEN[path]
    assert pcacodec.metadata(path) == metadata


@pytest.mark.parametrize("path", KEPT, ids=short_name)
def test_both_decoders_still_restore_a_source(path):
    assert file_digest(restored(path.read_bytes())) == KEPT[path]
    assert file_digest(sources.restore(path.read_bytes(), reference_models())) == KEPT[path]


@pytest.mark.parametrize("path", PACKS, ids=short_name)
def test_both_decoders_still_unpack_a_pack(path):
    assert unpacked(path.read_bytes()) == unpacked_plainly(path.read_bytes()) == PACKS[path]


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/invalid/*.pca")), ids=short_name)
def test_an_invalid_file_is_still_refused(path):
    for read in (pcacodec.decode, pcacodec.verify):
        with pytest.raises(DamagedFileError):
            read(path)


def test_every_golden_file_has_a_hash():
    assert {path for path in FOLDER.rglob("*.pca") if path.parent.name != "invalid"} == {*GOLDEN, *KEPT, *PACKS}


@pytest.mark.parametrize("name", RELEASED_WEIGHTS)
def test_released_weights_never_change(name):
    assert hashlib.sha256((PACKAGE / name).read_bytes()).hexdigest()[:32] == RELEASED_WEIGHTS[name]


def test_all_built_in_weights_are_pinned():
    found = {path for suffix in ("pcam", "npz", "bin") for path in PACKAGE.rglob(f"*.{suffix}")}
    assert found == {PACKAGE / name for name in RELEASED_WEIGHTS}
