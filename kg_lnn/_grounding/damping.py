"""Damped message passing, in which a walk counts for less the more choices it had and the busier its nodes are.

These two are plain arithmetic, so that the kernels and the tensors share them. A model file's damped
grades mean exactly this: a change needs a new format version.
"""

from typing import Any

from kg_lnn._base.jit import anywhere

# So that a damped count is graded by the same offsets as a plain one.
_FIRST_MESSAGE = 1000.0
_DEGREE_THAT_HALVES = 100.0


@anywhere
def first_share(fan: Any) -> Any:
    """What the start sends along each of its `fan` edges."""
    return _FIRST_MESSAGE / fan**0.5


@anywhere
def later_share(fan: Any, degree: Any) -> Any:
    """The part of its sum that another node sends along each. One hidden edge hardly matters to `degree`."""
    return _DEGREE_THAT_HALVES / (fan * (_DEGREE_THAT_HALVES + degree))
