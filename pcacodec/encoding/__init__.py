"""From samples to a .pca file: what stays exact, at which step the rest is coded, and by which coder."""
