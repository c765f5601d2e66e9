"""Work that Numba would do for nothing, left out. Only this file leans on its internals.

Each class overrides one of Numba's, and none changes what a kernel computes.
"""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher
from numba.core.types.misc import unliteral


class QuickCache(FunctionCache):  # type: ignore[misc]
    """Loads machine code without first importing the whole compiler, and SciPy with it.

    That also leaves Numba's allocator unprepared, so it suits only kernels that never allocate.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        return self._load_overload(sig, target_context)


class _LinkedOnly(JITCodeLibrary):  # type: ignore[misc]
    """A step is optimised and assembled as a part of each kernel that calls it, not on its own."""

    # Numba would store a pointer in the step's machine code, of which there is none.
    codegen = SimpleNamespace(set_env=lambda *_name_and_value: None)

    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self._final_module.data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _StepCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, func: Any) -> Any:
        self.state.library = _LinkedOnly(self.state.targetctx.codegen(), func.__qualname__)
        return super().compile_extra(func)


class StepDispatcher(CPUDispatcher):  # type: ignore[misc]
    """Compiles a step once for its arguments' types, not again for each constant among them."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        super().__init__(function, {}, {"nopython": True, **options}, _StepCompiler)

    def get_call_template(self, args: Any, kws: Any) -> Any:
        return super().get_call_template(tuple(map(unliteral, args)), kws)
