"""The JPEG coder. A damaged JPEG must come back exactly, and a damaged payload must give its blobs or an error."""

from pcacodec.coders.jpeg.decoder import decode_jpegs
from pcacodec.coders.jpeg.encoder import encode_jpegs
from pcacodec.coders.jpeg.payload import EFFORTS, coded_sizes, read_payload, write_payload
from pcacodec.errors import PcaCodecError
from tests.coders.jpeg.samples import tiles, whole_jpegs
from tests.fuzz.edits import MAX_BYTES, mutated


def damaged_jpeg(blob, rng):
    """Half of the time, only a header is changed, since headers steer the kernels."""
    headers = [
        at for at in range(len(blob) - 16) if blob[at] == 0xFF and blob[at + 1] in b"\xc0\xc1\xc2\xc4\xda\xdb\xdd"
    ]
    if rng.random() < 0.5 or not headers:
        start = rng.randrange(len(blob))
        return blob[:start] + mutated(blob[start:], rng)
    blob = bytearray(blob)
    for _ in range(rng.choice((1, 1, 2, 5))):
        blob[rng.choice(headers) + rng.randrange(1, 16)] = rng.choice(
            (0, 1, 2, 3, 15, 17, 63, 68, 194, rng.randrange(256))
        )
    return bytes(blob)


def damaged_payload(payload, rng):
    """Half of the time the damage is inside the packed fields, where a change of bytes would seldom get."""
    if rng.random() < 0.5:
        start = rng.choice((0, rng.randrange(len(payload))))
        return payload[:start] + mutated(payload[start:], rng)
    parts = read_payload(payload, MAX_BYTES)
    first, *others = parts.skeletons
    data = damaged_jpeg(first.data, rng).ljust(len(first.data))
    spans = [span._replace(quirks=mutated(span.quirks, rng)) for span in first.spans]
    streams = [mutated(stream, rng) if rng.random() < 0.3 else stream for stream in parts.streams]
    return write_payload(
        parts._replace(skeletons=[first._replace(data=data, spans=spans), *others], streams=streams), 0
    )


def seeds():
    return [tiles(16, 16), *((b"", [blob]) for blob in whole_jpegs().values()), (b"", [*whole_jpegs().values()][:2])]


def run_case(seed, rng):
    (tables, blobs), effort = seed, rng.choice(EFFORTS)
    if rng.random() < 0.6:
        blobs = [damaged_jpeg(blob, rng) for blob in blobs]
        try:
            payload = encode_jpegs(blobs, effort, 1, mutated(tables, rng))
            assert decode_jpegs(payload, 1) == blobs
        except PcaCodecError as error:
            raise AssertionError("any bytes must come back") from error
        return "coded" if any(coded_sizes(payload)) else "kept as bytes"
    assert decode_jpegs(damaged_payload(encode_jpegs(blobs, effort, 1, tables), rng), 1, MAX_BYTES) == blobs
    return "unharmed"
