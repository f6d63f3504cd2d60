"""Decorators that compile functions with numba.

Kernels release the GIL, so plain threads run them in parallel, and they are cached on disk. The
cache does not notice an edit to a helper in another file: run `make clean` after one.

A kernel allocates nothing. It can then skip reference counting, whose atomic updates on arrays that all threads share
would cost more than the work itself.
"""

import logging
import time
from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import types
from numba.core import event
from numba.core.registry import CPUDispatcher
from numba.extending import register_jitable

_Function = TypeVar("_Function", bound=Callable[..., Any])
_log = logging.getLogger("kg_lnn.progress")
_SECONDS_IN_SILENCE = 2
_OPTIONS = {"nopython": True, "_nrt": False, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Other kernels pass every integer as 64 bits. Each width and each literal would be compiled anew."""
        widened = (types.int64 if isinstance(one, types.Integer) else types.unliteral(one) for one in args)
        return super().get_call_template(tuple(widened), kws)


class _Helper(_Kernel):
    def __call__(self, *_: Any) -> Any:
        raise TypeError(f"only a kernel can call {self.__name__}")


class _Notice(event.Listener):  # type: ignore[misc]
    """Says once why nothing seems to happen, unless a kernel or two is all that there is to compile."""

    _began = _spent = 0.0
    _depth = 0

    def on_start(self, _: Any) -> None:
        self._began = self._began if self._depth else time.monotonic()
        self._depth += 1

    def on_end(self, ended: Any) -> None:
        self._depth -= 1
        if not self._depth and isinstance(ended.data["dispatcher"], _Kernel):
            before, self._spent = self._spent, self._spent + time.monotonic() - self._began
            if before < _SECONDS_IN_SILENCE <= self._spent:
                _log.info(
                    "Compiling for this machine. That takes up to half a minute, and only the first time."
                )


event.register("numba:compile", _Notice())


def kernel(function: _Function) -> _Function:
    compiled = _Kernel(function, targetoptions=dict(_OPTIONS))
    compiled.enable_caching()
    return cast(_Function, compiled)


def helper(function: _Function) -> _Function:
    """For code that only kernels call. Unpacking Python's arguments would double its time to compile.

    It is inlined, since a call would copy the dozens of fields of its arguments.
    """
    options = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": True}
    return cast(_Function, _Helper(function, targetoptions=options))


def anywhere(function: _Function) -> _Function:
    """Leaves a function as plain Python, and lets kernels call it too."""
    return cast(_Function, register_jitable(function))
