"""Plug-ins for Pillow, zarr and numcodecs.

Pillow has no entry points, so `import pcacodec` registers the format here. Importing Pillow for that would slow the
start of every program and command that never uses it, so this waits until something else imports it.
"""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

FORMAT = "PCA"
_PILLOW = "PIL.Image"


def register_with_pillow() -> None:
    if _PILLOW in sys.modules:
        _register(importlib.import_module(_PILLOW))
    else:
        sys.meta_path.insert(0, _PillowFinder())


def _register(image: ModuleType) -> None:
    def plugin() -> ModuleType:
        return importlib.import_module("pcacodec.plugins.pillow")

    def accept(start: bytes) -> bool:
        return len(start) >= 2 and start[0] == 0x9C and start[1] >> 4 == 0xA  # format.header.is_pca, without numpy

    image.register_open(FORMAT, lambda *arguments: plugin().PcaImageFile(*arguments), accept)
    image.register_save(FORMAT, lambda *arguments: plugin().save(*arguments, every_frame=False))
    image.register_save_all(FORMAT, lambda *arguments: plugin().save(*arguments, every_frame=True))
    image.register_extension(FORMAT, ".pca")
    image.register_mime(FORMAT, "image/x-pcacodec")


class _PillowFinder:
    """Lets the usual finders find Pillow, and wraps its loader."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name == _PILLOW:
            for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
                if spec := finder.find_spec(name, path, target):
                    spec.loader = _PillowLoader(spec.loader)  # type: ignore[assignment]
                    return spec
        return None


class _PillowLoader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _register(module)
