"""The exact coder, lossless or within a bound. docs/format/exact.md specifies it."""
