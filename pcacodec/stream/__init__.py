"""Everything between an array and the tile coders: the .pca container, sample types and rate targets."""
