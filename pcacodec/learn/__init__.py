"""Ways to learn principal components: arrays in, arrays out."""
