"""Files that must always decode to the same samples, in a folder for each format. Those in invalid/ must never decode.

A released format's folder never changes. Release 1.0 wrote format1/.
"""

import hashlib
import json
from pathlib import Path

FOLDER = Path(__file__).parent
HASHES = "hashes.json"


def digest(image):
    return hashlib.sha256(f"{image.dtype.str}{image.shape}".encode() + image.tobytes()).hexdigest()[:32]


def recorded_hashes():
    """The digest of each valid file's samples, by its path."""
    return {
        hashes.with_name(name): value
        for hashes in sorted(FOLDER.glob(f"*/{HASHES}"))
        for name, value in json.loads(hashes.read_text()).items()
    }
