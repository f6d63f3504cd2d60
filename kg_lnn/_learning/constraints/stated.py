"""The constraints that a graph's own OWL states, and those that the user gives."""

import os
import re
from collections.abc import Iterable, Iterator

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.files import PathLike, text_lines
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.names import node_text
from kg_lnn._grounding.claims import Claims
from kg_lnn._grounding.shapes import Shapes
from kg_lnn._learning.given_rules import GraphNames
from kg_lnn._rules.rule_lines import UnusableRuleError
from kg_lnn._rules.tree import (
    ASYMMETRIC,
    DISJOINT,
    DOMAIN,
    EXCLUSIVE,
    IRREFLEXIVE,
    ONE_HEAD,
    ONE_TAIL,
    RANGE,
    UNDIRECTED,
    Constraint,
)
from kg_lnn._rules.typed_constraints import constraint_of
from .direction import Direction

_OWL, _RDFS = "http://www.w3.org/2002/07/owl#", "http://www.w3.org/2000/01/rdf-schema#"
_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_CHARACTERISTICS = {
    "FunctionalProperty": [ONE_TAIL],
    "InverseFunctionalProperty": [ONE_HEAD],
    "IrreflexiveProperty": [IRREFLEXIVE],
    "AsymmetricProperty": [ASYMMETRIC, IRREFLEXIVE],
}
_MOST_EXCEPTIONS = 0.1
# Comments, and what `kg-lnn rules --constraints` prints around its constraints.
_NO_CONSTRAINT = re.compile(
    r"$|[#%]|cases\s+violations\s|(At most|No|Every|A pair|A node|The direction) .*\.$"
)
_FIGURES = re.compile(r"(?:[\d.,-]++\s++){3}+(?:learned|owl|given)\s++")


def given_constraints(given: PathLike | Iterable[str], graph: IndexedGraph) -> Iterator[Constraint]:
    """`given` is a file or its lines. A constraint is there to protect, so a bad one is an error and not a warning."""
    origin, lines = (
        (os.fspath(given), text_lines(given))
        if isinstance(given, str | os.PathLike)
        else ("constraints", given)
    )
    names = GraphNames(graph)
    for number, line in enumerate(lines, 1):
        if not isinstance(line, str):
            raise KgLnnError(f"a constraint must be text, not {type(line).__name__}")
        if not _NO_CONSTRAINT.match(text := line.strip()):
            try:
                yield constraint_of(_FIGURES.sub("", text, count=1), origin, names.predicate, number)
            except UnusableRuleError:
                raise KgLnnError(f"{origin}:{number}: {names.first_unknown}") from None


def owl_constraints(source: IndexedGraph, graph: IndexedGraph) -> Iterator[Constraint]:
    """Those that `source` states about the relations and classes of `graph`."""

    def relations(kind: str) -> list[str]:
        return [name for name in _members(source, _OWL + kind) if name in graph.relation_ids]

    for characteristic, kinds in _CHARACTERISTICS.items():
        yield from (Constraint(kind, (name,)) for name in relations(characteristic) for kind in kinds)
    for name in relations("SymmetricProperty"):
        # One that is mostly stored both ways keeps its direction, so that a rule adds the reverse links that it lacks.
        links = Direction(graph, graph.relation_ids[name])
        if links.reversed_pairs <= _MOST_EXCEPTIONS * links.pairs:
            yield Constraint(UNDIRECTED, (name,))
    lists = dict(_links(source, _OWL + "members"))
    for kind, known, pairwise, listed in (
        (EXCLUSIVE, graph.relation_ids, "propertyDisjointWith", "AllDisjointProperties"),
        (DISJOINT, graph.type_ids, "disjointWith", "AllDisjointClasses"),
    ):
        groups = [_items(source, lists.get(one, "")) for one in _members(source, _OWL + listed)]
        for group in [*groups, *_links(source, _OWL + pairwise)]:
            if len(names := sorted(known.keys() & set(group))) > 1:
                yield Constraint(kind, tuple(names))
    yield from _end_classes(source, graph)


def _end_classes(source: IndexedGraph, graph: IndexedGraph) -> Iterator[Constraint]:
    """In RDFS a domain implies a class, which need not be stated. So it counts only if the data mostly states it."""
    for kind in (DOMAIN, RANGE):
        for name, top in _links(source, _RDFS + kind):
            classes = source.derived(Shapes).subclasses(top) & graph.type_ids.keys()
            if name in graph.relation_ids and classes:
                constraint = Constraint(kind, (name, *sorted(classes)))
                cases, violations = Claims(graph, constraint).counts()
                if violations <= _MOST_EXCEPTIONS * cases:
                    yield constraint


def _members(graph: IndexedGraph, kind: str) -> list[str]:
    return [node_text(graph.entities[i]) for i in graph.members_of(kind)]


def _links(graph: IndexedGraph, relation: str) -> list[tuple[str, str]]:
    pairs = graph.pairs(graph.relation_ids[relation]).tolist() if relation in graph.relation_ids else []
    return [(node_text(graph.entities[head]), node_text(graph.entities[tail])) for head, tail in pairs]


def _items(graph: IndexedGraph, cell: str) -> list[str]:
    """Of an RDF list. Each cell is taken once, so a list with a cycle ends too."""
    first, rest, items = dict(_links(graph, _RDF + "first")), dict(_links(graph, _RDF + "rest")), []
    while cell in first:
        items.append(first.pop(cell))
        cell = rest.get(cell, "")
    return items
