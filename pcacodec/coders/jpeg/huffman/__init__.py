"""A scan's Huffman-coded bytes to coefficients and back, as ITU-T T.81 defines them."""
