"""The decorators that compile kernels, and the cache that keeps their machine code between runs."""

import contextlib
import functools
import hashlib
import logging
import os
import pickle
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite
import numba
import numpy as np
from numba.core import caching, serialize
from numba.core.codegen import get_host_cpu_features
from numba.core.runtime import rtsys
from numba.core.types.misc import unliteral

from pcacodec.kernels.compilers import KernelCompiler, RoutineCompiler

if numba.config.DISABLE_JIT:
    from pcacodec.errors import PcaCodecError

    raise PcaCodecError("NUMBA_DISABLE_JIT is set, but pcacodec's coders run only when compiled: unset it")

Function = TypeVar("Function", bound=Callable[..., Any])

# Of the processor that code is compiled for. numba keeps each processor's code apart in the cache.
HAS_WIDE_REGISTERS = "+avx512bw" in (
    get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES
)

_ROOT = Path(__file__).parent.parent.parent
_IMPORT = re.compile(rb"^from (pcacodec[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_CHECKSUM_SIZE = 4


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, may allocate, and is cached on disk."""
    dispatcher = numba.njit(**_OPTIONS, pipeline_class=KernelCompiler)(function)
    dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


def routine(function: Function) -> Function:
    """Compile a function that only kernels call. It counts no references, so it cannot allocate or return arrays."""
    return _for_kernels(function, forceinline=False)  # unless it is said, a routine takes this from its first caller


def inline(function: Function) -> Function:
    """Compile a small routine that is always merged into its caller."""
    return _for_kernels(function, forceinline=True)


def _for_kernels(function: Function, **options: bool) -> Function:
    options |= {"_nrt": False, "no_cpython_wrapper": True}
    dispatcher = numba.njit(**_OPTIONS, **options, pipeline_class=RoutineCompiler)(function)
    template = dispatcher.get_call_template
    # Left alone, numba compiles a copy for each constant that a caller passes.
    dispatcher.get_call_template = lambda arguments, named: template(tuple(map(unliteral, arguments)), named)
    return cast(Function, dispatcher)


@functools.cache
def _source_and_imports(module: str) -> tuple[bytes, list[str]]:
    stem = _ROOT.joinpath(*module.split("."))
    path = stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py")
    source = path.read_bytes() if path.is_file() else b""
    imports = []
    for parent, names in _IMPORT.findall(source):
        imports += [parent, *(parent + b"." + name for name in re.findall(rb"\b[a-z]\w*", names))]
    return source, [name.decode() for name in imports]


@functools.cache
def source_digest(module: str) -> str:
    """A hash of a module and all that it imports from the package: numba alone notices no edit to a callee."""
    sources: dict[str, bytes] = {}
    pending = [module]
    while pending:
        if (name := pending.pop()) not in sources:
            sources[name], imports = _source_and_imports(name)
            pending += imports
    settings = f"{numba.__version__} {llvmlite.__version__} {np.__version__} {numba.config.BOUNDSCHECK}".encode()
    return hashlib.sha256(b"\0".join([settings, *(sources[name] for name in sorted(sources))])).hexdigest()[:20]


class _Locator(caching._CacheLocator):
    """Keeps machine code in the user's cache folder, so that the install itself may be read-only."""

    def __init__(self, function: Callable[..., Any], path: str) -> None:
        self._py_file = path
        self._module = function.__module__

    @classmethod
    def from_function(cls, function: Callable[..., Any], path: str) -> "_Locator":
        return cls(function, path)

    def get_cache_path(self) -> str:
        folder = numba.config.CACHE_DIR or caching.AppDirs(appname="pcacodec", appauthor=False).user_cache_dir
        return os.fspath(Path(folder, source_digest(self._module)))

    def get_source_stamp(self) -> str:
        return source_digest(self._module)

    def get_disambiguator(self) -> str:
        return "0"


class _CacheFiles(caching.CompileResultCacheImpl):
    _locator_classes = (_Locator,)


class _CheckedFiles:
    """One file for each signature and processor, under a checksum: a flipped bit in machine code gives wrong samples.

    numba's own store has no checksum, and an index in which two processes can give one number to different code.
    """

    def __init__(self, folder: str, stem: str) -> None:
        self._folder, self._stem = folder, stem

    def load(self, key: object) -> Any:
        content = memoryview(self._path(key).read_bytes())
        if content[:_CHECKSUM_SIZE] != self._checksum(content[_CHECKSUM_SIZE:]):
            return None
        stored_key, code = pickle.loads(content[_CHECKSUM_SIZE:])
        return code if stored_key == key else None

    def save(self, key: object, code: object) -> None:
        path, content = self._path(key), serialize.dumps((key, code))
        partial = path.with_suffix(f".{os.urandom(8).hex()}")
        try:
            partial.write_bytes(self._checksum(content) + content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    def _path(self, key: object) -> Path:
        return Path(self._folder, f"{self._stem}.{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.nbc")

    @staticmethod
    def _checksum(content: bytes | memoryview) -> bytes:
        return zlib.crc32(content).to_bytes(_CHECKSUM_SIZE, "little")


class _Cache(caching.FunctionCache):
    """A cache that is never the cause of a failure: when it is damaged or unwritable, the kernel is compiled."""

    _impl_class = _CacheFiles

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            # numba's own method first imports all that compiling would need, which takes longer than coding a photo.
            rtsys.initialize(context)
            compiled = self._load_overload(signature, context)
        except Exception:  # no file yet, or one whose pickle no longer loads
            compiled = None
        if compiled is None:
            _announce_compiling()
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(signature, compiled)


@functools.cache
def _announce_compiling() -> None:
    logging.getLogger("pcacodec").info("Compiling for this machine. It can take half a minute, and is done only once.")
