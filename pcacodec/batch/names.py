"""The names of outputs."""

from pathlib import PurePath

from pcacodec.files.formats import SUFFIXES

PCA = ".pca"
FALLBACKS = (".png", ".tif")  # TIFF holds every image


def encoded_names(name: str) -> list[str]:
    return [name + PCA]


def decoded_names(name: str, suffix: str | None) -> list[str]:
    """The source's own name if its format adds no loss, then names for formats that may hold what it cannot."""
    name = name[: -len(PCA)] if name.lower().endswith(PCA) else name
    own_suffix = PurePath(name).suffix.lower()
    own = SUFFIXES.get(own_suffix)
    if suffix is not None:
        is_same = own_suffix == suffix or (own is SUFFIXES[suffix] and own.name != "PNM")
        return [name if is_same else name + suffix]
    if own is None or own.lossy:
        return [name + fallback for fallback in FALLBACKS]
    if own.name in ("TIFF", "NPY"):
        return [name]
    return [name, *(name + fallback for fallback in FALLBACKS if SUFFIXES[fallback] is not own)]
