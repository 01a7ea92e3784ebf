"""What an adaptive model holds: the format's fixed numbers, its arrays, and their layout for kernels."""
