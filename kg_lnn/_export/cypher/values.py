"""Tests on values as Cypher. A guard keeps out what is not read, such as lists, which Cypher would compare too."""

from collections.abc import Callable

from kg_lnn._graph.values import BOOLEAN, INSTANT, LOCAL_TIME, NUMBER, TEXT
from kg_lnn._rules.tree import EQUALS, EQUALS_IN_ANY_CASE, STARTS_WITH, Compare
from . import text as cypher


def conditions(test: Compare, node: Callable[[str], str]) -> list[str]:
    """All are true where the test holds. Otherwise one is false or null."""
    sides = [property_of(node(v), name) for name, v in zip(test.properties, test.variables, strict=False)]
    if test.gives_value:
        return [cypher.is_read(sides[0])]
    left, right = (sides[0], cypher.value(test.constant)) if test.constant else sides
    if test.constant and len(sides) == 2:
        return [f"{_difference(sides[0], sides[1], right)} {test.operator} {right}"]
    if test.operator == EQUALS_IN_ANY_CASE:
        texts = " = ".join(f"toLower(toStringOrNull({side}))" for side in (left, right))
        return [texts, *map(cypher.is_short_text, sides)]
    if test.operator == STARTS_WITH:
        return [f"{left} STARTS WITH {right}", *map(cypher.is_short_text, sides)]
    if not test.constant:
        guards = (cypher.is_read(side, booleans=test.operator == EQUALS) for side in sides)
        # Equal values are read alike, so one guard does for both.
        return [
            f"{as_read(left)} {test.operator} {as_read(right)}",
            *list(guards)[: 1 + (test.operator != EQUALS)],
        ]
    compared = (
        f"{as_read(left) if test.constant.kind in (INSTANT, LOCAL_TIME) else left} {test.operator} {right}"
    )
    if test.operator == EQUALS or test.constant.kind in (NUMBER, BOOLEAN):
        return [compared]
    return [compared, cypher.is_short_text(left) if test.constant.kind == TEXT else cypher.is_read(left)]


def as_read(value: str) -> str:
    """A time to the microsecond and in UTC. Neo4j orders equal instants by their zones."""
    return (
        f"CASE WHEN {value} IS :: LOCAL DATETIME! THEN localdatetime.truncate('microsecond', {value})"
        f" WHEN {value} IS :: ZONED DATETIME! THEN CASE WHEN 1 <= {value}.year <= 9999"
        f" THEN datetime.truncate('microsecond', datetime({{datetime: {value}, timezone: 'Z'}})) END"
        f" ELSE {value} END"
    )


def _difference(first: str, second: str, constant: str) -> str:
    """Exact for whole numbers, unless it would overflow. Otherwise it is the constant, if only rounding parts them."""
    rounded, error = f"1.0 * {first} - {second}", f"4e-16 * (abs(1.0 * {first}) + abs(1.0 * {second}))"
    are_whole = " AND ".join(f"toIntegerOrNull({side}) = {side}" for side in (first, second))
    return (
        f"CASE WHEN [{first}, {second}] IS :: LIST<INTEGER!|FLOAT!> THEN"
        f" CASE WHEN {are_whole} AND abs({rounded}) < 9e18 THEN toInteger({first}) - toInteger({second})"
        f" WHEN abs({rounded} - {constant}) < {error} THEN {constant} ELSE {rounded} END END"
    )


def property_of(node: str, name: str) -> str:
    return f"{node}.{cypher.bare_name(name)}"
