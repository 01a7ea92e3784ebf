"""An image codec built on Sanger networks."""

import importlib
from typing import TYPE_CHECKING, Any

from pcacodec.errors import PcaCodecError
from pcacodec.forks import guard_forks as _guard_forks
from pcacodec.plugins import register_with_pillow as _register_with_pillow

if TYPE_CHECKING:
    from pcacodec.decoding.decode import decode, verify
    from pcacodec.decoding.file import decode_file
    from pcacodec.decoding.info import info, metadata
    from pcacodec.decoding.lazy import open as open
    from pcacodec.encoding.encode import encode
    from pcacodec.encoding.file import encode_file
    from pcacodec.model import Model
    from pcacodec.training import train

# Without `open`, which would hide the built-in one from `from pcacodec import *`.
__all__ = [
    "Model",
    "PcaCodecError",
    "decode",
    "decode_file",
    "encode",
    "encode_file",
    "info",
    "metadata",
    "train",
    "verify",
]
__version__ = "2.0.0"

# Each name is imported when it is first used, which keeps numpy and numba out of `import pcacodec`.
_HOMES = {
    "Model": "model",
    "decode": "decoding.decode",
    "decode_file": "decoding.file",
    "encode": "encoding.encode",
    "encode_file": "encoding.file",
    "info": "decoding.info",
    "metadata": "decoding.info",
    "open": "decoding.lazy",
    "train": "training",
    "verify": "decoding.decode",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pcacodec' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"pcacodec.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})


_guard_forks()
_register_with_pillow()
