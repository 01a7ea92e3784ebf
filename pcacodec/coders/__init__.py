"""The coders: each turns one tile of samples into bytes and back."""
