"""What the encoder chooses for each plane. Decoding needs none of it."""
