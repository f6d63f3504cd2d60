"""A model's constraints and shapes as SHACL, for validation. Each is a node shape of its own."""

from kg_lnn._graph.marks import OWN_IRI
from kg_lnn._graph.values import BOOLEAN, DATE, INSTANT, INTEGER_TYPES, LOCAL_TIME, NUMBER, TEXT
from kg_lnn._rules.model import Learned
from kg_lnn._rules.schema import QUANTITY, Shape, bound_text
from kg_lnn._rules.tree import (
    ASYMMETRIC,
    DISJOINT,
    DOMAIN,
    EXCLUSIVE,
    IRREFLEXIVE,
    LIMITS,
    ONE_HEAD,
    Constraint,
)
from .integer_patterns import range_pattern
from .sparql.text import string
from .turtle import TurtleTerms, edge_targets, evidence_text, testable

_ZONE = 'sh:pattern "(Z|[+-][0-9]{2}:[0-9]{2})$"'
_DATATYPES = {
    NUMBER: f"sh:node <{OWN_IRI}shape:number>",
    BOOLEAN: "sh:datatype xsd:boolean",
    DATE: "sh:datatype xsd:date",
    INSTANT: f"sh:datatype xsd:dateTime ; {_ZONE}",
    LOCAL_TIME: f"sh:datatype xsd:dateTime ; sh:not [ {_ZONE} ]",
}


def export_shapes(learned: Learned) -> str:
    writer, lines = _Writer(learned), []
    for number, (one, listed) in enumerate(testable(learned), 1):
        targets, tests = writer.of_shape(one) if isinstance(one, Shape) else writer.of_constraint(one)
        message = f"sh:message {string(listed.words)}"
        parts = [
            f"rdfs:label {string(listed.text)}",
            f"rdfs:comment {string(evidence_text(listed))}",
            *targets,
            *(
                f"sh:property [ {test} ;\n    {message} ]"
                if test.startswith("sh:path")
                else f"{test} ;\n  {message}"
                for test in tests
            ),
        ]
        lines += ["", f"<{OWN_IRI}shape:valid-{number}> a sh:NodeShape ;\n  " + " ;\n  ".join(parts) + " ."]
    if any(one.datatype == NUMBER for one in learned.shapes):
        numeric = (f"sh:datatype xsd:{name}" for name in ("decimal", "double", "float", *INTEGER_TYPES))
        lines += ["", f"<{OWN_IRI}shape:number> a sh:NodeShape ;\n  {_any_of(list(numeric))} ."]
    return "\n".join(["# Shapes learned by kg-lnn.", *writer.term.declarations(), *lines]) + "\n"


def _any_of(tests: list[str]) -> str:
    return f"sh:or ( {' '.join(f'[ {one} ]' for one in tests)} )" if tests[1:] else tests[0]


class _Writer:
    """Each method gives a shape's targets and its tests. A test that begins with a path is a property shape."""

    def __init__(self, learned: Learned) -> None:
        self.term, self._undirected = TurtleTerms(learned, ("rdf", "rdfs", "sh", "xsd")), learned.undirected

    def of_constraint(self, constraint: Constraint) -> tuple[list[str], list[str]]:
        term, kind, (first, *rest) = self.term, constraint.kind, constraint.predicates
        if kind == DISJOINT:
            # Only stated classes count, since a subclass may be listed beside its superclass.
            among = f"sh:qualifiedValueShape [ sh:in {term.listed(constraint.predicates)} ]"
            targets = [f"sh:targetClass {', '.join(map(term, constraint.predicates))}"]
            return targets, [f"sh:path rdf:type ; {among} ; sh:qualifiedMaxCount 1"]
        if kind == EXCLUSIVE:
            names = sorted(constraint.predicates, key=lambda name: name not in self._undirected)
            tests = [
                f"{self._path(one)} ; sh:disjoint {term(other)}"
                for i, one in enumerate(names)
                for other in names[i + 1 :]
            ]
            return [target for name in names for target in self._ends(name)], tests
        if kind == IRREFLEXIVE:
            return self._ends(first), [f"sh:disjoint {term(first)}"]
        if kind == ASYMMETRIC:
            return self._ends(first), [f"{self._path(first, True)} ; sh:disjoint {term(first)}"]
        if kind not in LIMITS:
            return self._ends(first, kind != DOMAIN), [_any_of([f"sh:class {term(name)}" for name in rest])]
        most = f"sh:maxCount {constraint.most}"
        if rest:
            of_class = f"[ sh:path rdf:type ; sh:hasValue {term(rest[0])} ]"
            most = f"sh:qualifiedValueShape {of_class} ; sh:qualifiedMaxCount {constraint.most}"
        return self._ends(first, kind == ONE_HEAD), [f"{self._path(first, kind == ONE_HEAD)} ; {most}"]

    def of_shape(self, shape: Shape) -> tuple[list[str], list[str]]:
        targets = (
            [f"sh:targetClass {self.term(shape.scope)}"]
            if shape.scope_kind == "class"
            else self._ends(shape.scope)
        )
        return targets, [f"{self._path(shape.predicate, shape.end == 'head')} ; {self._test(shape)}"]

    def _test(self, shape: Shape) -> str:
        low, high, other = bound_text(shape.low), bound_text(shape.high), f"sh:class {self.term(shape.other)}"
        if shape.kind == "required":
            return (
                f"sh:qualifiedValueShape [ {other} ] ; sh:qualifiedMinCount 1"
                if shape.other
                else "sh:minCount 1"
            )
        if shape.kind == "datatype" and shape.datatype == TEXT:
            types = ["xsd:string", "rdf:langString", *[self.term(shape.tag)] * (shape.tag[:1] not in "@")]
            return _any_of([f"sh:datatype {name}" for name in types])
        if shape.kind == "range" and shape.datatype != NUMBER:
            within = f"sh:pattern {string(range_pattern(*shape.whole_bounds))}"
            return _any_of([within, f"sh:not [ sh:pattern {string(QUANTITY)} ]"])
        return {
            "class": other,
            "single": "sh:maxCount 1",
            "datatype": _DATATYPES.get(shape.datatype, ""),
            "range": f"sh:minInclusive {low} ; sh:maxInclusive {high}",
            "pattern": f"sh:pattern {string(shape.pattern)}",
        }[shape.kind]

    def _path(self, name: str, is_backward: bool = False) -> str:
        forwards, backwards = (self.term.step(name, way, "sh:inversePath") for way in (False, True))
        either = f"[ sh:alternativePath ( {forwards} {backwards} ) ]"
        return f"sh:path {either if name in self._undirected else backwards if is_backward else forwards}"

    def _ends(self, name: str, are_tails: bool = False) -> list[str]:
        return [f"{target} {self.term(name)}" for target in edge_targets(name, are_tails, self._undirected)]
