"""The JPEG coder: a JPEG's coefficients in fewer bytes, and the same bits back. See docs/format/jpeg.md."""
