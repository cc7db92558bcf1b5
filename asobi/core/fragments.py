"""A quicker way to compile the kernels that only other kernels call.

numba optimises each function and makes machine code of it, and then does both again inside each caller, and each of
theirs. A fragment is left as LLVM's intermediate code, so the work is done once, in the kernel that Python calls.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher


class _Library(JITCodeLibrary):  # type: ignore[misc]
    codegen = SimpleNamespace(set_env=lambda *_: None)  # there is no machine code to hand Python's objects to

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Compiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _Library(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class Fragment(CPUDispatcher):  # type: ignore[misc]
    """A compiled function that Python cannot call."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        options = {**options, "forceinline": True, "no_cpython_wrapper": True}
        super().__init__(function, targetoptions=options, pipeline_class=_Compiler)

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """Once for all the constants that it is called with, where numba would compile it for each."""
        return super().get_call_template(tuple(map(types.unliteral, arguments)), keywords)
