"""Image files and their metadata."""

from pcacodec.files.find import find_images
from pcacodec.files.picture import Picture
from pcacodec.files.source import read_image
from pcacodec.files.writers import write_image

__all__ = ["Picture", "find_images", "read_image", "write_image"]
