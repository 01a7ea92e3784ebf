"""TIFF of any dialect, directory by directory: descriptions stay true without being understood."""
