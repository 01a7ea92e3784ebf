"""The classic coder: one network, bits in proportion to log variance, fixed-length codes (docs/format/classic.md)."""
