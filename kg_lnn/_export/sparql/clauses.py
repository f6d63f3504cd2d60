"""A clause in SPARQL, and the choice among the values that clauses give."""

import itertools
from collections.abc import Callable, Collection

from kg_lnn._export.layout import block
from kg_lnn._graph.marks import INFERRED_GRAPH
from kg_lnn._graph.names import node_text
from kg_lnn._graph.values import Value, ValueName
from kg_lnn._rules.clauses import (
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
from kg_lnn._rules.model import TIE
from kg_lnn._rules.tree import ANYTHING, HEAD, TAIL, Literals, Match, Not, ValueHead
from . import text as sparql
from .graph import SparqlGraph, deferred
from .values import ValueTests


def best_values(scored: list[str]) -> list[str]:
    """From a subquery for ?head, ?term and ?score, each head's best value, unless another ties with it."""
    highest = block(
        "{ SELECT ?head (MAX(?score) AS ?highest) WHERE {",
        scored,
        "} GROUP BY ?head HAVING(COUNT(*) > 0) OFFSET 0 }",
    )
    rivals = ["{ SELECT ?head (?term AS ?rival) (?score AS ?own) WHERE {", *scored, "} OFFSET 0 }"]
    best = [*highest, *deferred(rivals), f"FILTER(?own >= ?highest - {sparql.number(TIE)})"]
    opening = "{ SELECT ?head (SAMPLE(?rival) AS ?best) (MAX(?own) AS ?score) WHERE {"
    return [
        "# The value that scores highest, unless another ties with it.",
        *block(opening, best, "} GROUP BY ?head HAVING(COUNT(*) = 1) }"),
        "BIND(?best AS ?tail)",
    ]


def stored(graph: SparqlGraph, triple: str) -> list[str]:
    """As `graph.stated`, in a form that costs nothing where no job has written."""
    if not _is_plain(graph):
        return graph.stated(triple)
    return [
        triple,
        f"MINUS {{ {_in_a_job(graph, triple)}",
        f"  FILTER NOT EXISTS {{ {sparql.in_named_graphs(triple)} }} }}",
    ]


class ClausePattern:
    """The pattern that binds the head and ?tail where a clause holds.

    Without a `graph` it is for SHACL, where the head is `$this` and every triple counts.
    A value is bound to ?literal, and ?tail is then the same for all its spellings. `spell` gives a named one its tag.
    """

    def __init__(
        self,
        literals: Literals,
        term: Callable[[str], str],
        graph: SparqlGraph | None,
        undirected: Collection[str],
        spell: Callable[[Value], ValueName] = ValueName,
    ) -> None:
        self._undirected = undirected
        self._literals, self._term, self._graph = named_apart(literals), term, graph
        self._numbers = itertools.count(1)
        self._values, self._gives_value = ValueTests(term), kind_of(literals) is ValueHead
        self._fixed = {
            end: self._values.spelled(spell(one.node.value))
            if isinstance(one.node, ValueName)
            else term(node_text(one.node))
            for end, one in head_constants(literals).items()
        }
        self._head = "?head" if graph else "$this"
        self._is_loop, self._head_is_given = is_loop(literals), graph is None or graph.from_node
        head = self._head if self._head_is_given or self._is_loop else self._fixed.get(HEAD, self._head)
        self._ends = {HEAD: head, TAIL: head if self._is_loop else self._fixed.get(TAIL, "?tail")}

    def lines(self) -> list[str]:
        leading, (head, tail) = leading_match(self._literals), self._ends.values()
        tests = [f"{head} != {tail}"] * (not self._is_loop and not self._gives_value)
        tests += [
            f"{self._ends[end]} = {node}" for end, node in self._fixed.items() if self._ends[end] != node
        ]
        lines = self._graph.heads() if self._graph else []
        held = [one for one in self._literals if isinstance(one, Match) and statements_of(one)]
        lines += [line for match in held if match.least > 1 for line in self._counted(match)]
        # A join with `s(X,_)` would repeat each row for every such edge, so that is only tested.
        patterns = [one for one in held if one.least == 1 and (one is leading or not _has_wildcard(one))]
        lines += self._match(patterns, tests) if patterns else _filter(tests)
        for literal in self._literals:
            if (match := match_of(literal)).least == 1 and statements_of(match) and literal not in patterns:
                first, *rest = self._match([match], [], is_test=True)
                lines += [
                    f"FILTER {'NOT ' * isinstance(literal, Not)}EXISTS {{ {first}",
                    *(f"  {line}" for line in rest),
                ]
                lines[-1] += " }"
        if self._gives_value and tail != "?tail":
            lines, tail = (
                [
                    *lines,
                    f"BIND({tail} AS ?literal)",
                    *self._values.keyed("?literal", "?tail", has_kind=False),
                ],
                "?tail",
            )
        return lines + [
            f"BIND({now} AS {end})" for now, end in ((head, self._head), (tail, "?tail")) if now != end
        ]

    def _counted(self, match: Match) -> list[str]:
        # SHACL asks every subquery to return $this.
        nodes = [*["$this"] * (not self._graph), *self._nodes(match).values()]
        variables = [name for name in dict.fromkeys(nodes) if name[0] in "?$"]
        ends = " ".join(name for name in variables if name in self._ends.values())
        heads = self._graph.heads() if self._graph and self._head in variables else []
        listed, lines = " ".join(variables), [*heads, *self._match([match], [])]
        ways, counted = block(f"{{ SELECT DISTINCT {listed or '*'} WHERE {{", lines, "} }"), "(COUNT(*)"
        if self._gives_value and "?tail" in variables:
            ways = block(
                f"{{ SELECT {listed} (MIN(?literal) AS ?one) WHERE {{", lines, f"}} GROUP BY {listed} }}"
            )
            counted = f"(MIN(?one) AS ?literal) {counted}"
        opening = f"{{ SELECT {ends} {counted} AS ?ways{next(self._numbers)}) WHERE {{"
        return block(opening, ways, f"}}{ends and ' GROUP BY '}{ends} HAVING(COUNT(*) >= {match.least}) }}")

    def _match(self, matches: list[Match], tests: list[str], *, is_test: bool = False) -> list[str]:
        """Leaves out what jobs inferred. MINUS needs a variable in each triple, and in a test all may be filled in."""
        node, graph = {v: name for match in matches for v, name in self._nodes(match).items()}, self._graph
        triples = [
            (
                node[atom.variables[0]],
                sparql.path(self._term, atom.predicate, self._undirected),
                node[atom.variables[1]],
            )
            if atom.variables[1:]
            else (node[atom.variables[0]], "a", self._term(atom.predicate))
            for match in matches
            for atom in atoms_of(match)
        ]
        # Only an object can be a literal, but either end of an undirected link may be its object.
        subjects = {subject for subject, path, _ in triples if path[0] != "("}
        values = {end for triple in triples for end in triple[::2] if end[0] in "?$"} - subjects
        bindings, compared = [], []
        for test in (test for match in matches for test in comparisons_of(match)):
            own = [
                "?literal" if test.gives_value else f"?value{next(self._numbers)}" for _ in test.properties
            ]
            triples += zip(
                map(node.__getitem__, test.variables), map(self._term, test.properties), own, strict=False
            )
            compared += self._values.passes(test, own)
            bindings += self._values.keyed(own[0], "?tail") * test.gives_value
        tests = [*tests, *(f"{node[a]} != {node[b]}" for match in matches for a, b in distinct_pairs(match))]
        tests += [f"!isLiteral({value})" for value in sorted(values)]
        texts = [" ".join(triple) for triple in triples]
        if graph and not _is_plain(graph):
            stated = (block("{", graph.stated(text, f"?graph{next(self._numbers)}")) for text in texts)
            return [*itertools.chain(*stated), *_filter(tests), *compared, *bindings]
        either, own = (
            " UNION ".join(f"{{ {text} }}" for text in texts) if texts[1:] else texts[0],
            list[str](),
        )
        if graph:
            is_test |= any(s[0] != "?" and o[0] != "?" for s, _, o in triples)
            own = sparql.unless_inferred(either) if is_test else [f"MINUS {{ {_in_a_job(graph, either)} }}"]
        return [" ".join(f"{text} ." for text in texts), *_filter(tests), *compared, *own, *bindings]

    def _nodes(self, match: Match) -> dict[str, str]:
        constants = {v: self._term(node_text(one.node)) for v, one in constants_of(match).items()}
        variables = (v for part in statements_of(match) for v in part.variables)
        return {v: (self._ends | constants).get(v, f"?{v.lower().replace(ANYTHING, 'n')}") for v in variables}


def _has_wildcard(match: Match) -> bool:
    variables = {v for atom in atoms_of(match) for v in atom.variables} - constants_of(match).keys()
    return any(v.startswith(ANYTHING) for v in variables)


def _is_plain(graph: SparqlGraph) -> bool:
    """Whether the model was learned from a default graph alone."""
    return not graph.origin.graphs and not graph.origin.has_named_graphs


def _in_a_job(graph: SparqlGraph, pattern: str) -> str:
    return f"?job a {graph.term(INFERRED_GRAPH)} GRAPH ?job {{ {pattern} }}"


def _filter(tests: list[str]) -> list[str]:
    return [f"FILTER({' && '.join(tests)})"] * bool(tests)
