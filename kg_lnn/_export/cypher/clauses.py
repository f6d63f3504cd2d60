"""A clause in Cypher."""

import itertools
from collections.abc import Collection

from kg_lnn._graph.names import Node
from kg_lnn._graph.values import ValueName
from kg_lnn._rules.clauses import (
    ENDS,
    atoms_of,
    comparisons_of,
    constants_of,
    distinct_pairs,
    head_constants,
    is_loop,
    kind_of,
    leading_match,
    match_of,
    named_apart,
    statements_of,
)
from kg_lnn._rules.tree import (
    ANYTHING,
    HEAD,
    TAIL,
    Atom,
    ClauseLiteral,
    Literals,
    Match,
    Not,
    ValueHead,
    conjunction,
    steps_of,
)
from . import text as cypher
from .graph import CypherGraph
from .values import as_read, conditions, property_of

_LONGEST_TESTS = 100


class ClausePattern:
    """The lines that return `x`, `y` and a weight wherever a clause holds."""

    def __init__(self, graph: CypherGraph, literals: Literals) -> None:
        self._graph, self._literals = graph, named_apart(literals)
        self._tail, self._gives_value = "x" if is_loop(literals) else "y", kind_of(literals) is ValueHead
        self._edges = map("r{}".format, itertools.count(1))

    def lines(self, weight: float) -> list[str]:
        ends = ["x"] if self._gives_value else list(dict.fromkeys(("x", self._tail)))
        lines, tests, tail = [], ["x <> y"] * (len(ends) == 2), self._tail
        for end, constant in head_constants(self._literals).items():
            if isinstance(constant.node, ValueName):
                tail = cypher.value(constant.node.value)
                continue
            pattern, own = self._constant(self._name(end), constant.node)
            lines.append(f"MATCH {pattern}{cypher.where(own)}")
        tests += [test for end in ends for test in cypher.node_conditions(end, self._graph.origin)]
        leading = leading_match(self._literals)
        for test in comparisons_of(leading):
            if test.gives_value:
                tail = as_read(property_of(self._name(test.variables[0]), test.properties[0]))
        patterns, own = self._match(leading, ())
        lines += [*patterns, *_where([*tests, *own])]
        others = [
            self._test(one) for one in self._literals if one is not leading and statements_of(match_of(one))
        ]
        column = "y" if tail == "y" else f"{tail} AS y"
        if leading.least > 1:
            lines.append(f"WITH x, {column}, count(DISTINCT {self._way(leading)}) AS ways")
            lines.append(f"WHERE ways >= {leading.least}")
            column = "y"
        lines += [f"  AND {test}" for test in others]
        columns = ["x"] * (not self._graph.from_node) + [column]
        return [*lines, f"RETURN DISTINCT {', '.join(columns)}, {cypher.number(weight)} AS weight"]

    def _test(self, literal: ClauseLiteral) -> str:
        match, is_negated = match_of(literal), isinstance(literal, Not)
        patterns, own = self._match(match, ENDS)
        if (
            len(match.parts) == match.least == 1
            and isinstance(atom := match.parts[0], Atom)
            and len(atom.variables) == 1
        ):
            test = f"{self._name(atom.variables[0])}:{cypher.bare_name(atom.predicate)}"
        elif not patterns and match.least == 1:
            test = f"coalesce({' AND '.join(own)}, false)" if is_negated else "\n  AND ".join(own)
        else:
            query = " ".join(patterns or ["WITH 1 AS once"]) + cypher.where(own)
            counted = f"COUNT {{ {query} RETURN DISTINCT {self._way(match)} AS way }} >= {match.least}"
            test = counted if match.least > 1 else f"EXISTS {{ {query} }}"
        return "NOT " * is_negated + test

    def _match(self, match: Match, bound: Collection[str]) -> tuple[list[str], list[str]]:
        """Its MATCH clauses and their tests. One MATCH never uses a relationship twice, and nor does a path."""
        constants, origin = constants_of(match), self._graph.origin
        tests = [f"{self._name(a)} <> {self._name(b)}" for a, b in distinct_pairs(match)]
        matched = {*bound, *(v for atom in atoms_of(match) for v in atom.variables)}

        def node(variable: str) -> str:
            if variable not in constants:
                return f"({self._name(variable)})"
            pattern, own = self._constant(self._name(variable), constants[variable].node)
            tests.extend(own)
            return pattern

        patterns, here = list[str](), None
        is_path = self._tail == "y" and _is_path(match)
        for atom in atoms_of(match):
            if len(atom.variables) == 1:
                patterns.append(f"MATCH ({self._name(atom.variables[0])}:{cypher.bare_name(atom.predicate)})")
                continue
            if not (is_path and here):
                here = HEAD if is_path else atom.variables[0]
                patterns.append(f"MATCH {node(here)}")
            edge, backwards = next(self._edges), atom.variables[0] != here
            link, _ = self._graph.link(self._name(here), edge, [atom.predicate], backwards, cypher.bare_name)
            here = atom.variables[not backwards]
            patterns[-1] += link + node(here)
            tests += self._graph.edge_tests(edge)
        for test in comparisons_of(match):
            for variable in test.variables[: len(test.properties)]:
                patterns += [] if variable in matched else [f"MATCH {node(variable)}"]
                matched.add(variable)
            tests += conditions(test, self._name)
        return patterns, tests + [
            test for v in self._own(match) for test in cypher.node_conditions(v, origin)
        ]

    def _constant(self, name: str, node: Node) -> tuple[str, list[str]]:
        """A node pattern and its tests. If the model was not learned from Neo4j, any property may hold the name."""
        label, key = ("", node) if isinstance(node, str) else node
        value = cypher.string(key) if isinstance(key, str) else str(key)
        properties = [
            cypher.bare_name(one) for its_label, one in self._graph.origin.keys if its_label == label
        ]
        if not properties:
            return f"({name})", [f"{value} IN [key IN keys({name}) | {name}[key]]"]
        labelled = name + (label and f":{cypher.bare_name(label)}")
        if label and len(properties) == 1:
            return f"({labelled} {{{properties[0]}: {value}}})", []
        return f"({labelled}{':!%' * (not label)})", [
            f"{value} IN [{', '.join(f'{name}.{p}' for p in properties)}]"
        ]

    def _own(self, match: Match) -> list[str]:
        return list(
            dict.fromkeys(
                self._name(v) for part in statements_of(match) for v in part.variables if v not in ENDS
            )
        )

    def _way(self, match: Match) -> str:
        own = self._own(match)
        return own[0] if len(own) == 1 else f"[{', '.join(own)}]"

    def _name(self, variable: str) -> str:
        return self._tail if variable == TAIL else variable.lower().replace(ANYTHING, "n")


def _is_path(match: Match) -> bool:
    try:
        return bool(steps_of(conjunction(match.parts)))
    except ValueError:
        return False


def _where(tests: list[str]) -> list[str]:
    lines: list[str] = []
    for test in tests or ["true"]:
        if lines and len(lines[-1]) + len(test) < _LONGEST_TESTS:
            lines[-1] += f" AND {test}"
        else:
            lines.append(f"{'  AND' if lines else 'WHERE'} {test}")
    return lines
