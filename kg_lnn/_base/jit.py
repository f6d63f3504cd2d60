"""Decorators that compile functions with numba.

Kernels release the GIL, so plain threads run them in parallel, and they are cached on disk. The
cache does not notice an edit to a helper in another file: run `make clean` after one.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import types
from numba.core.registry import CPUDispatcher
from numba.extending import register_jitable

_Function = TypeVar("_Function", bound=Callable[..., Any])
_OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Other kernels pass every integer as 64 bits. Each width and each literal would be compiled anew."""
        widened = (types.int64 if isinstance(one, types.Integer) else types.unliteral(one) for one in args)
        return super().get_call_template(tuple(widened), kws)


class _Helper(_Kernel):
    def __call__(self, *_: Any) -> Any:
        raise TypeError(f"only a kernel can call {self.__name__}")


def kernel(function: _Function, **options: bool) -> _Function:
    compiled = _Kernel(function, targetoptions=_OPTIONS | options)
    compiled.enable_caching()
    return cast(_Function, compiled)


def inner(function: _Function) -> _Function:
    """For code that allocates nothing. It skips reference counting, whose atomic updates on arrays
    that all threads share would cost more than the work itself."""
    return kernel(function, _nrt=False)


def helper(function: _Function) -> _Function:
    """As `inner`, for code that only kernels call. Unpacking Python's arguments would double its time to compile."""
    options = _OPTIONS | {"_nrt": False, "no_cpython_wrapper": True, "forceinline": True}
    return cast(_Function, _Helper(function, targetoptions=options))


def anywhere(function: _Function) -> _Function:
    """Leaves a function as plain Python, and lets kernels call it too."""
    return cast(_Function, register_jitable(function))
