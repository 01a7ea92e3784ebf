"""The syntax of a .pca file, down to its tiles (docs/format/container.md)."""
