"""Add the golden files that are missing: python -m tests.golden.make [PREFIX...]

A file that exists is never made again, as the point of it is that old bytes still decode.
"""

import hashlib
import json
import sys
from pathlib import Path

import pcacodec
from tests.cases import CASES, encoded

FOLDER = Path(__file__).parent
HASHES = FOLDER / "hashes.json"


def digest(image):
    return hashlib.sha256(f"{image.dtype.str}{image.shape}".encode() + image.tobytes()).hexdigest()[:32]


def main(prefixes):
    hashes = json.loads(HASHES.read_text()) if HASHES.exists() else {}
    for name in CASES:
        path = FOLDER / f"{name}.pca"
        if name.startswith(prefixes) and not path.exists():
            data, model = encoded(name)
            if model is not None:
                model.save(FOLDER / f"{model.id}.pcam")
            path.write_bytes(data)
            hashes[path.name] = digest(pcacodec.decode(path))
            print(f"{path.name}: {len(data)} bytes")
    HASHES.write_text(json.dumps(hashes, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    main(tuple(sys.argv[1:]) or ("",))
