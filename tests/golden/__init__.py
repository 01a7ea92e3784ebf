"""Files that must always decode alike, in a folder for each format. A released format's folder never changes.

At the top are arrays, known by their samples. Those in kept/ keep a source, and those in packs/ a folder; they are
known by what comes back. Those in invalid/ must never decode.
"""

import gzip
import hashlib
import io
import json
import zipfile
from pathlib import Path

import imagecodecs
import tifffile

FOLDER = Path(__file__).parent
HASHES = "hashes.json"
SEGMENT_LISTS = (273, 279, 324, 325)


def short_hash(data):
    return hashlib.sha256(data).hexdigest()[:32]


def digest(image):
    return short_hash(f"{image.dtype.str}{image.shape}".encode() + image.tobytes())


def without_compression(data):
    """All that a file must keep when its samples are compressed afresh, as other libraries read it."""
    if data.startswith(b"\x1f\x8b"):
        return data[:10] + without_compression(gzip.decompress(data))
    if data.startswith(b"PK"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        return b"".join(name.encode() + archive.read(name) for name in archive.namelist())
    if data.startswith(b"\x89PNG") and b"acTL" not in data:
        first = end = data.index(b"IDAT") - 4
        while data[end + 4 : end + 8] == b"IDAT":
            end += 12 + int.from_bytes(data[end : end + 4])
        return data[:first] + imagecodecs.png_decode(data).tobytes() + data[end:]
    if data.startswith((b"II", b"MM")):
        tiff = tifffile.TiffFile(io.BytesIO(data))
        pages = [each.aspage() for page in tiff.pages for each in (page, *(page.aspage().pages or ()))]
        if {page.compression for page in pages} - {1, 7}:
            tags = [tag for page in pages for tag in page.tags if tag.code not in SEGMENT_LISTS]
            values = [data[tag.valueoffset : tag.valueoffset + tag.valuebytecount] for tag in tags]
            return b"".join([*values, *(page.asarray().tobytes() for page in pages)])
    return data


def file_digest(data):
    return short_hash(without_compression(data))


def folder_digest(entries):
    """Of each name, permissions, time, and a file's bytes or a link's target."""
    return short_hash(repr(sorted((*stamp, file_digest(content)) for *stamp, content in entries)).encode())


def recorded_hashes(kind="."):
    """The digest of each valid file of a kind, by its path."""
    return {
        hashes.with_name(name): value
        for hashes in sorted(FOLDER.glob(f"format*/{kind}/{HASHES}"))
        for name, value in json.loads(hashes.read_text()).items()
    }
