"""`@kernel`, the one decorator for compiled code, and a faster way to call kernels from Python.

Normally numba optimises each function and generates its machine code, and then does both again inside every caller.
Here a kernel that another kernel calls is left as LLVM's intermediate code, so that work is done only once, in the
kernel that Python calls.
"""

import gc
from collections.abc import Callable
from functools import cached_property
from operator import is_
from types import SimpleNamespace
from typing import Any, TypeVar, TypeVarTuple, cast

import numba
from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher

from asobi.core.compile_cache import KernelCache


class _IntermediateCodeLibrary(JITCodeLibrary):  # type: ignore[misc]
    codegen = SimpleNamespace(set_env=lambda *_: None)  # there is no machine code to hand Python's objects to

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _IntermediateCodeCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _IntermediateCodeLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _InlinedKernel(CPUDispatcher):  # type: ignore[misc]
    """The form of a kernel that other kernels call. Python cannot call it."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        options = {**options, "forceinline": True, "no_cpython_wrapper": True}
        super().__init__(function, targetoptions=options, pipeline_class=_IntermediateCodeCompiler)

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """Ignore the values of constant arguments. Otherwise numba would compile the function again for each value."""
        return super().get_call_template(tuple(map(types.unliteral, arguments)), keywords)


Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")

KERNELS: list[Any] = []
"""Every kernel defined so far, for the test that each takes one record type per argument."""

_OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    """The form of a kernel that Python calls. Other kernels get `inlined`, which compiles faster."""

    @cached_property
    def inlined(self) -> Any:
        return _InlinedKernel(self.py_func, _OPTIONS)

    @property
    def _numba_type_(self) -> Any:
        return numba.typeof(self.inlined)

    def compile(self, signature: Any) -> Any:
        """Compile with the garbage collector paused, since it would take a tenth of the time."""
        collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile(signature)
        finally:
            if collecting:
                gc.enable()


def kernel(function: Function) -> Function:
    """Compile `function` on its first call, and keep the machine code between processes.

    A kernel allocates nothing, which lets it run without reference counting, and it releases the GIL. It takes exactly
    one record type per argument: numba names record types by a per-process counter, so cached code for two can be
    confused.
    """
    compiled = _Kernel(function, targetoptions=dict(_OPTIONS))
    compiled._cache = KernelCache(function)
    KERNELS.append(compiled)
    return cast(Function, compiled)


class DispatchCache:
    """Calls kernels, and skips numba's check of the types when the arguments are the very objects of the first call.

    The check takes 0.15 µs for each array of records, which comes to a third of a single environment's step.
    """

    def __init__(self) -> None:
        self._first_calls: dict[object, tuple[tuple[Any, ...], Callable[..., Any]]] = {}

    def call(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        first = self._first_calls.get(function)
        if first and all(map(is_, arguments, first[0])):
            return cast(Result, first[1](*arguments))
        result = function(*arguments)
        if not first:
            compiled: Any = function
            known = compiled.signatures  # typing records afresh would take most of a new environment's time
            signature = known[0] if len(known) == 1 else tuple(map(numba.typeof, arguments))
            self._first_calls[function] = arguments, compiled.compile(signature)
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        return DispatchCache, ()
