"""When a graph has so few violations that it obeys a constraint."""

from typing import Any

from scipy.special import pdtr

from kg_lnn._grounding.claims import TOLERANCE

# The share of the violations that chance would make which a constraint may have.
MOST_OF_EXPECTED = 0.25
# For each of the five tests that a graph gets, whatever the number of its relations and classes.
_SIGNIFICANCE = 0.002
_LEAST_ORDINARY = 10


def is_obeyed(cases: Any, violations: Any, expected: Any, tried: int) -> Any:
    """Whether violations are rare, and too rare for a Poisson count with the mean `expected`. Arrays will do."""
    is_rare = (violations <= TOLERANCE * cases) & (violations <= MOST_OF_EXPECTED * expected)
    return is_rare & (pdtr(violations, expected) < _SIGNIFICANCE / tried)


def are_ordinary(cases: int, violations: int) -> bool:
    """Whether so many nodes have more facts than the others that it is a way of life, as a second home page is."""
    return violations >= max(_LEAST_ORDINARY, TOLERANCE / 2 * cases)
