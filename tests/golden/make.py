"""Add the golden files that the open format lacks: python -m tests.golden.make [PREFIX...]

A file that exists is never made again, as the point of it is that old bytes still decode.
"""

import json
import sys

import pcacodec
from tests.cases import CASES, encoded
from tests.golden import FOLDER, HASHES, digest

OPEN_FORMAT = FOLDER / "format2"


def main(prefixes):
    OPEN_FORMAT.mkdir(exist_ok=True)
    record = OPEN_FORMAT / HASHES
    hashes = json.loads(record.read_text()) if record.exists() else {}
    for name in CASES:
        path = OPEN_FORMAT / f"{name}.pca"
        if name.startswith(prefixes) and not path.exists():
            data, model = encoded(name)
            if model is not None:
                model.save(OPEN_FORMAT / f"{model.id}.pcam")
            path.write_bytes(data)
            hashes[path.name] = digest(pcacodec.decode(path))
            print(f"{path.name}: {len(data)} bytes")
    record.write_text(json.dumps(hashes, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    main(tuple(sys.argv[1:]) or ("",))
