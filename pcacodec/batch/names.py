"""The names in an archive. A coded file has .pca added to its name, and every other file keeps its own."""

from pathlib import PurePath

from pcacodec.atomic import PARTIAL_NAME
from pcacodec.files.find import is_attribute_file
from pcacodec.files.formats import SUFFIXES
from pcacodec.model.finding import COPY_NAME

PCA = ".pca"
FALLBACKS = (".png", ".tif")  # TIFF holds every image


def is_coded(name: str) -> bool:
    return name.lower().endswith(PCA) and not is_attribute_file(name)


def is_housekeeping(name: str) -> bool:
    """A model's copy, or what a killed run left: it belongs to the archive, and not to the folder that went into it."""
    last = name.rpartition("/")[2]
    return bool(COPY_NAME.fullmatch(last) or PARTIAL_NAME.fullmatch(last))


def is_reserved(name: str) -> bool:
    """Whether a plain copy would be taken for one of the archive's own files. Such a file is wrapped in a .pca."""
    return is_coded(name) or is_housekeeping(name)


def source_name(name: str) -> str:
    return name[: -len(PCA)] if name.lower().endswith(PCA) else name


def converted_names(name: str, suffix: str | None) -> tuple[str, ...]:
    """For an image written anew: its source's name if that format adds no loss, then formats that may hold more."""
    own_suffix = PurePath(name).suffix.lower()
    own = SUFFIXES.get(own_suffix)
    if suffix is not None:
        is_same = own_suffix == suffix or (own is SUFFIXES[suffix] and own.name != "PNM")
        return (name if is_same else name + suffix,)
    if own is None or own.lossy:
        return tuple(name + fallback for fallback in FALLBACKS)
    if own.name in ("TIFF", "NPY"):
        return (name,)
    return (name, *(name + fallback for fallback in FALLBACKS if SUFFIXES[fallback] is not own))
