"""Arrays as images: their axes, their sample types, and how far two of them differ."""
