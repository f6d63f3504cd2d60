"""Decorators that compile functions with numba.

Kernels release the GIL, so plain threads run them in parallel, and they are cached on disk. The
cache does not notice an edit to a helper in another file: run `make clean` after one.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inner(function: _Function) -> _Function:
    """For code that allocates nothing. It skips reference counting, whose atomic updates on arrays
    that all threads share would cost more than the work itself."""
    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False)(function))


def anywhere(function: _Function) -> _Function:
    """Leaves a function as plain Python, and lets kernels call it too."""
    return cast(_Function, register_jitable(function))
