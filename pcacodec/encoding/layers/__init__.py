"""A tile's samples to a layer: each coder's way, and the choice between them."""
