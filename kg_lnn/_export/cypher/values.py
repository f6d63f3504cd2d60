"""Tests on values as Cypher. A guard keeps out what is not read, such as lists, which Cypher would compare too."""

from collections.abc import Callable

from kg_lnn._graph.values import TEXT
from kg_lnn._rules.tree import EQUALS, EQUALS_IN_ANY_CASE, STARTS_WITH, Compare
from . import text as cypher


def conditions(test: Compare, node: Callable[[str], str]) -> list[str]:
    """All are true where the test holds. Otherwise one is false or null."""
    sides = [property_of(node(v), name) for name, v in zip(test.properties, test.variables, strict=False)]
    if test.gives_value:
        return [cypher.is_read(sides[0])]
    left, right = (sides[0], cypher.value(test.constant)) if test.constant else sides
    if test.constant and len(sides) == 2:
        numbers = (f"CASE WHEN {side} IS :: INTEGER|FLOAT THEN {side} END" for side in sides)
        return [f"{' - '.join(numbers)} {test.operator} {right}"]
    if test.operator == EQUALS_IN_ANY_CASE:
        texts = " = ".join(f"toLower(toStringOrNull({side}))" for side in (left, right))
        return [texts, *map(cypher.is_short_text, sides)]
    if test.operator == STARTS_WITH:
        return [f"{left} STARTS WITH {right}", *map(cypher.is_short_text, sides)]
    compared = f"{left} {test.operator} {right}"
    if test.operator == EQUALS:
        return [compared] if test.constant else [compared, cypher.is_read(left)]
    if test.constant:
        return [compared, *[cypher.is_short_text(left)] * (test.constant.kind == TEXT)]
    return [compared, *(cypher.is_read(side, booleans=False) for side in sides)]


def property_of(node: str, name: str) -> str:
    return f"{node}.{cypher.bare_name(name)}"
