"""TIFF, directory by directory: so OME, ImageJ and tifffile descriptions stay true without being understood."""

from pcacodec.files.tiff.read import read_tiff
from pcacodec.files.tiff.write import write_tiff

__all__ = ["read_tiff", "write_tiff"]
