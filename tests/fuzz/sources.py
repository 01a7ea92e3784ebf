"""The readers of source files. Under `lossless` none may be refused, and each must come back as it was promised."""

import pcacodec
from pcacodec.format.container import Container
from pcacodec.format.parts import Role
from tests.fuzz.edits import mutated
from tests.golden.restoring import encoded_file, restored


def seeds():
    from tests.sources import SOURCES

    return [(name, make()) for name, make in SOURCES.items() if "lossy" not in name]


def run_case(seed, rng):
    name, data = seed
    start = rng.choice((0, rng.randrange(min(len(data), 400)), rng.randrange(len(data))))
    rest = mutated(data[start:], rng)
    if rng.random() < 0.7:  # the same length, so that offsets stay within the file
        rest = rest[: len(data) - start] + data[start + len(rest) :]
    data = data[:start] + rest
    try:
        kept = encoded_file(name, data, lossless=True, effort="fast", threads=1)
        assert restored(kept) == data or pcacodec.info(kept)["fate"] == "afresh"
    except pcacodec.PcaCodecError as error:
        raise AssertionError(f"{name} was refused") from error
    return "taken apart" if Container(kept).part(Role.RECIPE) else "kept as bytes"
