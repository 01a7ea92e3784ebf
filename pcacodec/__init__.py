"""An image codec built on Sanger networks."""

import importlib
from typing import TYPE_CHECKING, Any

from pcacodec.errors import PcaCodecError
from pcacodec.forks import guard_forks as _guard_forks
from pcacodec.plugins import register_with_pillow as _register_with_pillow

if TYPE_CHECKING:
    from pcacodec.decoding.decode import decode, verify
    from pcacodec.decoding.info import info, metadata
    from pcacodec.encoding.encode import encode
    from pcacodec.model import Model
    from pcacodec.training import train

__all__ = ["Model", "PcaCodecError", "decode", "encode", "info", "metadata", "train", "verify"]
__version__ = "1.0.0"

# Each name is imported when it is first used, which keeps numpy and numba out of `import pcacodec`.
_HOMES = {
    "Model": "model",
    "decode": "decoding.decode",
    "encode": "encoding.encode",
    "info": "decoding.info",
    "metadata": "decoding.info",
    "train": "training",
    "verify": "decoding.decode",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pcacodec' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"pcacodec.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


_guard_forks()
_register_with_pillow()
