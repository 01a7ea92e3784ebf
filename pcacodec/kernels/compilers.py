"""numba's compiler, less the work that a tree of small routines makes it repeat.

Left alone, it optimizes each routine with all that it calls and makes machine code of them, again for every caller
up to the kernel. Only the kernel's code ever runs.
"""

import gc
from typing import Any

import llvmlite.binding as llvm
from numba.core import codegen, compiler


class _KernelLibrary(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Only tidy them, as the kernel's whole module is optimized in the end."""
        module.data_layout = self._codegen._data_layout
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, self._codegen._pass_builder())


class _RoutineLibrary(_KernelLibrary):
    def _optimize_final_module(self) -> None:
        """The kernel that it is linked into will be."""

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # the copy that callers take
        for function in self.get_defined_functions():
            function.linkage = "available_externally"  # for which no machine code is made
        super()._finalize_final_module()


class KernelCompiler(compiler.Compiler):
    _library = _KernelLibrary

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self._library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        was_collecting = gc.isenabled()
        gc.disable()  # the collector's walks over numba's objects take a twentieth of the time
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


class RoutineCompiler(KernelCompiler):
    _library = _RoutineLibrary
