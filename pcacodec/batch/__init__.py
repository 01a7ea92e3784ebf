"""Running one operation on many files, here or on a cluster."""
