"""Files that keep their source: the directory, the recipe, and the readers that are given what it makes."""

import contextlib

import pcacodec
from pcacodec.format.container import Container
from pcacodec.format.parts import Directory, Role, write_directory
from pcacodec.format.signature import PARTS
from tests.fuzz.edits import MAX_BYTES, mutated, mutated_file, parts_of, sealed
from tests.reference.container import packed_bytes


def seeds():
    from tests.sources import SOURCES, kept

    return [kept(name) for name in SOURCES]


def with_other_bytes(data, rng):
    """Damage inside the packed recipe or remainder, where a change of the file's bytes would seldom get."""
    file, (_, *blocks) = Container(data), parts_of(data)
    parts = list(file.parts)
    part = rng.choice([part for part in parts if part.role >= Role.RECIPE and part.size])
    plain = mutated(packed_bytes(bytes(blocks[part.first_block]), part.size), rng) or b"\0"
    blocks[part.first_block], parts[parts.index(part)] = plain, part._replace(size=len(plain))
    return sealed(PARTS + write_directory(Directory(parts, file.origin, None)), *blocks)


def run_case(data, rng):
    data = rng.choice((with_other_bytes, mutated_file))(data, rng)
    for read in (pcacodec.decode, pcacodec.metadata):
        with contextlib.suppress(pcacodec.PcaCodecError):
            read(data, max_bytes=MAX_BYTES)
    pcacodec.info(data)
    pcacodec.verify(data, max_bytes=MAX_BYTES, threads=1)
    return "restored"
