"""The syntax of a tile: what stands between its samples and a coder's payload."""
