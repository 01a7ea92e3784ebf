"""The wide coder, for numbers of up to 53 significant bits: floats and long integers (docs/format/floats.md)."""
