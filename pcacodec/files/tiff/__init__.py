"""TIFF, directory by directory: so OME, ImageJ and tifffile descriptions stay true without being understood."""
