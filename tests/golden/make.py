"""Add the golden files that the newest format lacks: python -m tests.golden.make

A file that exists is never made again, as the point of it is that old bytes still decode.
"""

import json

import pcacodec
from pcacodec.format.signature import VERSION
from tests.cases import CASES, encoded
from tests.golden import FOLDER, HASHES, digest, file_digest
from tests.golden.restoring import restored, unpacked
from tests.sources import PACKS, SOURCES, kept, packed

NEWEST = FOLDER / f"format{VERSION}"


def add(folder, names, make, digest_of):
    folder.mkdir(exist_ok=True)
    record = folder / HASHES
    hashes = json.loads(record.read_text()) if record.exists() else {}
    for name in names:
        if not (path := folder / f"{name}.pca").exists():
            path.write_bytes(make(name))
            hashes[path.name] = digest_of(path)
            print(path.relative_to(FOLDER))
    record.write_text(json.dumps(hashes, indent=1, sort_keys=True) + "\n")


def with_its_model(name):
    data, model = encoded(name)
    if model is not None:
        model.save(NEWEST / f"{model.id}.pcam")
    return data


if __name__ == "__main__":
    add(NEWEST, CASES, with_its_model, lambda path: digest(pcacodec.decode(path)))
    add(NEWEST / "kept", SOURCES, kept, lambda path: file_digest(restored(path.read_bytes())))
    add(NEWEST / "packs", PACKS, packed, lambda path: unpacked(path.read_bytes()))
