"""Plug-ins for Pillow, zarr and numcodecs."""
