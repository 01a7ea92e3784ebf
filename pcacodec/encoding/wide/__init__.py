"""Layers of floats and long integers: what their samples are made of, and the numbers that stand for them."""
