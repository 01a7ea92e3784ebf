"""From a tile's bytes to its samples. The encoder runs the same code, so the two cannot drift apart."""
