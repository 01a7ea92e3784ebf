"""Advice: a small network looks at what is decoded around a block, and revises the odds of its choices."""
