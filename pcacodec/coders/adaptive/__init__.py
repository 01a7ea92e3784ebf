"""The adaptive coder: many Sanger networks compete for each block (docs/format/adaptive.md)."""
