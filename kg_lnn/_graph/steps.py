"""A *step* is a relation with a direction, numbered 2r for walking relation r forwards and 2r + 1 for backwards.

These functions take integers, arrays or tensors, in Python and in kernels alike.
"""

from typing import Any

from kg_lnn._base.jit import anywhere


@anywhere
def step_of(relation: Any, backwards: Any = False) -> Any:
    return 2 * relation + backwards


@anywhere
def inverse(step: Any) -> Any:
    return step ^ 1


def relation_of(step: Any) -> Any:
    return step >> 1


def is_backward(step: int) -> bool:
    return bool(step & 1)
