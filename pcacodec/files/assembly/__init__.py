"""Putting a source file together again from its parts. No reader library is needed: see docs/format/sources.md."""

from pcacodec.files.assembly.parts import Parts
from pcacodec.files.assembly.recipes import assemble, hollow, largest_size, rehearse

__all__ = ["Parts", "assemble", "hollow", "largest_size", "rehearse"]
