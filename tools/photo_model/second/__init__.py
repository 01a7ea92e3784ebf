"""Makes photo-2: what the best effort adds to photo-1."""
