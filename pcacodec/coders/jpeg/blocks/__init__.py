"""Coding a plane of blocks, LANES at a time: a small network gives each coefficient's distribution."""
